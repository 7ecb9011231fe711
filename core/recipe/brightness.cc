#include "core/recipe/brightness.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "common/parallel.h"
#include "core/capture/neighbors.h"
#include "core/math/photo_sample.h"
#include "core/math/quantile.h"
#include "core/math/srgb.h"
#include "core/model/cameras.h"

namespace splatkiln {
namespace {

// In stops. Nothing where the photo does not show the point well.
std::optional<double> LevelOf(Vec3d point, const Camera& camera, const Photo& photo) {
  constexpr float kDarkest = 0.05F, kBrightest = 0.95F;
  const std::optional<Vec2<double>> pixel =
      PixelOf(camera.Resized(photo.width, photo.height), point);
  if (!pixel) return std::nullopt;
  const PhotoSample sample = ReadPixel(BytesOf(photo), int(pixel->x), int(pixel->y), {});
  const float grey = Dot(sample.color, {1, 1, 1}) / 3;
  if (sample.weight == 0 || grey < kDarkest || grey > kBrightest) return std::nullopt;
  return std::log2(SrgbToLight(grey));
}

// The median passes over the points that are hidden in either.
std::optional<double> JumpBetween(const View& a, const View& b,
                                  const std::vector<SeedPoint>& points) {
  constexpr size_t kPoints = 20000, kFewest = 100;
  const HeldPhoto first = a.PixelsOrBlur(), second = b.PixelsOrBlur();
  std::vector<double> jumps;
  for (size_t i = 0; i < points.size(); i += points.size() / kPoints + 1) {
    const std::optional<double> from = LevelOf(points[i].position, a.camera, *first);
    const std::optional<double> to = from ? LevelOf(points[i].position, b.camera, *second) : from;
    if (from && to) jumps.push_back(*to - *from);
  }
  if (jumps.size() < kFewest) return std::nullopt;
  return Quantile(std::move(jumps), 0.5);
}

}  // namespace

double BrightnessJumps(const Scene& scene) {
  constexpr size_t kPairs = 128;
  const std::vector<View>& views = scene.train;
  if (views.size() < 2 || views.front().photo.rgb.empty()) return 0;
  const Neighbors neighbors = FindNeighbors(views, 1);
  std::vector<std::optional<double>> jumps(std::min(kPairs, views.size()));
  ParallelFor(
      jumps.size(),
      [&](size_t i) {
        const size_t view = i * views.size() / jumps.size();
        jumps[i] = JumpBetween(views[view], views[neighbors[view].front()], scene.points);
      },
      /*grain=*/1);
  double count = 0, squares = 0;
  for (const std::optional<double>& jump : jumps) {
    if (jump) ++count, squares += Square(*jump);
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

}  // namespace splatkiln
