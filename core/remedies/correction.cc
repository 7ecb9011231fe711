#include "core/remedies/correction.h"

#include <opencv2/imgproc.hpp>

#include "common/parallel.h"
#include "core/image/photo_ops.h"
#include "core/math/loss.h"
#include "core/remedies/fitting.h"

namespace splatkiln {
namespace {

// A clipped highlight that the correction darkens is only a lower bound. It keeps a little weight,
// for what no photo shows unclipped.
constexpr uint8_t kClippedWeight = 16;
constexpr float kNearlyWhite = 0.95F;

void Recolor(const ColorMap& map, const std::vector<Vec3f>& grid, Photo& photo) {
  std::vector<uint8_t> trust;
  size_t pixel = 0;
  for (int y = 0; y < photo.height; ++y) {
    for (int x = 0; x < photo.width; ++x, ++pixel) {
      uint8_t* rgb = &photo.rgb[3 * pixel];
      const Vec3f before = Vec3<uint8_t>{rgb[0], rgb[1], rgb[2]}.As<float>() * (1.F / 255);
      Vec3f after = map(before);
      if (!grid.empty()) {
        after = after * GridGain(grid.data(),
                                 {Middle(x) / float(photo.width), Middle(y) / float(photo.height)},
                                 after);
      }
      bool clipped = false;
      for (int c = 0; c < 3; ++c) {
        rgb[c] = cv::saturate_cast<uint8_t>(after[c] * 255);
        clipped |= before[c] >= float(kSaturated) && after[c] < kNearlyWhite;
      }
      if (clipped && (photo.alpha.empty() || photo.alpha[pixel] == 255)) {
        trust.resize(photo.rgb.size() / 3, 255);
        trust[pixel] = kClippedWeight;
      }
    }
  }
  if (!trust.empty()) MultiplyPlane(photo.weight, trust);
}

}  // namespace

void ApplyMask(const WeightMask& mask, Photo& photo) {
  if (mask.weight.empty()) return;
  std::vector<uint8_t> weight(photo.rgb.size() / 3);
  cv::Mat1b target(photo.height, photo.width, weight.data());
  cv::resize(cv::Mat(mask.weight).reshape(1, mask.height), target, target.size());
  MultiplyPlane(photo.weight, weight);
}

void ApplyCorrection(const Correction& correction, View& view) {
  if (correction.color) Recolor(*correction.color, correction.grid, view.photo);
  ApplyMask(correction.mask, view.photo);
  if (correction.camera) {
    view.camera.rotation = correction.camera->rotation;
    view.camera.translation = correction.camera->translation;
  }
}

void ApplyCalibration(const Calibration& calibration, Scene& scene) {
  ParallelFor(
      calibration.corrections.size(),
      [&](size_t i) { ApplyCorrection(calibration.corrections[i], scene.train[i]); }, 1);
}

}  // namespace splatkiln
