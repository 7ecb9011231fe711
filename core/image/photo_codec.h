// Photos from and to bytes. The format is told by content, never by a file's name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/image/photo.h"

namespace splatkiln {

inline constexpr std::string_view kPhotoExtensions =
    ".jpg .jpeg .png .tif .tiff .webp .heic .heif .hif";

// Pictures that are not read, and must be converted first.
inline constexpr std::string_view kOtherPhotoExtensions =
    ".exr .bmp .dng .cr2 .cr3 .nef .arw .ppm .pgm";

inline constexpr size_t kMaxMetadataBytes = 64 << 20;

enum class PhotoFormat { kUnknown, kJpeg, kPng, kTiff, kWebp, kHeic };

PhotoFormat PhotoFormatOf(std::string_view bytes);

struct PhotoSize {
  int width, height;
};

// Reads only the header. A photo past the limits is an error.
absl::StatusOr<PhotoSize> ReadPhotoSize(std::string_view bytes);

// JPEG, PNG, TIFF, WebP or HEIC; grey or colour; 8 or 16 bits. Gives the pixels as they are stored,
// whatever the EXIF orientation, and in sRGB, whatever the colour profile.
absl::StatusOr<Photo> DecodePhoto(std::string_view bytes);

// The same, but a JPEG comes at a half, quarter or eighth of its size, which is far faster, where
// that divides both sides evenly and leaves at least `least`.
absl::StatusOr<Photo> DecodeReducedPhoto(std::string_view bytes, PhotoSize least);

// One value a pixel, row by row.
struct GreyImage {
  int width = 0, height = 0;
  std::vector<uint16_t> values;
};

// A PNG of measurements, to all its bits and without a colour profile. One in colour is an error.
absl::StatusOr<GreyImage> DecodeGreyPng(std::string_view bytes);

absl::StatusOr<std::string> EncodePng(const Photo& photo);  // Keeps alpha.
absl::StatusOr<std::string> EncodeJpeg(const Photo& photo, int quality);

}  // namespace splatkiln
