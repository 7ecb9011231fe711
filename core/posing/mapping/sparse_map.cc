#include "core/posing/mapping/sparse_map.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "common/parallel.h"
#include "core/math/random.h"
#include "core/posing/adjust/positions.h"
#include "core/posing/geometry/triangulation.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {
namespace {

constexpr double kLeastParallax = 1 * kDegree;
constexpr int kCellsAcross = 4, kCells = kCellsAcross * kCellsAcross;

struct Candidates {
  std::vector<uint32_t> tracks;
  std::vector<uint32_t> first = {0};  // Of each one's members, and the end of the last's.
  std::vector<uint32_t> members;      // Observations.
};

// Those of `listed` that have two usable observations. Of a long track, each time other members,
// evenly spaced.
Candidates LongestFirst(const Tracks& tracks, absl::Span<const uint32_t> listed,
                        absl::Span<const uint8_t> usable, size_t most_members) {
  std::vector<uint32_t> lengths(listed.size());
  ParallelFor(listed.size(), [&](size_t i) {
    lengths[i] = std::count(usable.begin() + tracks.first[listed[i]],
                            usable.begin() + tracks.first[listed[i] + 1], 1);
  });
  std::vector<std::vector<uint32_t>> by_length(2 * most_members + 1);
  for (size_t i = 0; i < listed.size(); ++i)
    by_length[Min<size_t>(lengths[i], by_length.size() - 1)].push_back(listed[i]);
  Candidates found;
  for (size_t length = by_length.size() - 1; length >= 2; --length) {
    for (const uint32_t track : by_length[length]) {
      found.tracks.push_back(track);
      found.first.push_back(found.first.back() + Min(length, most_members));
    }
  }
  found.members.resize(found.first.back());
  const auto choose_members = [&](size_t i) {
    const uint32_t track = found.tracks[i];
    absl::InlinedVector<uint32_t, 32> all;
    for (uint32_t member = tracks.first[track]; member < tracks.first[track + 1]; ++member) {
      if (usable[member] != 0) all.push_back(member);
    }
    const size_t count = found.first[i + 1] - found.first[i], offset = Mix(track) % all.size();
    for (size_t k = 0; k < count; ++k)
      found.members[found.first[i] + k] = all[(k * all.size() + offset) / count];
  };
  ParallelFor(found.tracks.size(), choose_members, /*grain=*/512);
  return found;
}

}  // namespace

SparseMap::SparseMap(Cameras start, std::vector<LensPrior> lens_priors,
                     std::function<bool()> stopped)
    : cameras(std::move(start)),
      priors(std::move(lens_priors)),
      posed(cameras.photos()),
      stopped_(std::move(stopped)) {}

int SparseMap::PosedCount() const { return int(std::ranges::count(posed, true)); }

std::vector<SeenPoint> SparseMap::PointsShownBy(int photo, size_t count) const {
  std::vector<SeenPoint> seen;
  for (const auto [track, observation] : entries[photo]) {
    if (points[track]) seen.push_back({*points[track], tracks.observations[observation].spot});
  }
  return Sampled(seen, count);
}

void SparseMap::GiveOwnLens(int photo, Optics optics) {
  const int parent = priors[cameras.lens_of[photo]].parent.value_or(cameras.lens_of[photo]);
  LensPrior& prior = priors.emplace_back(LensPrior{.parent = parent});
  prior.slack[kFocal] = 0.3 * optics.terms[kFocal];
  prior.slack[kCenterX] = prior.slack[kCenterY] = 0.02 * optics.long_side();
  prior.slack[kStretch] = 1e-4;
  for (const int term : {kRadial1, kRadial2})
    prior.slack[term] = Min(kOwnBulgeSlack, priors[parent].slack[term]);
  cameras.lens_of[photo] = int(cameras.lenses.size());
  cameras.lenses.push_back(optics);
}

void SparseMap::SetTracks(Tracks new_tracks) {
  tracks = std::move(new_tracks);
  entries = EntriesByPhoto(tracks, cameras.photos());
  points.assign(tracks.size(), std::nullopt);
  fits.assign(tracks.observations.size(), 0);
}

void SparseMap::TriangulateTrack(size_t track, double threshold) {
  absl::InlinedVector<Sightline, 32> lines;
  for (const Observation& seen : tracks[track]) {
    if (!posed[seen.photo]) continue;
    lines.emplace_back(cameras.OpticsOf(seen.photo), cameras.poses[seen.photo], seen.spot);
  }
  points[track] = posing::Triangulate(absl::MakeSpan(lines), threshold, kLeastParallax);
  const Sightline* line = lines.data();
  for (uint32_t i = tracks.first[track]; i < tracks.first[track + 1]; ++i) {
    fits[i] = posed[tracks.observations[i].photo] && (line++)->fits && points[track];
  }
}

void SparseMap::Triangulate(double threshold) {
  ParallelFor(
      tracks.size(), [&](size_t track) { TriangulateTrack(track, threshold); }, /*grain=*/128);
}

std::vector<uint32_t> SparseMap::TracksOf(const std::vector<bool>& photos) const {
  std::string listed(tracks.size(), 0);
  for (size_t photo = 0; photo < photos.size(); ++photo) {
    if (!photos[photo]) continue;
    for (const TrackEntry entry : entries[photo]) listed[entry.track] = 1;
  }
  std::vector<uint32_t> shown;
  for (size_t track = 0; (track = listed.find(1, track)) != std::string::npos; ++track)
    shown.push_back(uint32_t(track));
  return shown;
}

void SparseMap::Triangulate(double threshold, const std::vector<bool>& photos) {
  const std::vector<uint32_t> shown = TracksOf(photos);
  ParallelFor(
      shown.size(), [&](size_t i) { TriangulateTrack(shown[i], threshold); }, /*grain=*/128);
}

// Takes a track if it has a feature in a part of a `wanted` photo that still has too few.
SparseMap::Sample SparseMap::Thinned(Thinning thinning, absl::Span<const uint8_t> usable,
                                     const std::vector<bool>& wanted) const {
  const Candidates candidates = LongestFirst(tracks, TracksOf(wanted), usable, thinning.max_length);
  std::vector<uint32_t> cells(candidates.members.size());
  ParallelFor(cells.size(), [&](size_t i) {
    const Observation& seen = tracks.observations[candidates.members[i]];
    cells[i] = seen.photo * kCells + CellOf(cameras.OpticsOf(seen.photo), seen.spot, kCellsAcross);
  });
  std::vector<int> room(size_t(cameras.photos()) * kCells);
  for (size_t cell = 0; cell < room.size(); ++cell)
    room[cell] = wanted[cell / kCells] ? CeilDiv(thinning.per_photo, kCells) : 0;

  Sample sample;
  for (size_t i = 0; i < candidates.tracks.size(); ++i) {
    const uint32_t first = candidates.first[i], end = candidates.first[i + 1];
    const auto has_room = [&](uint32_t cell) { return room[cell] > 0; };
    if (std::none_of(cells.begin() + first, cells.begin() + end, has_room)) continue;
    for (uint32_t member = first; member < end; ++member) {
      --room[cells[member]];
      sample.tracks.observations.push_back(tracks.observations[candidates.members[member]]);
    }
    sample.tracks.EndTrack();
    sample.points.push_back(points[candidates.tracks[i]].value_or(Vec3d{}));
  }
  return sample;
}

void SparseMap::FindCenters(Thinning thinning) {
  std::vector<uint8_t> usable(tracks.observations.size());
  for (size_t i = 0; i < usable.size(); ++i) usable[i] = posed[tracks.observations[i].photo];
  FindPositions(Thinned(thinning, usable, posed).tracks, stopped_, cameras);
}

std::vector<LensPrior> SparseMap::Priors(TermSet free, const Tracks& sample) const {
  // Errors of the model, such as a rolling shutter's, do not average out as noise does. So a prior
  // weighs as much against any number of features as against these.
  constexpr double kIndependentFeatures = 3000;
  if (free.none()) return {};
  std::vector<double> features(cameras.lenses.size());
  for (const Observation& seen : sample.observations) ++features[cameras.lens_of[seen.photo]];
  std::vector<LensPrior> weighed = priors;
  for (size_t lens = 0; lens < weighed.size(); ++lens) {
    const double share = 1 / std::sqrt(Max(1.0, features[lens] / kIndependentFeatures));
    for (int term = 0; term < kOpticsTerms; ++term)
      weighed[lens].slack[term] *= free[term] ? share : 0;
  }
  return weighed;
}

std::vector<Vec3d> SparseMap::Solve(const AdjustPlan& plan, AdjustOptions options) {
  for (int photo = 0; photo < cameras.photos(); ++photo) {
    if (IsHeld(photo)) options.moving[photo] = false;
  }
  Sample sample = Thinned(plan.thinning, fits, options.moving);
  options.priors = Priors(plan.free, sample.tracks);
  options.loss = {plan.loss_scale};
  options.descent = {plan.max_steps, plan.settled, stopped_};
  Bundle bundle = {cameras, std::move(sample.points),
                   std::vector<Vec3d>(options.expected_turns.size())};
  AdjustBundle(sample.tracks, options, bundle);
  cameras = std::move(bundle.cameras);
  return std::move(bundle.readout_turns);
}

void SparseMap::Adjust(const AdjustPlan& plan, const std::vector<bool>& moving) {
  Solve(plan, {moving});
}

void SparseMap::Adjust(const AdjustPlan& plan, std::vector<Anchor> anchors) {
  Solve(plan, {.moving = posed, .anchors = std::move(anchors)});
}

void SparseMap::AdjustReadouts(const AdjustPlan& plan) {
  AdjustOptions options = {posed};
  for (const Vec3d& turn : readout_turns) options.expected_turns.push_back(-turn);
  const std::vector<Vec3d> changes = Solve(plan, std::move(options));
  for (size_t photo = 0; photo < changes.size(); ++photo) readout_turns[photo] += changes[photo];
}

}  // namespace splatkiln::posing
