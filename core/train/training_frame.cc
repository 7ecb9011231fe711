#include "core/train/training_frame.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/math/quantile.h"

namespace splatkiln {
namespace {

// Quantiles need no more samples than this.
constexpr size_t kSamples = 2000;
size_t SampleStride(size_t count, size_t samples = kSamples) { return count / samples + 1; }

Vec3d MeanCameraCenter(const Scene& scene) {
  Vec3d sum{};
  for (const View& view : scene.train) sum += view.camera.Center();
  return sum * (1 / double(scene.train.size()));
}

// How far the nearest things in sight are from a typical camera.
double SubjectDistance(const Scene& scene, double if_unknown) {
  constexpr size_t kCameras = 50;
  std::vector<double> nearest;
  for (size_t v = 0; v < scene.train.size(); v += SampleStride(scene.train.size(), kCameras)) {
    const Camera& camera = scene.train[v].camera;
    std::vector<double> depths;
    for (size_t i = 0; i < scene.points.size(); i += SampleStride(scene.points.size())) {
      const Vec3d point = camera.ToCamera(scene.points[i].position);
      if (point.z <= 0) continue;
      const Vec2<double> pixel = camera.ToPixel(point);
      if (pixel.x > 0 && pixel.y > 0 && pixel.x < camera.width && pixel.y < camera.height) {
        depths.push_back(point.z);
      }
    }
    if (!depths.empty()) nearest.push_back(Quantile(std::move(depths), 0.05));
  }
  return Quantile(std::move(nearest), 0.5, if_unknown);
}

void Transform(Model& model, double scale, Vec3d shift) {
  const auto log_scale = float(std::log(scale));
  for (Vec3f& position : model.position)
    position = (position.As<double>() * scale + shift).As<float>();
  for (Vec3f& axes : model.log_scale) axes += {log_scale, log_scale, log_scale};
}

}  // namespace

double CameraExtent(const Scene& scene) {
  const Vec3d center = MeanCameraCenter(scene);
  double radius = 0;
  for (const View& view : scene.train)
    radius = std::max(radius, Length(view.camera.Center() - center));
  return 1.1 * radius;
}

TrainingFrame TrainingFrame::Of(const Scene& scene) {
  const double extent = CameraExtent(scene);
  const double distance = SubjectDistance(scene, extent > 0 ? extent / 2 : 1);
  TrainingFrame frame;
  frame.origin_ = MeanCameraCenter(scene);
  frame.unit_ = std::max(extent, distance / 2);  // Cameras may all stand in one spot.
  // The viewers' own plane wherever it suits the scene, so that training sees what they will.
  frame.near_ = std::clamp(kViewerNearPlane, 0.02 * distance, 0.2 * distance);
  frame.subject_distance_ = distance;
  return frame;
}

TrainingFrame TrainingFrame::Of(const Model& model) {
  const auto median = [&](const auto& measure, double if_empty) {
    std::vector<double> values;
    for (size_t i = 0; i < model.size(); i += SampleStride(model.size())) {
      const double value = measure(model.position[i].As<double>());
      if (std::isfinite(value)) values.push_back(value);
    }
    return Quantile(std::move(values), 0.5, if_empty);
  };
  Vec3d center{};
  for (int axis = 0; axis < 3; ++axis) center[axis] = median([&](Vec3d p) { return p[axis]; }, 0);
  const double radius = median([&](Vec3d p) { return Length(p - center); }, 0);
  TrainingFrame frame;
  frame.origin_ = center + model.offset;
  frame.unit_ = radius > 0 ? radius : 1;
  frame.near_ = std::clamp(kViewerNearPlane, 0.005 * frame.unit_, 0.3 * frame.unit_);
  return frame;
}

Model TrainingFrame::Enter(Model model) const {
  Transform(model, 1 / unit_, (model.offset - origin_) * (1 / unit_));
  model.offset = {};
  return model;
}

Model TrainingFrame::Leave(Model model) const {
  // Farther out than this, a float's steps grow to a visible share of the smallest Gaussians.
  constexpr double kFloatReach = 200;
  if (Length(origin_) > kFloatReach * unit_) {
    const double grid = std::pow(10, std::floor(std::log10(unit_)));
    for (int axis = 0; axis < 3; ++axis)
      model.offset[axis] = grid * std::round(origin_[axis] / grid);
  }
  Transform(model, unit_, origin_ - model.offset);
  return model;
}

Viewpoint<float> TrainingFrame::Enter(const Camera& camera, bool antialiased) const {
  Camera moved = camera;
  moved.translation = camera.ToCamera(origin_) * (1 / unit_);
  return {moved.As<float>(), moved.Center().As<float>(), float(near_ / unit_),
          float(antialiased ? kAntialiasedDilation : kDilation), antialiased};
}

Region<float> TrainingFrame::Enter(const Region<double>& region) const {
  const Vec3d origin = region.axes * origin_;
  const auto enter = [&](double side, int axis) {
    return float(std::abs(side) < region.kOpen ? (side - origin[axis]) / unit_ : side);
  };
  Region<float> entered;
  for (int axis = 0; axis < 3; ++axis) {
    entered.axes[axis] = region.axes[axis].As<float>();
    entered.min[axis] = enter(region.min[axis], axis);
    entered.max[axis] = enter(region.max[axis], axis);
  }
  return entered;
}

}  // namespace splatkiln
