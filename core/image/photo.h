#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/math/photo_sample.h"

namespace splatkiln {

// What DepthBytes points to.
struct DepthPlane {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> bytes;

  static DepthPlane Of(int width, const std::vector<float>& inverse_depths) {
    const auto* first = reinterpret_cast<const uint8_t*>(inverse_depths.data());
    return {width,
            int(inverse_depths.size()) / width,
            {first, first + inverse_depths.size() * sizeof(float)}};
  }
};

inline DepthBytes BytesOf(const DepthPlane& plane) {
  return {plane.width, plane.height, plane.bytes.empty() ? nullptr : plane.bytes.data()};
}

// Eight-bit pixels, row by row, without padding.
struct Photo {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgb;     // Three bytes a pixel, not multiplied by alpha.
  std::vector<uint8_t> alpha;   // Below 255 the background shows through. Empty: opaque.
  std::vector<uint8_t> weight;  // The pixel's share in the loss; 0 ignores it. Empty: all 255.
  // For UnpackShift: where each pixel's value was taken. Empty: at its centre. Only training heeds
  // this; whatever else minds half a pixel gets centred ones from ResizePhoto.
  std::vector<uint8_t> shift;
  DepthPlane depths;  // Empty: none are known. Resampling a photo drops them.
};

inline size_t ByteCount(const Photo& photo) {
  return photo.rgb.size() + photo.alpha.size() + photo.weight.size() + photo.shift.size() +
         photo.depths.bytes.size();
}

inline PhotoBytes BytesOf(const Photo& photo) {
  const auto data = [](const std::vector<uint8_t>& plane) {
    return plane.empty() ? nullptr : plane.data();
  };
  return {photo.width,        photo.height,      photo.rgb.data(),     data(photo.alpha),
          data(photo.weight), data(photo.shift), BytesOf(photo.depths)};
}

}  // namespace splatkiln
