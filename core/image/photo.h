#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/math/photo_sample.h"

namespace splatkiln {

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
};

inline size_t ByteCount(const Photo& photo) {
  return photo.rgb.size() + photo.alpha.size() + photo.weight.size() + photo.shift.size();
}

inline PhotoBytes BytesOf(const Photo& photo) {
  const auto data = [](const std::vector<uint8_t>& plane) {
    return plane.empty() ? nullptr : plane.data();
  };
  return {photo.width,       photo.height,       photo.rgb.data(),
          data(photo.alpha), data(photo.weight), data(photo.shift)};
}

}  // namespace splatkiln
