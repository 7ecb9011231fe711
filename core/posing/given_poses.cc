// The mapper makes its own map, since given poses may be off by more than an adjustment can reach.
// They say which photos share a lens, and supply its frame and the proof that it is of the same
// shape.
#include "core/posing/given_poses.h"

#include <algorithm>
#include <map>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/neighbors.h"
#include "core/math/quantile.h"
#include "core/posing/lens_guess.h"
#include "core/posing/mapping/growth.h"
#include "core/posing/mapping/join_tracks.h"
#include "core/posing/mapping/mapper.h"
#include "core/posing/mapping/sampled.h"
#include "core/posing/take_map.h"

namespace splatkiln::posing {
namespace {

Pose PoseOf(const PosedPhoto& photo) { return {photo.rotation, photo.Center()}; }

// Makes each photo's id its index, with the training photos first. Returns how many those are.
size_t Renumber(bool holds_out, Capture& capture) {
  const auto held_out = std::ranges::stable_partition(
      capture.photos(),
      [&](const PosedPhoto& photo) { return !holds_out || !capture.InputOf(photo).held_out; });
  std::vector<PhotoInput> inputs;
  for (PosedPhoto& photo : capture.photos()) {
    inputs.push_back(std::move(capture.InputOf(photo)));
    inputs.back().held_out &= holds_out;
    photo.id = inputs.size() - 1;
  }
  capture.inputs = std::move(inputs);
  capture.reconstruction.tracks = {};
  return capture.photos().size() - held_out.size();
}

// Features are found in a photo as it is stored, but its lens may be for the photo as it is shown.
void TurnToFitLens(PhotoInput& input, std::vector<Keypoint>& keypoints) {
  if (!input.turned) return;
  std::swap(input.size.width, input.size.height);
  const auto [width, height] = FeatureSize(input.size.width, input.size.height);
  const bool mirrors_x = input.orientation == 6 || input.orientation == 7;
  const bool mirrors_y = input.orientation >= 7;
  for (Keypoint& keypoint : keypoints) {
    Spot& spot = keypoint.spot;
    spot = {mirrors_x ? float(width) - spot.y : spot.y, mirrors_y ? float(height) - spot.x : spot.x,
            spot.noise};
  }
}

// Photos that were given a lens each go by their tags instead, and so come to share one.
LensGuess GuessFromGiven(const Capture& capture, absl::Span<const ExifTags> tags) {
  constexpr int kFewestSharers = 4;
  const LensGuess by_tags = GuessLenses(capture.inputs, tags);
  std::map<Lens, int> users;
  for (const PosedPhoto& photo : capture.photos()) ++users[capture.LensOf(photo)];
  std::map<std::pair<int, std::optional<Lens>>, int> known;
  LensGuess guess;
  for (const PosedPhoto& photo : capture.photos()) {
    const Lens& given = capture.LensOf(photo);
    const int tagged = by_tags.cameras.lens_of[photo.id];
    const bool is_shared = users[given] >= kFewestSharers;
    const auto [entry, is_new] = known.emplace(
        std::pair(tagged, is_shared ? std::optional(given) : std::nullopt), int(known.size()));
    guess.cameras.lens_of.push_back(entry->second);
    if (!is_new) continue;
    Optics& optics = guess.cameras.lenses.emplace_back(by_tags.cameras.lenses[tagged]);
    LensSource& source = guess.sources.emplace_back(by_tags.sources[tagged]);
    if (given.kind == LensKind::kEquirectangular) {
      optics = Optics::Ideal(Projection::kPanorama, optics.width, optics.height, 0);
      source = LensSource::kKnown;
    } else if (is_shared && source == LensSource::kGuess) {
      const Lens sized = given.Resized(optics.width, optics.height);
      optics = Optics::Ideal(NearestOptics(sized).projection, optics.width, optics.height,
                             std::sqrt(sized.fx * sized.fy));
      source = LensSource::kGiven;
    }
  }
  return guess;
}

// Pairs of each photo from `first` on with its neighbours, which come before it.
std::vector<PhotoPair> PairsWithNeighbors(const Neighbors& neighbors, size_t first) {
  std::vector<PhotoPair> pairs;
  for (size_t photo = first; photo < neighbors.size(); ++photo) {
    for (const int other : neighbors[photo]) pairs.push_back({other, int(photo)});
  }
  return pairs;
}

double AngleBetween(const Pose& a, const Pose& b) {
  return Length(RotationVector(a.rotation * b.rotation.Transposed()));
}

// Fits the cameras' axes too, as centres on a line would leave the roll about it open.
Similarity FitCameras(absl::Span<const Pose> from, absl::Span<const Pose> to) {
  const auto marks = [](absl::Span<const Pose> poses) {
    std::vector<Vec3d> points;
    for (const Pose& pose : poses) points.push_back(pose.center);
    const double reach = Length(FindPrincipalAxes(points).spreads);
    for (const Pose& pose : poses) {
      for (const Vec3d axis : {pose.rotation.x, pose.rotation.z})
        points.push_back(pose.center + axis * reach);
    }
    return points;
  };
  return FitSimilarity(marks(from), marks(to));
}

// Moves the map into the frame of the given poses. False if they are not of one shape.
bool Align(absl::Span<const PosedPhoto> given, SparseMap& map) {
  constexpr int kRounds = 3;
  constexpr double kAgreeingShare = 0.7, kLargestTurn = 15 * kDegree, kLargestShift = 0.4;
  std::vector<Pose> from, to;
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    if (!map.posed[photo]) continue;
    from.push_back(map.cameras.poses[photo]);
    to.push_back(PoseOf(given[photo]));
  }
  if (double(from.size()) < Max(3.0, kAgreeingShare * map.cameras.photos())) return false;
  std::vector<Vec3d> centers(to.size());
  std::ranges::transform(to, centers.begin(), &Pose::center);
  const double spread = Length(FindPrincipalAxes(centers).spreads);

  Similarity fit = FitCameras(from, to);
  std::vector<double> misses(from.size());  // Over 1: the two disagree.
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < from.size(); ++i) {
      const Pose moved = fit(from[i]);
      misses[i] = Max(AngleBetween(moved, to[i]) / kLargestTurn,
                      Length(moved.center - to[i].center) / spread / kLargestShift);
    }
    const double limit = 2 * Quantile(misses, kAgreeingShare);
    std::vector<Pose> near_from, near_to;
    for (size_t i = 0; i < from.size(); ++i) {
      if (misses[i] <= limit) near_from.push_back(from[i]), near_to.push_back(to[i]);
    }
    if (near_from.size() < 3) return false;
    fit = FitCameras(near_from, near_to);
  }
  constexpr double kMostPhotos = 0.9;
  if (!(Quantile(misses, kMostPhotos) < 1)) return false;
  for (Pose& pose : map.cameras.poses) pose = fit(pose);
  for (std::optional<Vec3d>& point : map.points) {
    if (point) point = fit(*point);
  }
  return true;
}

// The mean distance from a track's features to its point, once that has moved to suit the cameras.
// project(photo, point) gives a pixel. The map's own cameras must be near enough to lend slopes.
double LeastError(const SparseMap& map, size_t track, const auto& project) {
  constexpr int kSteps = 3;
  constexpr double kGross = 10;
  Vec3d point = *map.points[track];
  double error = 0;
  for (int step = 0; step < kSteps; ++step) {
    NormalEquations<3> equations;
    int count = 0;
    for (uint32_t i = map.tracks.first[track]; i < map.tracks.first[track + 1]; ++i) {
      const auto& [photo, spot, color] = map.tracks.observations[i];
      if (map.fits[i] == 0) continue;
      const std::optional<Vec2d> pixel = project(photo, point);
      const auto rows =
          LineariseError(map.cameras.OpticsOf(photo), map.cameras.poses[photo], point, spot);
      if (!pixel || !rows) return kGross;
      const Vec2d miss = {(pixel->x - spot.x) / spot.noise, (pixel->y - spot.y) / spot.noise};
      for (int axis = 0; axis < 2; ++axis) {
        const Vec3d slope = (*rows)[axis].by_point;
        equations.Add({slope.x, slope.y, slope.z}, axis == 0 ? miss.x : miss.y, 1);
      }
      equations.cost += std::hypot(miss.x, miss.y);
      ++count;
    }
    error = equations.cost / count;
    auto& move = equations.downhill;
    if (!SolveSmallSystem(equations.curvature.data(), absl::MakeSpan(move))) break;
    point += Vec3d{move[0], move[1], move[2]};
  }
  return Min(error, kGross);
}

// The error of reprojection under the map's cameras, as a share of that under the given ones.
double ShareOfErrorLeft(const Reconstruction& given, const SparseMap& map) {
  constexpr size_t kTracks = 4000, kLeastLength = 4;
  std::vector<size_t> tracks;
  for (size_t track = 0; track < map.tracks.size(); ++track) {
    if (map.points[track] && map.tracks[track].size() >= kLeastLength) tracks.push_back(track);
  }
  const auto by_map = [&](int photo, Vec3d point) {
    return map.cameras.OpticsOf(photo).Project(map.cameras.poses[photo].ToCamera(point));
  };
  const auto as_given = [&](int photo, Vec3d point) {
    const PosedPhoto& posed = given.photos[photo];
    const Optics& optics = map.cameras.OpticsOf(photo);
    return given.LensOf(posed).Resized(optics.width, optics.height).Project(posed.ToCamera(point));
  };
  double left = 0, before = 1e-9;
  for (const size_t track : Sampled(tracks, kTracks)) {
    left += LeastError(map, track, by_map);
    before += LeastError(map, track, as_given);
  }
  return left / before;
}

// Gives the map the further photos of `matched` and `guess`, each placed among its points. Nothing
// that it had moves.
void PlaceFurther(const MatchedPhotos& matched, const Cameras& guess, std::vector<Link> links,
                  size_t first_pair, SparseMap& map) {
  constexpr size_t kPoints = 1500;
  constexpr int kFewestInliers = 20;
  constexpr AdjustPlan kPlan = {{1500, 14}, kAllTerms, 0.5, 8, 2e-4};
  const int first = map.cameras.photos(), count = int(guess.lens_of.size());
  if (first == count) return;
  SparseMap all = map;
  all.cameras.lens_of.insert(all.cameras.lens_of.end(), guess.lens_of.begin() + first,
                             guess.lens_of.end());
  all.cameras.poses.resize(count);
  all.posed.resize(count);
  const MatchedPhotos further = {
      matched.keypoints, {matched.pairs.begin() + ptrdiff_t(first_pair), matched.pairs.end()}};
  std::ranges::move(FindLinks(further, all.cameras, Watch()), std::back_inserter(links));
  all.SetTracks(JoinTracks(matched, links));
  all.Triangulate(kRoughThreshold);

  std::vector<std::optional<PlacedPhoto>> places(count);
  ParallelFor(
      count - first,
      [&](size_t i) {
        const int photo = first + int(i);
        places[photo] =
            FindAbsolutePose(all.PointsShownBy(photo, kPoints), all.cameras.OpticsOf(photo),
                             kNoTerms, {2 * kRoughThreshold, 20, 600, Random(photo)});
      },
      /*grain=*/1);
  // Where the others needed a lens each, so do these.
  for (LensPrior& prior : all.priors) prior.slack = {};
  std::vector<bool> placed(count);
  for (int photo = first; photo < count; ++photo) {
    if (!places[photo] || places[photo]->inliers < kFewestInliers) continue;
    placed[photo] = all.posed[photo] = true;
    all.cameras.poses[photo] = places[photo]->pose;
    const auto sibling = std::ranges::find(map.priors, guess.lens_of[photo], &LensPrior::parent);
    if (std::ranges::count(map.priors, guess.lens_of[photo], &LensPrior::parent) * 2 <
        std::ranges::count(guess.lens_of, guess.lens_of[photo])) {
      continue;
    }
    all.GiveOwnLens(photo, all.cameras.OpticsOf(photo));
    all.priors.back() = *sibling;
  }
  for (const double threshold : {2 * kRoughThreshold, kRoughThreshold}) {
    all.Triangulate(threshold, placed);
    all.Adjust(kPlan, placed);
  }
  map.cameras = std::move(all.cameras);
  map.posed = std::move(all.posed);
}

// A photo without a pose in the map keeps its lens, and its place beside a neighbour that has one.
void AddFollowers(const Reconstruction& given, const Neighbors& neighbors, const SparseMap& map,
                  Reconstruction& adjusted) {
  for (PosedPhoto photo : given.photos) {
    if (map.posed[photo.id]) continue;
    const std::vector<int>& near = neighbors[photo.id];
    const auto leader = std::ranges::find_if(near, [&](int other) { return map.posed[other]; });
    if (leader != near.end()) {
      const Pose before = PoseOf(given.photos[*leader]), after = map.cameras.poses[*leader];
      const Mat3d turn = after.rotation.Transposed() * before.rotation;
      const Pose moved = Similarity{1, turn, after.center - turn * before.center}(PoseOf(photo));
      photo.rotation = moved.rotation;
      photo.translation = moved.ToCamera({});
    }
    adjusted.lenses.push_back(given.LensOf(photo));
    photo.lens = adjusted.lenses.size() - 1;
    adjusted.photos.push_back(std::move(photo));
  }
}

// More points than the features give are a scanner's or dense stereo's, and make better seeds.
void KeepDensePoints(const std::vector<SeedPoint>& given, Reconstruction& adjusted) {
  if (given.size() <= adjusted.points.size()) return;
  adjusted.points.insert(adjusted.points.end(), given.begin(), given.end());
  for (size_t i = 0; i < given.size(); ++i) adjusted.tracks.EndTrack();
}

}  // namespace

absl::StatusOr<std::optional<AdjustedCapture>> AdjustGivenPoses(const CaptureFiles& files,
                                                                Capture given, bool holds_out,
                                                                const PosingOptions& options,
                                                                Watch& watch) {
  constexpr size_t kNeighbors = 16;
  AdjustedCapture result = {std::move(given)};
  Capture& capture = result.capture;
  const size_t training = Renumber(holds_out, capture);
  std::vector<Stance> stances;
  for (const PosedPhoto& photo : capture.photos())
    stances.push_back({photo.Center(), photo.rotation.z});
  const Neighbors neighbors = FindNeighbors(stances, kNeighbors, training);
  std::vector<std::optional<Vec3d>> places(training);
  for (size_t i = 0; i < training; ++i) places[i] = stances[i].center;

  std::vector<ExifTags> tags;
  for (PhotoInput& input : capture.inputs) {
    tags.push_back(input.tags);
    if (input.turned) std::swap(input.size.width, input.size.height);  // Until TurnToFitLens.
  }
  ASSIGN_OR_RETURN(const bool keep_photos, ReserveForPosing(files, capture, options));
  FeatureDevice* device = nullptr;
  const auto open_device = [&]() -> absl::StatusOr<FeatureDevice*> {
    ASSIGN_OR_RETURN(device, options.open_device());
    return device;
  };
  ASSIGN_OR_RETURN(std::vector<Features> features,
                   FindPhotoFeatures(files, open_device, keep_photos, watch, capture.inputs));
  ASSIGN_OR_RETURN(
      const std::vector<MatchedPair> held_out_pairs,
      MatchPairs(*device, features, PairsWithNeighbors(neighbors, training), kMaxFeatures, watch));
  std::vector<std::vector<Keypoint>> held_out_keypoints;
  for (size_t i = training; i < features.size(); ++i)
    held_out_keypoints.push_back(std::move(features[i].keypoints));
  features.resize(training);
  ASSIGN_OR_RETURN(MatchedPhotos matched, MatchPhotos(*device, std::move(features), places, watch));
  if (options.close_device) options.close_device();
  for (size_t i = 0; i < capture.inputs.size(); ++i)
    TurnToFitLens(capture.inputs[i],
                  i < training ? matched.keypoints[i] : held_out_keypoints[i - training]);

  const LensGuess guess = GuessFromGiven(capture, tags);
  Cameras training_guess = guess.cameras;
  training_guess.lens_of.resize(training);
  ASSIGN_OR_RETURN(MappedPhotos mapped, MapPhotos(matched, training_guess, guess.sources, watch));
  RETURN_IF_ERROR(watch.Begin(Stage::kLevelling));
  SparseMap& map = mapped.map;
  if (!Align(capture.photos(), map)) return std::nullopt;
  result.error_left = ShareOfErrorLeft(capture.reconstruction, map);

  const size_t training_pairs = matched.pairs.size();
  std::ranges::move(held_out_keypoints, std::back_inserter(matched.keypoints));
  matched.pairs.insert(matched.pairs.end(), held_out_pairs.begin(), held_out_pairs.end());
  PlaceFurther(matched, guess.cameras, std::move(mapped.under_poses), training_pairs, map);

  Reconstruction& adjusted = capture.reconstruction;
  const Reconstruction before = {adjusted.lenses, adjusted.photos,
                                 std::exchange(adjusted.points, {})};
  RETURN_IF_ERROR(files.Blame(capture.source, TakePoses(map, capture)));
  TakePoints(map, capture);
  std::vector<double> turns;
  turns.reserve(adjusted.photos.size());
  for (const PosedPhoto& photo : adjusted.photos)
    turns.push_back(AngleBetween(PoseOf(photo), PoseOf(before.photos[photo.id])));
  result.adjusted = int(turns.size());
  result.typical_turn = Quantile(std::move(turns), 0.5);
  AddFollowers(before, neighbors, map, adjusted);
  KeepDensePoints(before.points, adjusted);
  if (!result.IsBetter()) adjusted = {before.lenses, before.photos, std::move(adjusted.points)};
  watch.End();
  return result;
}

}  // namespace splatkiln::posing
