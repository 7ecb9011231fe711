#include "core/remedies/depth_seeds.h"

#include <algorithm>

#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/math/pose_change.h"
#include "core/train/seed_model.h"

namespace splatkiln {

std::vector<SeedPoint> LiftPoints(const Camera& camera, const Photo& photo, size_t count,
                                  Random random,
                                  absl::FunctionRef<double(Vec2<double> pixel)> depth_at) {
  std::vector<SeedPoint> points;
  for (size_t i = 0; i < count; ++i) {
    const Vec3d share = random.Fork(i).Uniform3().As<double>();
    const Vec2<double> pixel = {share.x * camera.width, share.y * camera.height};
    const size_t index = size_t(pixel.y) * camera.width + size_t(pixel.x);
    const auto blank = [&](const auto& plane) { return !plane.empty() && plane[index] < 128; };
    if (blank(photo.alpha) || blank(photo.weight)) continue;
    const double depth = depth_at(pixel);
    if (depth == 0) continue;
    const Vec3d point = Unproject(camera, pixel, depth);
    const uint8_t* rgb = &photo.rgb[3 * index];
    points.push_back(
        {camera.rotation.TransposeTimes(point - camera.translation), {rgb[0], rgb[1], rgb[2]}});
  }
  return points;
}

absl::StatusOr<std::vector<SeedPoint>> DepthSeeds(const Scene& scene, const Recipe& recipe,
                                                  const std::function<bool()>& cancelled) {
  if (!scene.has_depths) return std::vector<SeedPoint>();
  constexpr size_t kMostPoints = 300000;
  const size_t per_view = CeilDiv(std::min(kMostPoints, MostSeeds(recipe)), scene.train.size());
  std::vector<std::vector<SeedPoint>> lifted(scene.train.size());
  RETURN_IF_ERROR(ForEachInParallel(lifted.size(), cancelled, [&](size_t i) -> absl::Status {
    const Camera& camera = scene.train[i].camera;
    ASSIGN_OR_RETURN(const HeldPhoto photo, scene.train[i].Pixels());
    const DepthBytes depths = BytesOf(*photo).depths;
    if (depths.bytes == nullptr) return absl::OkStatus();
    lifted[i] = LiftPoints(camera, *photo, per_view, Random(i), [&](Vec2<double> pixel) {
      const double inverse_depth =
          depths.InverseDepthAt({float(pixel.x / camera.width), float(pixel.y / camera.height)});
      return inverse_depth > 0 ? 1 / inverse_depth : 0;
    });
    return absl::OkStatus();
  }));
  std::vector<SeedPoint> points;
  for (const std::vector<SeedPoint>& some : lifted)
    points.insert(points.end(), some.begin(), some.end());
  return points;
}

}  // namespace splatkiln
