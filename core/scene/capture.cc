#include "core/scene/capture.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace splatkiln {

std::string ListSome(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  std::string list = absl::StrJoin(absl::MakeConstSpan(names).subspan(0, kShown), ", ");
  if (names.size() > kShown) absl::StrAppend(&list, " and ", names.size() - kShown, " more");
  return list;
}

double Quantile(std::vector<double> values, double share) {
  const auto nth =
      values.begin() + std::lround(share * static_cast<double>(values.size() - 1) - 1e-9);
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace splatkiln
