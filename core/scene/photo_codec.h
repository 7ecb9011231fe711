// Photos from and to bytes. The format is told by content, never by a file's name.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/scene/scene.h"

namespace splatkiln {

inline constexpr std::string_view kPhotoExtensions = ".jpg .jpeg .png .tif .tiff .webp";

struct PhotoSize {
  int width, height;
};

// Reads only the header. A photo past the limits is an error.
absl::StatusOr<PhotoSize> ReadPhotoSize(std::string_view bytes);

// JPEG, PNG, TIFF or WebP; grey or colour; 8 or 16 bits. Gives the pixels as they are stored,
// whatever the EXIF orientation.
absl::StatusOr<Photo> DecodePhoto(std::string_view bytes);

// A JPEG's EXIF orientation, 1 to 8. 1, upright, where there is none.
int ExifOrientation(std::string_view bytes);

absl::StatusOr<std::string> EncodePng(const Photo& photo);  // Keeps alpha.
absl::StatusOr<std::string> EncodeJpeg(const Photo& photo, int quality);

}  // namespace splatkiln
