#include "core/posing/mapping/folds.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/parallel.h"
#include "core/math/quantile.h"
#include "core/posing/mapping/islands.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {
namespace {

constexpr int kCellsAcross = 6, kCells = kCellsAcross * kCellsAcross;
constexpr size_t kPointsInCell = 16;
constexpr double kSuspectGap = 0.12;

// A point that a photo shows.
struct Witness {
  Vec3d point;
  Vec3d direction;
  double distance;
  double least_cosine;  // Of the angle from `direction` at which it has been recognised.
  uint32_t track;
};
using Witnesses = std::array<std::vector<Witness>, kCells>;

Witnesses WitnessesOf(const SparseMap& map, int photo) {
  const double widest_cosine = std::cos(20 * kDegree);
  std::array<std::vector<uint32_t>, kCells> tracks;
  for (const auto [track, observation] : map.entries[photo]) {
    if (map.fits[observation] == 0) continue;
    tracks[CellOf(map.cameras.OpticsOf(photo), map.tracks.observations[observation].spot,
                  kCellsAcross)]
        .push_back(track);
  }
  Witnesses cells;
  for (int cell = 0; cell < kCells; ++cell) {
    for (const uint32_t track : Sampled(tracks[cell], kPointsInCell)) {
      const Vec3d point = *map.points[track], offset = point - map.cameras.poses[photo].center;
      Witness witness = {point, Normalized(offset), Length(offset), 1, track};
      for (const Observation& other : map.tracks[track]) {
        if (!map.posed[other.photo]) continue;
        const double cosine =
            Dot(witness.direction, Normalized(point - map.cameras.poses[other.photo].center));
        witness.least_cosine = Clamp(cosine, widest_cosine, witness.least_cosine);
      }
      cells[cell].push_back(witness);
    }
  }
  return cells;
}

// Whether `photo` has the point in its frame, at much the same distance, and from an angle at
// which it is known to be recognisable.
bool ShouldShow(const SparseMap& map, int photo, const Witness& witness) {
  constexpr double kLargestRatio = 1.3, kMargin = 0.04;
  const Pose& pose = map.cameras.poses[photo];
  const Vec3d offset = witness.point - pose.center;
  const double distance = Length(offset);
  if (Dot(offset, witness.direction) < witness.least_cosine * distance ||
      Max(distance, witness.distance) > kLargestRatio * Min(distance, witness.distance)) {
    return false;
  }
  const Optics& optics = map.cameras.OpticsOf(photo);
  const std::optional<Vec2d> pixel = optics.Project(pose.rotation * offset);
  return pixel && Max(std::abs(pixel->x / optics.width - 0.5),
                      std::abs(pixel->y / optics.height - 0.5)) < 0.5 - kMargin;
}

// Of one cell: the points that the other photo should show, and those that it does.
struct Tally {
  int expected = 0, shared = 0;
};

// Returns the tracks of the cells that share none.
std::vector<uint32_t> TallyCells(const SparseMap& map, const Witnesses& cells, int other,
                                 std::vector<Tally>& tallies) {
  constexpr int kLeastPoints = 5;
  std::vector<uint32_t> missed;
  for (const std::vector<Witness>& cell : cells) {
    const size_t before = missed.size();
    Tally tally;
    for (const Witness& witness : cell) {
      if (!ShouldShow(map, other, witness)) continue;
      ++tally.expected;
      tally.shared += map.tracks.Has(witness.track, other);
      missed.push_back(witness.track);
    }
    if (tally.expected >= kLeastPoints) tallies.push_back(tally);
    if (tally.expected < kLeastPoints || tally.shared > 0) missed.resize(before);
  }
  return missed;
}

// The largest share of both sets of tracks that any one photo shows.
double ShareInOnePhoto(const SparseMap& map, const std::array<std::vector<uint32_t>, 2>& sets) {
  std::map<int, std::array<double, 2>> shares;
  for (const int set : {0, 1}) {
    for (const uint32_t track : sets[set]) {
      for (const Observation& seen : map.tracks[track])
        shares[seen.photo][set] += 1 / double(sets[set].size());
    }
  }
  double largest = 0;
  for (const auto& [photo, share] : shares) largest = Max(largest, Min(share[0], share[1]));
  return largest;
}

// The share of cells without a shared point, beyond what chance explains. Nothing unless the photos
// have much in common elsewhere.
std::optional<double> GapOf(const std::vector<Tally>& tallies) {
  constexpr size_t kLeastCells = 24;
  constexpr double kLeastRate = 0.5;
  double expected = 0, shared = 0;
  for (const Tally& tally : tallies) {
    if (tally.shared > 0) expected += tally.expected, shared += tally.shared;
  }
  if (tallies.size() < kLeastCells || shared <= kLeastRate * expected) return std::nullopt;
  double barren = 0;
  for (const Tally& tally : tallies)
    barren += (tally.shared == 0) - std::pow(1 - shared / expected, tally.expected);
  return barren / double(tallies.size());
}

bool IsFaint(const std::vector<Tally>& tallies) {
  constexpr int kLeastExpected = 100;
  constexpr double kFaintRate = 0.1;
  int expected = 0, shared = 0;
  for (const Tally& tally : tallies) expected += tally.expected, shared += tally.shared;
  return expected >= kLeastExpected && shared < kFaintRate * expected;
}

struct Judgement {
  std::optional<double> gap;
  bool clashes = false, is_faint = false;
};

// Where each photo misses the other's points by occlusion or blur, a third one has both lots.
Judgement Judge(const SparseMap& map, absl::Span<const Witnesses> witnesses, PhotoPair photos) {
  constexpr size_t kLeastMissed = 20;
  constexpr double kStrayShare = 0.05;
  std::vector<Tally> tallies;
  const std::array missed = {TallyCells(map, witnesses[photos.first], photos.second, tallies),
                             TallyCells(map, witnesses[photos.second], photos.first, tallies)};
  const std::optional<double> gap = GapOf(tallies);
  const bool is_faint = IsFaint(tallies);
  if (!(gap > kSuspectGap || is_faint) || Min(missed[0].size(), missed[1].size()) < kLeastMissed ||
      ShareInOnePhoto(map, missed) > kStrayShare) {
    return {gap};
  }
  return {gap, !is_faint, is_faint};
}

// All links between the parts that `faint` ones join, and that nothing far sturdier does.
std::vector<size_t> JoinsBy(const std::vector<size_t>& faint, absl::Span<const Link> under_poses,
                            const std::vector<bool>& posed) {
  constexpr int kLeastPart = 2;
  std::vector<size_t> sizes, joins;
  for (const size_t i : faint) sizes.push_back(under_poses[i].matches.size());
  if (sizes.empty()) return joins;
  const size_t sturdy = 3 * Quantile(sizes, 0.75);
  Islands islands(int(posed.size()));
  for (const Link& link : under_poses) {
    if (link.matches.size() > sturdy && BothPosed(link.photos, posed)) islands.Join(link.photos);
  }
  std::set<std::pair<int, int>> joined;
  for (const size_t i : faint) {
    const auto [one, other] = islands.Of(under_poses[i].photos);
    if (one != other && Min(islands.SizeOf(one), islands.SizeOf(other)) >= kLeastPart)
      joined.emplace(one, other);
  }
  for (size_t i = 0; i < under_poses.size(); ++i) {
    if (!under_poses[i].matches.empty() && joined.contains(islands.Of(under_poses[i].photos)))
      joins.push_back(i);
  }
  return joins;
}

}  // namespace

Suspects FindSuspects(const SparseMap& map, absl::Span<const Link> under_poses) {
  constexpr double kPlainGap = 0.16, kUsualShare = 0.2;
  constexpr size_t kStrayClashes = 3, kManyClashes = 10;
  std::vector<Witnesses> witnesses(map.posed.size());
  ParallelFor(
      witnesses.size(), [&](size_t photo) { witnesses[photo] = WitnessesOf(map, int(photo)); },
      /*grain=*/1);
  std::vector<Judgement> judgements(under_poses.size());
  ParallelFor(
      judgements.size(),
      [&](size_t i) {
        const Link& link = under_poses[i];
        if (!link.matches.empty() && BothPosed(link.photos, map.posed))
          judgements[i] = Judge(map, witnesses, link.photos);
      },
      /*grain=*/8);
  std::vector<size_t> gaping, clashing, faint;
  int told = 0, plain = 0;
  for (size_t i = 0; i < judgements.size(); ++i) {
    const auto [gap, clashes, is_faint] = judgements[i];
    told += gap.has_value();
    plain += gap > kPlainGap;
    if (gap > kSuspectGap) gaping.push_back(i);
    if (clashes) clashing.push_back(i);
    if (is_faint) faint.push_back(i);
  }
  const bool are_many = clashing.size() >= kManyClashes;
  if (gaping.size() >= 3 && plain > kUsualShare * told) return {gaping, are_many};
  if (clashing.size() > kStrayClashes) return {clashing, are_many};
  return {.weak_joins = JoinsBy(faint, under_poses, map.posed)};
}

}  // namespace splatkiln::posing
