#include "common/known_length.h"

#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace splatkiln {

absl::StatusOr<KnownLength> ParseKnownLength(const std::string& text) {
  constexpr double kShortest = 1e-6, kLongest = 1e9;  // A model's floats must hold their squares.
  const std::vector<std::string> words = absl::StrSplit(text, ',');
  const auto count = std::ssize(words);
  const auto number = [&](ptrdiff_t at, double& value) {
    return absl::SimpleAtod(words[at], &value) && std::isfinite(value) && value >= 0;
  };
  // A name may hold commas.
  const auto mark = [&](ptrdiff_t begin, ptrdiff_t end, KnownLength::Mark& read) {
    read.photo = absl::StrJoin(words.begin() + begin, words.begin() + end - 2, ",");
    absl::StripAsciiWhitespace(&read.photo);
    return !read.photo.empty() && number(end - 2, read.x) && number(end - 1, read.y);
  };
  KnownLength known;
  for (ptrdiff_t second = 3; second + 4 <= count; ++second) {
    if (mark(0, second, known.marks[0]) && mark(second, count - 1, known.marks[1]) &&
        number(count - 1, known.length) && known.length >= kShortest && known.length <= kLongest) {
      return known;
    }
  }
  return absl::InvalidArgumentError(
      "distance is '" + text +
      "' but must be PHOTO,X,Y,PHOTO,X,Y,LENGTH: two pixels and a length from 1e-6 to 1e9, as in "
      "a.jpg,210,640,b.jpg,1180,655,1.5");
}

}  // namespace splatkiln
