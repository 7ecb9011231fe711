#include "core/mesh/stage.h"

#include <algorithm>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/small_views.h"
#include "core/image/photo_ops.h"
#include "core/math/quantile.h"
#include "core/math/random.h"

namespace splatkiln::meshing {
namespace {

// On the ray of the pixel's centre, in the camera's axes.
Vec3f Lift(const Pinhole<float>& camera, int x, int y, float depth) {
  return Vec3f{(float(x) + 0.5F - camera.cx) / camera.fx, (float(y) + 0.5F - camera.cy) / camera.fy,
               1} *
         depth;
}

Stage PlaceStage(const Subject& subject, bool alone) {
  constexpr double kReach = 4;
  const double size = std::hypot(subject.radius, subject.half_height);
  std::vector<double> distances;
  distances.reserve(subject.cameras.size());
  for (const Camera& camera : subject.cameras)
    distances.push_back(Length(camera.Center() - subject.center));
  const double distance = Quantile(distances, 0.5, size);
  double radius = size, reach = kReach * size;
  if (alone) {
    radius = reach = 1.25 * size;
  } else if (subject.setting == Setting::kSurrounded) {
    radius = Max(1.1 * size, distance / 3);
    reach = kReach * Max(distance, size);
  }
  return {.from_model = {.scale = 1 / radius, .translation = subject.center * (-1 / radius)},
          .reach = float(reach / radius),
          .up = subject.up.As<float>(),
          .floor = float(-subject.half_height / radius)};
}

// The cosine between a pixel's ray and the normal. Each tangent is taken towards the side where the
// depth changes less, so that a silhouette does not tilt it.
float Facing(const Pinhole<float>& camera, const std::vector<float>& depths, int x, int y) {
  constexpr int kStep = 2;
  const float depth = depths[size_t(y) * camera.width + x];
  const Vec3f point = Lift(camera, x, y, depth);
  const auto tangent = [&](int dx, int dy) {
    const auto depth_at = [&](int u, int v) {
      const bool framed = u >= 0 && v >= 0 && u < camera.width && v < camera.height;
      return framed ? depths[size_t(v) * camera.width + u] : 0;
    };
    const float after = depth_at(x + dx, y + dy), before = depth_at(x - dx, y - dy);
    return (std::abs(after - depth) < std::abs(before - depth)
                ? Lift(camera, x + dx, y + dy, after)
                : Lift(camera, x - dx, y - dy, before)) -
           point;
  };
  const Vec3f normal = Cross(tangent(kStep, 0), tangent(0, kStep));
  const float lengths = std::sqrt(Dot(normal, normal) * Dot(point, point));
  return lengths > 0 ? std::abs(Dot(normal, point)) / lengths : 0;
}

// `depths` are the stage's, and zero where the ray meets nothing.
void FillMap(const std::vector<float>& depths, bool alone, DepthMap& map) {
  const Photo& photo = *map.photo;
  const int width = map.camera.width, height = map.camera.height;
  map.pixels.resize(depths.size());
  const auto fill_row = [&](size_t y) {
    const size_t photo_row = (2 * y + 1) * photo.height / (2 * size_t(height)) * photo.width;
    for (int x = 0; x < width; ++x) {
      const auto hides = [&](const std::vector<uint8_t>& plane) {
        return !plane.empty() &&
               plane[photo_row + size_t(2 * x + 1) * photo.width / (2 * size_t(width))] < 128;
      };
      const size_t i = y * width + x;
      if (depths[i] > 0 && !hides(photo.alpha)) {
        // What the loss never looked at may be anywhere.
        if (!hides(photo.weight))
          map.pixels[i] = {depths[i], Facing(map.camera, depths, x, int(y))};
      } else if (alone || hides(photo.alpha)) {
        map.pixels[i] = DepthPixel::Empty();
      }
    }
  };
  ParallelFor(height, fill_row, 16);
}

// How far the other views typically put the surface from `point`. Negative if none sees it.
float Disagreement(const Stage& stage, const DepthMap& own, Vec3f point) {
  constexpr float kOtherSurface = 0.05F;  // Of the depth.
  std::vector<float> gaps;
  for (const DepthMap& map : stage.maps) {
    const Vec3f p = map.camera.ToCamera(point);
    const DepthPixel pixel = map.view().At(p);
    if (&map == &own || !pixel.known()) continue;
    const float gap = std::abs(Clearance(pixel, p));
    if (gap < kOtherSurface * p.z) gaps.push_back(gap);
  }
  return Quantile(std::move(gaps), 0.5, -1.F);
}

}  // namespace

Vec3f DepthMap::PointAt(int x, int y) const {
  const float depth = pixels[size_t(y) * camera.width + x].depth();
  return camera.rotation.TransposeTimes(Lift(camera, x, y, depth) - camera.translation);
}

absl::StatusOr<Stage> SetStage(Renderer& renderer, const std::vector<Shot>& shots,
                               const Subject& subject, bool alone, size_t most_pixels,
                               const OnProgress& on_progress) {
  constexpr size_t kMostMaps = 320;
  Stage stage = PlaceStage(subject, alone);
  std::vector<PhotoId> photo_ids(shots.size());
  std::ranges::transform(shots, photo_ids.begin(),
                         [](const Shot& shot) { return shot.view->photo_id; });
  const std::vector<size_t> chosen = SpreadViews(photo_ids, kMostMaps);
  const size_t count = chosen.size();
  std::vector<Camera> cameras(count);
  std::vector<absl::StatusOr<HeldPhoto>> photos(count);
  const auto prepare = [&](size_t i) {
    const auto& [full, view] = shots[chosen[i]];
    const double shrink =
        Min(std::sqrt(double(most_pixels) / double(count) / full.width / full.height), 1.0);
    const int width = Max(int(shrink * full.width), 1), height = Max(int(shrink * full.height), 1);
    cameras[i] = full.Resized(width, height);
    photos[i] = view->Pixels();
    // Memory had no room for all of such a photo.
    if (view->source && photos[i].ok())
      photos[i] = std::make_shared<const Photo>(ResizePhoto(**photos[i], width, height));
  };
  ParallelFor(count, prepare, 1);
  for (size_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(on_progress("drawing depth", int(i), int(count)));
    DepthMap& map = stage.maps.emplace_back();
    map.camera = stage.from_model.Apply(cameras[i]).As<float>();
    ASSIGN_OR_RETURN(map.photo, std::move(photos[i]));
    ASSIGN_OR_RETURN(Frame frame, renderer.Render(cameras[i], {.surface = true, .color = false}));
    for (float& depth : frame.surface_depth) depth *= float(stage.from_model.scale);
    FillMap(frame.surface_depth, alone, map);
  }
  return stage;
}

absl::StatusOr<Fineness> MeasureFineness(const Stage& stage) {
  constexpr size_t kSamples = 20000;
  constexpr float kPixelsPerVoxel = 1.5F, kVoxelPerNoise = 0.75F, kTruncationPerNoise = 5;
  struct Sample {
    float stretch = INFINITY, pixel = 0, photo_pixel = 0, noise = -1;
  };
  std::vector<Sample> samples(kSamples);
  const auto take = [&](size_t i) {
    const DepthMap& map = stage.maps[i % stage.maps.size()];
    const Vec3f where = Random(i).Uniform3();
    const int width = map.camera.width, height = map.camera.height;
    const int x = Min(int(where.x * float(width)), width - 1);
    const int y = Min(int(where.y * float(height)), height - 1);
    const DepthPixel pixel = map.pixels[size_t(y) * width + x];
    const Vec3f point = map.PointAt(x, y);
    if (!pixel.known() || Length(point) > stage.reach) return;
    const float stretch = Lattice::Stretch(point), size = pixel.depth() / map.camera.fx / stretch;
    samples[i] = {stretch, size, size * float(width) / float(map.photo->width),
                  Disagreement(stage, map, point) / stretch};
  };
  ParallelFor(kSamples, take, 256);
  std::erase_if(samples, [](const Sample& sample) { return sample.noise < 0; });
  if (samples.empty()) {
    return absl::FailedPreconditionError(
        "no two photos see the same surface of the model. Check that the model is of this capture, "
        "and trained to its end.");
  }
  // Those in the unit ball, or else the nearest to it.
  std::ranges::stable_sort(samples, {}, &Sample::stretch);
  const float farthest = samples[samples.size() / 10].stretch;
  std::erase_if(samples, [&](const Sample& sample) { return sample.stretch > farthest; });
  const auto median = [&](float Sample::*member) {
    std::vector<float> values(samples.size());
    std::ranges::transform(samples, values.begin(), member);
    return Quantile(std::move(values), 0.5);
  };
  const float noise = median(&Sample::noise);
  return Fineness{Max(kPixelsPerVoxel * median(&Sample::pixel), kVoxelPerNoise * noise),
                  kTruncationPerNoise * noise, median(&Sample::photo_pixel)};
}

}  // namespace splatkiln::meshing
