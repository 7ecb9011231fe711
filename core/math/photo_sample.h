// What a render is compared with: the photo, on a background, at the render's size.
#pragma once

#include <cstdint>

#include "core/math/depth_sample.h"
#include "core/math/vec.h"

namespace splatkiln {

// A Photo's bytes, in the memory of whoever reads them. All but `rgb` may be null.
struct PhotoBytes {
  int width, height;
  const uint8_t* rgb;
  const uint8_t* alpha;
  const uint8_t* weight;
  const uint8_t* shift;
  DepthBytes depths;
};

// How far from a pixel's centre its value was taken, up to half a pixel each way: a byte holds x
// and y in sixteenths.
GS_HOST_DEVICE uint8_t PackShift(Vec2<float> shift) {
  const auto steps = [](float part) { return int(Clamp((part + 0.5F) * 16 + 0.5F, 0.F, 15.F)); };
  return uint8_t(steps(shift.x) | steps(shift.y) << 4);
}

GS_HOST_DEVICE Vec2<float> UnpackShift(uint8_t byte) {
  return {float(byte & 15) / 16 - 0.5F, float(byte >> 4) / 16 - 0.5F};
}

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

// Calls visit(column, row, area) for the photo's pixels under pixel (x, y) of a picture of width x
// height. Returns that pixel's sides, in the photo's pixels.
template <typename Visit>
GS_HOST_DEVICE Vec2<float> VisitCovered(const PhotoBytes& photo, int width, int height, int x,
                                        int y, const Visit& visit) {
  const float span_x = float(photo.width) / float(width);
  const float span_y = float(photo.height) / float(height);
  const float left = float(x) * span_x, right = Min(left + span_x, float(photo.width));
  const float top = float(y) * span_y, bottom = Min(top + span_y, float(photo.height));
  for (int row = int(top); float(row) < bottom; ++row) {
    const float rows = Min(float(row + 1), bottom) - Max(float(row), top);
    for (int column = int(left); float(column) < right; ++column)
      visit(column, row, rows * (Min(float(column + 1), right) - Max(float(column), left)));
  }
  return {span_x, span_y};
}

// Pixel (x, y) of the photo averaged by area down to width x height.
GS_HOST_DEVICE PhotoSample SamplePhoto(const PhotoBytes& photo, int width, int height, int x, int y,
                                       Vec3f background) {
  if (width == photo.width && height == photo.height) return ReadPixel(photo, x, y, background);
  PhotoSample total{};
  const Vec2<float> span =
      VisitCovered(photo, width, height, x, y, [&](int column, int row, float area) {
        const PhotoSample sample = ReadPixel(photo, column, row, background);
        total.color += sample.color * (area * sample.weight);
        total.weight += area * sample.weight;
      });
  if (total.weight > 0) total.color = total.color * (1 / total.weight);
  return {total.color, total.weight / (span.x * span.y)};
}

// How far from its centre a render must sample that pixel. Splats are still culled by the centres,
// which loses only the last of their fringes.
GS_HOST_DEVICE Vec2<float> SampleShift(const PhotoBytes& photo, int width, int height, int x,
                                       int y) {
  if (photo.shift == nullptr || x >= width || y >= height) return {};
  if (width == photo.width && height == photo.height)
    return UnpackShift(photo.shift[y * width + x]);
  Vec2<float> total{};
  const Vec2<float> span =
      VisitCovered(photo, width, height, x, y, [&](int column, int row, float area) {
        const Vec2<float> shift = UnpackShift(photo.shift[row * photo.width + column]);
        total = {total.x + shift.x * area, total.y + shift.y * area};
      });
  const float area = span.x * span.y;
  return {total.x / (area * span.x), total.y / (area * span.y)};
}

}  // namespace splatkiln
