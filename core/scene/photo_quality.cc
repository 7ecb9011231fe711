#include "core/scene/photo_quality.h"

#include <algorithm>

namespace splatkiln {

PhotoQuality MeasureQuality(const Photo& photo) {
  constexpr int kSamplesPerSide = 100;
  const size_t width = photo.width;
  const auto green = [&](size_t pixel) { return photo.rgb[3 * pixel + 1] / 255.0; };
  double count = 0;
  double grey = 0;
  double light = 0;
  double detail = 0;
  // Odd steps do not fall in with JPEG's blocks.
  for (int y = 1; y < photo.height - 1; y += photo.height / kSamplesPerSide | 1) {
    for (int x = 1; x < photo.width - 1; x += photo.width / kSamplesPerSide | 1) {
      const size_t i = y * width + x;
      if (!photo.alpha.empty() && photo.alpha[i] < 255) continue;
      if (!photo.weight.empty() && photo.weight[i] < 255) continue;
      ++count;
      grey += green(i);
      light += Square(green(i));  // Near enough to the sRGB curve.
      detail +=
          Square(green(i - 1) + green(i + 1) + green(i - width) + green(i + width) - 4 * green(i));
    }
  }
  if (grey == 0) return {};
  return {std::sqrt(detail * count) / grey, light / count};
}

}  // namespace splatkiln
