#include "core/blocks/culler.h"

#include <cmath>

#include "common/parallel.h"
#include "core/math/projection.h"

namespace splatkiln {
namespace {

constexpr size_t kRunLength = 128;
constexpr float kReachInDeviations = 3.4F;  // Farther out, no splat reaches kMinAlpha.
constexpr double kDilatedPixels = 3;

// The picture's extent along one of the camera's axes, per unit of depth.
struct Slab {
  Slab(int pixels, double focal, double principal)
      : low((-principal - kDilatedPixels) / focal),
        high((pixels - principal + kDilatedPixels) / focal),
        stretch(std::hypot(1.0, (SlopeLimitInPixels(pixels, principal) + kDilatedPixels) / focal)) {
  }

  bool Meets(double across, double depth, double reach) const {
    return across + stretch * reach >= low * depth && across - stretch * reach <= high * depth;
  }

  double low, high;
  double stretch;  // Projection widens a splat by up to this much.
};

}  // namespace

Culler::Culler(const Model& model)
    : model_(model), reaches_(model.size()), runs_(CeilDiv(model.size(), kRunLength)) {
  const auto measure = [&](size_t index) {
    const size_t begin = index * kRunLength, end = Min(begin + kRunLength, model.size());
    Run& run = runs_[index];
    run.center = model.position[(begin + end) / 2];
    for (size_t i = begin; i < end; ++i) {
      reaches_[i] = kReachInDeviations * std::exp(MaxComponent(model.log_scale[i]));
      run.reach = Max(run.reach, reaches_[i] + Length(model.position[i] - run.center));
    }
  };
  ParallelFor(runs_.size(), measure, /*grain=*/32);
}

std::vector<uint32_t> Culler::InView(const Camera& camera) const {
  const Slab across(camera.width, camera.fx, camera.cx), down(camera.height, camera.fy, camera.cy);
  const Vec3d origin = camera.ToCamera(model_.offset);
  const auto meets = [&](Vec3f center, double reach, double behind) {
    const Vec3d at = camera.rotation * center.As<double>() + origin;
    return at.z > -behind && across.Meets(at.x, at.z, reach) && down.Meets(at.y, at.z, reach);
  };
  std::vector<uint32_t> seen;
  for (size_t index = 0; index < runs_.size(); ++index) {
    if (!meets(runs_[index].center, runs_[index].reach, runs_[index].reach)) continue;
    for (size_t i = index * kRunLength; i < Min((index + 1) * kRunLength, model_.size()); ++i) {
      if (meets(model_.position[i], reaches_[i], 0)) seen.push_back(uint32_t(i));
    }
  }
  return seen;
}

}  // namespace splatkiln
