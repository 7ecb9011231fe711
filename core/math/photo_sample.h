// What a render is compared with: the photo, on a background, at the render's size.
#pragma once

#include <cstdint>

#include "core/math/vec.h"

namespace splatkiln {

// A Photo's bytes, in the memory of whoever reads them. `alpha` and `weight` may be null.
struct PhotoBytes {
  int width, height;
  const uint8_t* rgb;
  const uint8_t* alpha;
  const uint8_t* weight;
};

struct PhotoSample {
  Vec3f color;
  float weight;
};

GS_HOST_DEVICE PhotoSample ReadPixel(const PhotoBytes& photo, int x, int y, Vec3f background) {
  constexpr float kPerByte = 1.F / 255;
  const int pixel = y * photo.width + x;
  const uint8_t* rgb = photo.rgb + int64_t{3} * pixel;
  Vec3f color = Vec3<uint8_t>{rgb[0], rgb[1], rgb[2]}.As<float>() * kPerByte;
  if (photo.alpha != nullptr) {
    color = background + (color - background) * (float(photo.alpha[pixel]) * kPerByte);
  }
  return {color, photo.weight != nullptr ? float(photo.weight[pixel]) * kPerByte : 1};
}

// Pixel (x, y) of the photo averaged by area down to width x height.
GS_HOST_DEVICE PhotoSample SamplePhoto(const PhotoBytes& photo, int width, int height, int x, int y,
                                       Vec3f background) {
  if (width == photo.width && height == photo.height) return ReadPixel(photo, x, y, background);
  const float span_x = float(photo.width) / float(width);
  const float span_y = float(photo.height) / float(height);
  const float left = float(x) * span_x, right = Min(left + span_x, float(photo.width));
  const float top = float(y) * span_y, bottom = Min(top + span_y, float(photo.height));
  PhotoSample total{};
  for (int row = int(top); float(row) < bottom; ++row) {
    const float rows = Min(float(row + 1), bottom) - Max(float(row), top);
    for (int column = int(left); float(column) < right; ++column) {
      const float area = rows * (Min(float(column + 1), right) - Max(float(column), left));
      const PhotoSample sample = ReadPixel(photo, column, row, background);
      total.color += sample.color * (area * sample.weight);
      total.weight += area * sample.weight;
    }
  }
  if (total.weight > 0) total.color = total.color * (1 / total.weight);
  return {total.color, total.weight / (span_x * span_y)};
}

}  // namespace splatkiln
