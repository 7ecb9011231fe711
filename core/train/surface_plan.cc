#include "core/train/surface_plan.h"

#include <algorithm>
#include <cmath>

#include "core/math/pose_change.h"
#include "core/math/quantile.h"
#include "core/math/surface.h"
#include "core/model/cameras.h"

namespace splatkiln {

SurfacePlan::SurfacePlan(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame)
    : knobs_(recipe.surface),
      first_step_(int(recipe.surface.surface_start * recipe.iterations)),
      has_depths_(scene.has_depths && knobs_.depth_weight > 0),
      frame_unit_(float(frame.unit())) {
  if (!recipe.mesh) return;
  for (const View& view : scene.train) viewpoints_.push_back(frame.Enter(view.camera, false));
  neighbors_.resize(viewpoints_.size());
  constexpr size_t kSamples = 4000;
  const std::vector<SeedPoint>& points = scene.KnownPoints();
  for (size_t i = 0; i < points.size(); i += points.size() / kSamples + 1) {
    // Through a camera, whose axes both frames share.
    const Vec3d seen = scene.train[0].camera.ToCamera(points[i].position) * (1 / frame.unit());
    points_.push_back(viewpoints_[0].center +
                      viewpoints_[0].camera.rotation.TransposeTimes(seen.As<float>()));
  }
}

SurfaceRule SurfacePlan::RuleAt(int step, int view, Random random) {
  const bool for_mesh =
      !viewpoints_.empty() && step > first_step_ && step % knobs_.surface_interval == 0;
  const bool for_depths = has_depths_ && step % knobs_.depth_interval == 0;
  if (!for_mesh && !for_depths) return {};
  // A step stands in for those that go without.
  SurfaceRule rule = {.applies = true,
                      .reach = float(knobs_.distortion_reach),
                      .depth = for_depths ? float(knobs_.depth_weight * knobs_.depth_interval) : 0,
                      .depth_reach = float(knobs_.depth_reach),
                      .frame_unit = frame_unit_};
  if (for_mesh) AddMeshTerms(view, random, rule);
  return rule;
}

void SurfacePlan::AddMeshTerms(int view, Random random, SurfaceRule& rule) {
  const auto weight = [&](double knob) { return float(knob * knobs_.surface_interval); };
  rule.flatten = weight(knobs_.flatten_weight);
  rule.distortion = weight(knobs_.distortion_weight);
  rule.normal = weight(knobs_.normal_weight);
  rule.phase = int(random.Fork(0).Bits() % 256);
  std::optional<std::vector<int>>& neighbors = neighbors_[view];
  if (!neighbors) neighbors = FindNeighbors(view);
  if (neighbors->empty()) return;
  rule.patch = weight(knobs_.patch_weight);
  rule.neighbor = (*neighbors)[random.Fork(1).Bits() % neighbors->size()];
  rule.neighbor_camera = viewpoints_[rule.neighbor].camera;
}

std::vector<int> SurfacePlan::FindNeighbors(int view) const {
  // A narrower angle tells little of depth; at a wider one, patches look different.
  constexpr float kNarrowest = 1, kBest = 20, kWidest = 45;  // Degrees.
  constexpr size_t kMost = 6;
  const Viewpoint<float>& own = viewpoints_[view];
  const Pinhole<float>& camera = own.camera;
  const Vec3f sight = camera.rotation.TransposeTimes(
      RayThrough(camera, {float(camera.width) / 2, float(camera.height) / 2}) *
      TypicalDepth(camera));
  const Vec3f middle = own.center + sight;
  std::vector<std::pair<float, int>> candidates;
  for (int i = 0; i < std::ssize(viewpoints_); ++i) {
    const Vec3f other = middle - viewpoints_[i].center;
    const float angle = Degrees(std::atan2(Length(Cross(sight, other)), Dot(sight, other)));
    if (angle < kNarrowest || angle > kWidest ||
        !PixelOf(viewpoints_[i].camera.As<double>(), middle.As<double>()))
      continue;
    const float zoom = viewpoints_[i].camera.fx / Length(other) * Length(sight) / camera.fx;
    candidates.emplace_back(std::abs(std::log(angle / kBest)) + 2 * std::abs(std::log(zoom)), i);
  }
  std::ranges::sort(candidates);
  std::vector<int> best(std::min(candidates.size(), kMost));
  for (size_t i = 0; i < best.size(); ++i) best[i] = candidates[i].second;
  return best;
}

float SurfacePlan::TypicalDepth(const Pinhole<float>& camera) const {
  std::vector<double> depths;
  for (const Vec3f point : points_) {
    if (PixelOf(camera.As<double>(), point.As<double>()))
      depths.push_back(camera.ToCamera(point).z);
  }
  // Low, since some of those points are hidden. Without any, the frame's unit is the best guess.
  return float(Quantile(std::move(depths), 0.3, 1.0));
}

}  // namespace splatkiln
