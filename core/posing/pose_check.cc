#include "core/posing/pose_check.h"

#include <set>

#include "common/cancellable.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/neighbors.h"
#include "core/capture/small_views.h"
#include "core/math/quantile.h"
#include "core/posing/mapping/links.h"

namespace splatkiln::posing {
namespace {

constexpr size_t kPairs = 8;
constexpr size_t kFeatures = 3000;
constexpr double kPixels = 500e3;

// Evenly spread views, each followed by a neighbour. The very nearest has too little parallax to
// show a camera that is out of place.
std::vector<const View*> ChooseViews(const std::vector<View>& views) {
  constexpr size_t kRank = 4;
  const Neighbors neighbors = FindNeighbors(views, Clamp<size_t>(views.size() / 16, 1, kRank));
  const size_t pairs = Min(kPairs, views.size());
  std::vector<const View*> chosen;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const size_t view = (2 * pair + 1) * views.size() / (2 * pairs);
    if (neighbors[view].empty()) continue;
    const int other = neighbors[view].back();
    if (views[other].photo_id != views[view].photo_id)
      chosen.insert(chosen.end(), {&views[view], &views[other]});
  }
  return chosen;
}

absl::StatusOr<Scene> LoadAtUsualSize(const std::vector<const View*>& views,
                                      const std::filesystem::path& path, LoadOptions options) {
  std::set<PhotoId> photos;
  for (const View* view : views) photos.insert(view->photo_id);
  options.wanted = [&](const PosedPhoto& photo) { return photos.contains(photo.id); };
  options.resolution = 0;
  options.eval = false;
  options.on_progress = {};
  options.reserve_memory = {};  // The scene's own reservation must stand.
  return LoadScene(path, options);
}

Optics OpticsOf(const Camera& camera) {
  return {Projection::kPerspective,
          camera.width,
          camera.height,
          {camera.fx, camera.fy / camera.fx - 1, camera.cx, camera.cy}};
}

double MedianMiss(const MatchedPhotos& matched, const Cameras& cameras, const Link& link,
                  const RelativePose& pose) {
  constexpr double kGross = 5;
  const EpipolarError error(pose);
  const auto ray = [&](int photo, int feature) {
    const Spot& spot = matched.keypoints[photo][feature].spot;
    return cameras.OpticsOf(photo).RayThrough(spot.pixel(), spot.noise);
  };
  std::vector<double> misses;
  misses.reserve(link.matches.size());
  for (const Match match : link.matches) {
    misses.push_back(std::sqrt(
        error.Squared(ray(link.photos.first, match.first), ray(link.photos.second, match.second))));
  }
  return Min(Quantile(std::move(misses), 0.5), kGross);
}

}  // namespace

bool PoseMiss::IsWorthAdjusting() const {
  constexpr double kLeastExcess = 0.1, kLeastRatio = 1.3;
  return Square(given) > Square(least) + Square(kLeastExcess) && given > kLeastRatio * least;
}

bool IsCheapToPose(const Scene& scene) {
  constexpr double kMostPixels = 50e6, kMostOfAPhoto = 2e6;
  double pixels = 0;
  // Posing reads the files, however small the views are made for training.
  for (const PhotoFile& file : scene.files)
    pixels += std::min(kMostOfAPhoto, double(file.width) * file.height);
  return pixels <= kMostPixels;
}

absl::StatusOr<std::vector<View>> ViewsToCheck(const Scene& scene,
                                               const std::filesystem::path& path,
                                               const LoadOptions& options) {
  std::vector<const View*> chosen = ChooseViews(scene.train);
  const auto is_small = [](const View* view) {
    return double(view->camera.width) * view->camera.height < kPixels;
  };
  Scene larger;
  if (options.resolution > 1 && std::ranges::any_of(chosen, is_small)) {
    ASSIGN_OR_RETURN(larger, LoadAtUsualSize(chosen, path, options));
    for (const View*& view : chosen) {
      const auto same = std::ranges::find(larger.train, view->name, &View::name);
      if (same != larger.train.end()) view = &*same;
    }
  }
  std::vector<View> views(chosen.size());
  ParallelFor(
      views.size(), [&](size_t i) { views[i] = ReduceView(*chosen[i], kPixels); }, 1);
  return views;
}

absl::StatusOr<std::optional<PoseMiss>> MeasurePoseMiss(FeatureDevice& device,
                                                        const std::vector<View>& to_check,
                                                        Watch& watch) {
  constexpr size_t kFewestMatches = 40;
  constexpr int kFewestPairs = 3;
  const size_t photos = to_check.size();
  std::vector<Features> features(photos);
  Cameras cameras = {std::vector<Optics>(photos), std::vector<int>(photos),
                     std::vector<Pose>(photos)};
  RETURN_IF_ERROR(ForEachInParallel(photos, watch.stopped(), [&](size_t i) -> absl::Status {
    const View& view = to_check[i];
    cameras.lenses[i] = OpticsOf(view.camera);
    cameras.lens_of[i] = int(i);
    cameras.poses[i] = {view.camera.rotation, view.camera.Center()};
    ASSIGN_OR_RETURN(features[i], FindFeatures(device, view.photo));
    return absl::OkStatus();
  }));
  std::vector<PhotoPair> pairs;
  for (int first = 0; first < cameras.photos(); first += 2) pairs.push_back({first, first + 1});
  MatchedPhotos matched;
  ASSIGN_OR_RETURN(matched.pairs, MatchPairs(device, features, pairs, kFeatures, watch));
  for (Features& photo : features) matched.keypoints.push_back(std::move(photo.keypoints));

  PoseMiss sums;
  int count = 0;
  for (const Link& link : FindLinks(matched, cameras, watch)) {
    if (link.matches.size() < kFewestMatches) continue;
    const double given =
        MedianMiss(matched, cameras, link,
                   Between(cameras.poses[link.photos.first], cameras.poses[link.photos.second]));
    const double least = MedianMiss(matched, cameras, link, link.pose);
    sums.given += given;
    sums.least += least;
    ++count;
  }
  if (count < kFewestPairs) return std::nullopt;
  return PoseMiss{sums.given / count, sums.least / count};
}

}  // namespace splatkiln::posing
