// The value of --distance: PHOTO,X,Y,PHOTO,X,Y,LENGTH.
#pragma once

#include <array>
#include <string>

#include "absl/status/statusor.h"

namespace splatkiln {

struct KnownLength {
  // A pixel of a photo as programs show it: at the file's size, turned by its EXIF orientation, and
  // counted from 0 at the top left.
  struct Mark {
    std::string photo;
    double x = 0, y = 0;
  };
  std::array<Mark, 2> marks;
  double length = 0;
};

absl::StatusOr<KnownLength> ParseKnownLength(const std::string& text);

}  // namespace splatkiln
