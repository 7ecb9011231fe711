#include "core/remedies/stereo_points.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <opencv2/imgproc.hpp>
#include <optional>

#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/capture/neighbors.h"
#include "core/capture/small_views.h"
#include "core/math/pose_change.h"
#include "core/remedies/depth_seeds.h"
#include "core/train/seed_model.h"

namespace splatkiln {
namespace {

constexpr int kPatchRadius = 2;
constexpr int kPatchArea = Square(2 * kPatchRadius + 1);
constexpr size_t kWitnesses = 5;
// A depth is scored by this many of the witnesses, as the others may have something in the way.
constexpr size_t kHeeded = 3;

// Of mean zero and length one, so that exposure does not matter.
using Patch = cv::Vec<float, kPatchArea>;

// A pixel's place in homogeneous coordinates, and how that changes from pixel to pixel.
struct PatchPlace {
  Vec3f middle, right, down;
};

// Nothing if it leaves the picture, or is too flat to match.
std::optional<Patch> ReadPatch(const cv::Mat1f& grey, const PatchPlace& place) {
  constexpr float kLeastContrast = 0.7F;  // The standard deviation, in levels.
  if (!(place.middle.z > 0)) return std::nullopt;
  const float scale = 1 / place.middle.z;
  const Vec3f middle = place.middle * scale;
  const Vec3f right = (place.right - middle * place.right.z) * scale;
  const Vec3f down = (place.down - middle * place.down.z) * scale;
  const auto inside = [](float at, float a, float b, int size) {
    const float reach = kPatchRadius * (std::abs(a) + std::abs(b)) + 1;
    return at > reach && at < float(size) - reach;
  };
  if (!inside(middle.x, right.x, down.x, grey.cols) ||
      !inside(middle.y, right.y, down.y, grey.rows))
    return std::nullopt;

  Patch patch;
  float sum = 0;
  for (int j = -kPatchRadius, i = 0; j <= kPatchRadius; ++j) {
    for (int k = -kPatchRadius; k <= kPatchRadius; ++k, ++i) {
      const Vec3f at = middle + right * float(k) + down * float(j) - Vec3f{0.5F, 0.5F, 0};
      const int x = int(at.x), y = int(at.y);
      const auto along = [&](const float* row) {
        return row[x] + (row[x + 1] - row[x]) * (at.x - float(x));
      };
      const float upper = along(grey[y]);
      sum += patch[i] = upper + (along(grey[y + 1]) - upper) * (at.y - float(y));
    }
  }
  patch -= Patch::all(sum / kPatchArea);
  const float energy = patch.dot(patch);
  if (energy < kPatchArea * Square(kLeastContrast)) return std::nullopt;
  return patch * (1 / std::sqrt(energy));
}

// Searches the rays of one photo for the depth at which its neighbours show the same.
class RaySearch {
 public:
  RaySearch(const Scene& scene, const std::vector<cv::Mat1f>& greys, size_t view,
            absl::Span<const int> neighbors)
      : camera_(scene.train[view].camera), grey_(greys[view]) {
    double baseline = 0;
    for (const int other : neighbors)
      baseline = std::max(baseline, Length(scene.train[other].camera.Center() - camera_.Center()));
    unit_ = baseline * camera_.fx;
    for (const int other : neighbors) {
      const Camera& camera = scene.train[other].camera;
      const Mat3d to_pixels = {{camera.fx, 0, camera.cx}, {0, camera.fy, camera.cy}, {0, 0, 1}};
      witnesses_.push_back(
          {&greys[other], to_pixels * camera.rotation * camera_.rotation.Transposed(),
           (to_pixels * camera.ToCamera(camera_.Center()) * (1 / unit_)).As<float>()});
    }
  }

  // Zero if none fits.
  double DepthAt(Vec2<double> pixel) const {
    constexpr int kMostParallax = 200;
    // Lenient, since training prunes a wrong point more easily than it fills a gap.
    constexpr float kGoodMatch = 0.5F;
    const std::optional<Patch> own =
        ReadPatch(grey_, {{float(pixel.x), float(pixel.y), 1}, {1, 0, 0}, {0, 1, 0}});
    if (!own || unit_ == 0) return 0;
    std::array<PatchPlace, kWitnesses> places{};
    for (size_t i = 0; i < witnesses_.size(); ++i) {
      const Mat3d& turn = witnesses_[i].to_pixels;
      places[i] = {(turn * Unproject(camera_, pixel, 1.0)).As<float>(),
                   (turn * Vec3d{1 / camera_.fx, 0, 0}).As<float>(),
                   (turn * Vec3d{0, 1 / camera_.fy, 0}).As<float>()};
    }
    float best_match = kGoodMatch;
    double depth = 0;
    for (int parallax = 1; parallax <= kMostParallax; ++parallax) {
      for (size_t i = 0; i < witnesses_.size(); ++i) places[i].middle += witnesses_[i].shift;
      const float match = Match(*own, places, best_match);
      if (match <= best_match) continue;
      best_match = match;
      depth = unit_ / parallax;
    }
    return depth;
  }

 private:
  struct Witness {
    const cv::Mat1f* grey;
    Mat3d to_pixels;  // From the searching camera's axes, for what is infinitely far.
    Vec3f shift;      // For each step nearer.
  };

  // The correlation that kHeeded witnesses reach, or zero as soon as that cannot pass `to_beat`.
  float Match(const Patch& own, absl::Span<const PatchPlace> places, float to_beat) const {
    std::array<float, kWitnesses> matches{};
    size_t failed = 0;
    for (size_t i = 0; i < witnesses_.size(); ++i) {
      if (const auto patch = ReadPatch(*witnesses_[i].grey, places[i]))
        matches[i] = own.dot(*patch);
      if (matches[i] <= to_beat && ++failed + kHeeded > witnesses_.size()) return 0;
    }
    std::ranges::sort(matches, std::greater());
    return matches[kHeeded - 1];
  }

  const Camera& camera_;
  const cv::Mat1f& grey_;
  double unit_;  // The depth at which the farthest witness sees one pixel of parallax.
  std::vector<Witness> witnesses_;
};

cv::Mat1f Grey(const Photo& photo) {
  cv::Mat1b grey;
  cv::cvtColor(cv::Mat(photo.rgb).reshape(3, photo.height), grey, cv::COLOR_RGB2GRAY);
  return grey;
}

}  // namespace

absl::Status MatchStereoPoints(size_t most, Scene& scene, const std::function<bool()>& cancelled) {
  if (!scene.KnownPoints().empty()) return absl::OkStatus();
  // More photos would stand too close together to show depth.
  constexpr size_t kMostPhotos = 300;
  constexpr size_t kMostRays = 100000;
  constexpr double kPixels = 64e3;
  const Scene small = Reduce(scene, kPixels, size_t(kMostPhotos * scene.views_per_photo));
  const size_t views = small.train.size();
  std::vector<cv::Mat1f> greys(views);
  std::ranges::transform(small.train, greys.begin(), Grey, &View::photo);
  const Neighbors neighbors = FindNeighbors(small.train, kWitnesses);
  const size_t rays = std::min(kMostRays, most);
  std::vector<std::vector<SeedPoint>> found(views);
  const auto search_view = [&](size_t i) {
    const RaySearch search(small, greys, i, neighbors[i]);
    found[i] = LiftPoints(small.train[i].camera, small.train[i].photo, CeilDiv(rays, views),
                          Random(i), [&](Vec2<double> pixel) { return search.DepthAt(pixel); });
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachInParallel(views, cancelled, search_view));
  for (const std::vector<SeedPoint>& points : found)
    scene.stereo_points.insert(scene.stereo_points.end(), points.begin(), points.end());
  // The photos hardly overlap, or show no texture.
  if (scene.stereo_points.size() < rays / 10) scene.stereo_points.clear();
  return absl::OkStatus();
}

absl::Status FindStereoPoints(const Recipe& recipe, Scene& scene,
                              const std::function<bool()>& cancelled) {
  // Within known bounds, random points do as well.
  if (scene.subject_bounds || recipe.start.random_start || !recipe.start.stereo_seeds)
    return absl::OkStatus();
  return MatchStereoPoints(MostSeeds(recipe), scene, cancelled);
}

}  // namespace splatkiln
