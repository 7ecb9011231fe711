#include "core/remedies/depth_seeds.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/capture/capture_files.h"
#include "core/image/photo_codec.h"
#include "core/math/pose_change.h"
#include "core/math/random.h"
#include "core/train/looks/least_squares.h"
#include "core/train/seed_model.h"

namespace splatkiln {
namespace {

// `pixel` is the camera's, and within its picture.
double ValueAt(const Photo& map, const Camera& camera, Vec2<double> pixel) {
  const auto x = size_t(pixel.x / camera.width * map.width);
  const auto y = size_t(pixel.y / camera.height * map.height);
  return map.rgb[3 * (y * map.width + x)];
}

struct Sighting {
  double value, inverse_depth;
};

struct DepthScale {
  double scale, offset;

  double InverseDepth(double value) const { return scale * value + offset; }
  double Error(const Sighting& at) const { return InverseDepth(at.value) / at.inverse_depth - 1; }
};

std::vector<Sighting> SightPoints(const Scene& scene, const Camera& camera, const Photo& map) {
  constexpr size_t kMostPoints = 20000;
  std::vector<Sighting> sightings;
  for (size_t i = 0; i < scene.points.size(); i += scene.points.size() / kMostPoints + 1) {
    const Vec3d point = camera.ToCamera(scene.points[i].position);
    if (point.z <= 0) continue;
    const Vec2<double> pixel = camera.ToPixel(point);
    if (pixel.x >= 0 && pixel.y >= 0 && pixel.x < camera.width && pixel.y < camera.height)
      sightings.push_back({ValueAt(map, camera, pixel), 1 / point.z});
  }
  return sightings;
}

// Many of the points are hidden in this view, so the line is found by consensus.
std::optional<DepthScale> FitScale(const std::vector<Sighting>& sightings) {
  constexpr int kTrials = 200;
  constexpr double kTolerance = 0.05, kFewestAgreeing = 8, kLeastShare = 0.25;
  const auto agrees = [](const DepthScale& line, const Sighting& sighting) {
    return std::abs(line.Error(sighting)) < kTolerance;
  };
  std::optional<DepthScale> best;
  double most = std::max(kFewestAgreeing, kLeastShare * double(sightings.size()));
  for (int trial = 0; trial < kTrials && !sightings.empty(); ++trial) {
    const Sighting& a = sightings[Random(trial).Fork(0).Bits() % sightings.size()];
    const Sighting& b = sightings[Random(trial).Fork(1).Bits() % sightings.size()];
    if ((a.value - b.value) * (a.inverse_depth - b.inverse_depth) <= 0) continue;
    const double scale = (a.inverse_depth - b.inverse_depth) / (a.value - b.value);
    const DepthScale line = {scale, a.inverse_depth - scale * a.value};
    const auto votes = double(
        std::ranges::count_if(sightings, [&](const Sighting& at) { return agrees(line, at); }));
    if (votes <= most) continue;
    most = votes;
    best = line;
  }
  if (!best) return std::nullopt;
  LeastSquares<2> fit;
  for (const Sighting& at : sightings) {
    if (agrees(*best, at)) fit.Add({at.value, 1}, at.inverse_depth, 1 / Square(at.inverse_depth));
  }
  const cv::Vec2d line = fit.Solve();
  return DepthScale{line[0], line[1]};
}

}  // namespace

std::vector<SeedPoint> LiftPoints(const View& view, size_t count, Random random,
                                  absl::FunctionRef<double(Vec2<double> pixel)> depth_at) {
  const Camera& camera = view.camera;
  const HeldPhoto photo = view.PixelsOrBlur();
  std::vector<SeedPoint> points;
  for (size_t i = 0; i < count; ++i) {
    const Vec3d share = random.Fork(i).Uniform3().As<double>();
    const Vec2<double> pixel = {share.x * camera.width, share.y * camera.height};
    const size_t index = size_t(pixel.y) * camera.width + size_t(pixel.x);
    const auto blank = [&](const auto& plane) { return !plane.empty() && plane[index] < 128; };
    if (blank(photo->alpha) || blank(photo->weight)) continue;
    const double depth = depth_at(pixel);
    if (depth == 0) continue;
    const Vec3d point = Unproject(camera, pixel, depth);
    const uint8_t* rgb = &photo->rgb[3 * index];
    points.push_back(
        {camera.rotation.TransposeTimes(point - camera.translation), {rgb[0], rgb[1], rgb[2]}});
  }
  return points;
}

absl::StatusOr<size_t> SeedFromDepth(Scene& scene, DepthMapOf map_of, const Recipe& recipe) {
  constexpr size_t kMostPoints = 300000;
  const size_t count = std::min(kMostPoints, MostSeeds(recipe));
  std::vector<std::vector<SeedPoint>> lifted(scene.train.size());
  RETURN_IF_ERROR(ForEachInParallel(lifted.size(), {}, [&](size_t i) -> absl::Status {
    const View& view = scene.train[i];
    ASSIGN_OR_RETURN(const Photo map, map_of(view));
    const auto line = FitScale(SightPoints(scene, view.camera, map));
    if (!line) return absl::OkStatus();
    lifted[i] = LiftPoints(view, CeilDiv(count, lifted.size()), Random(i), [&](Vec2<double> pixel) {
      const double inverse_depth = line->InverseDepth(ValueAt(map, view.camera, pixel));
      // Within one of the map's levels of zero, the depth could be anything.
      return inverse_depth > line->scale ? 1 / inverse_depth : 0;
    });
    return absl::OkStatus();
  }));
  size_t used = 0;
  for (const std::vector<SeedPoint>& points : lifted) {
    scene.points.insert(scene.points.end(), points.begin(), points.end());
    if (!points.empty()) ++used;
  }
  if (used > 0) return used;
  return absl::InvalidArgumentError(
      "No depth map agrees with the capture's points. --depths needs a capture with points, and "
      "maps of inverse depth (nearer is brighter) that use the PNG's whole range.");
}

absl::StatusOr<Photo> ReadDepthMap(const View& view, const fs::path& folder, const fs::path& root) {
  constexpr double kShapeTolerance = 0.03;
  const CaptureFiles files(root);
  fs::path path = (folder / view.name).replace_extension(".png");
  if (!IsFile(path)) path = folder / path.filename();
  RETURN_IF_ERROR(files.CheckInside(path));
  if (!IsFile(path)) {
    return absl::NotFoundError(absl::StrFormat(
        "%s is missing. --depths needs a PNG for each training photo, under the photo's name.",
        files.Name(path)));
  }
  ASSIGN_OR_RETURN(Photo map, files.Parse(path, DecodePhoto));
  const double stretch = double(map.width) * view.camera.height / map.height / view.camera.width;
  if (std::abs(stretch - 1) > kShapeTolerance) {
    return files.Invalid(
        path, absl::StrFormat("the map is %dx%d but its photo is %dx%d. Make it from that photo.",
                              map.width, map.height, view.camera.width, view.camera.height));
  }
  return map;
}

}  // namespace splatkiln
