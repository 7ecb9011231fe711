#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace splatkiln {

// The value that `share` of the others lie below, or the next lower one.
template <typename T>
T Quantile(std::vector<T> values, double share, T if_empty = 0) {
  if (values.empty()) return if_empty;
  const auto nth = values.begin() + ptrdiff_t(share * double(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace splatkiln
