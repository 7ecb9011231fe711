#include "core/train/capture_mark.h"

#include <algorithm>
#include <cmath>

#include "common/parallel.h"
#include "core/train/training_frame.h"

namespace splatkiln {
namespace {

constexpr double kPoseTolerance = 1e-5;  // In extents, radians and widths.
constexpr float kColorTolerance = 0.03F;

ViewMark MarkOf(const View& view) {
  constexpr int kPerCell = 8, kSamples = kPerCell * ViewMark::kCells;  // Along each side.
  constexpr Vec3f kUnlikelyColor = {1, 0, 1};
  const Camera& camera = view.camera;
  ViewMark mark = {
      camera.Center(), camera.rotation, {camera.fx, camera.fy, camera.cx, camera.cy}, {}};
  for (double& value : mark.lens) value /= camera.width;
  static_assert(kSamples == View::kThumbnailSide, "A thumbnail must hold just these pixels.");
  const PhotoBytes photo = BytesOf(view.photo);
  for (int y = 0; y < kSamples; ++y) {
    for (int x = 0; x < kSamples; ++x) {
      const PhotoSample sample =
          ReadPixel(photo, x * photo.width / kSamples, y * photo.height / kSamples, kUnlikelyColor);
      mark.colors[y / kPerCell * ViewMark::kCells + x / kPerCell] +=
          sample.color * (sample.weight / Square(kPerCell));
    }
  }
  return mark;
}

bool IsSameView(const ViewMark& a, const ViewMark& b, double unit) {
  const auto near = [](double difference) { return std::abs(difference) <= kPoseTolerance; };
  return near(Length(a.center - b.center) / unit) && near(Length(a.rotation.x - b.rotation.x)) &&
         near(Length(a.rotation.y - b.rotation.y)) &&
         std::ranges::equal(a.lens, b.lens, [&](double x, double y) { return near(x - y); }) &&
         std::ranges::equal(a.colors, b.colors,
                            [](Vec3f x, Vec3f y) { return Length(x - y) <= kColorTolerance; });
}

}  // namespace

CaptureMark MarkOf(const Scene& scene) {
  CaptureMark mark = {TrainingFrame::Of(scene).unit(), std::vector<ViewMark>(scene.train.size())};
  ParallelFor(
      mark.views.size(), [&](size_t i) { mark.views[i] = MarkOf(scene.train[i]); }, 8);
  return mark;
}

bool IsSameCapture(const CaptureMark& a, const CaptureMark& b) {
  return std::abs(a.unit - b.unit) <= kPoseTolerance * a.unit &&
         std::ranges::equal(a.views, b.views, [&](const ViewMark& x, const ViewMark& y) {
           return IsSameView(x, y, a.unit);
         });
}

}  // namespace splatkiln
