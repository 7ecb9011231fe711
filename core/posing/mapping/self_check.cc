#include "core/posing/mapping/self_check.h"

#include <algorithm>

namespace splatkiln::posing {
namespace {

constexpr int kLeastSharedPoints = 10;

// The worst go first, since a wrong photo also contradicts its sound neighbours.
void UnposeContradicted(absl::Span<const Link> links, absl::Span<const Link> under_poses,
                        SparseMap& map) {
  std::vector<bool>& posed = map.posed;
  constexpr double kLeastAgreement = 0.5;
  while (true) {
    std::vector<double> agreeing(posed.size()), claimed(posed.size());
    for (size_t i = 0; i < links.size(); ++i) {
      if (!BothPosed(links[i].photos, posed)) continue;
      const auto matches = double(links[i].matches.size());
      for (const int photo : {links[i].photos.first, links[i].photos.second}) {
        // Squared, or many weak links to a lookalike would outvote the true neighbours.
        claimed[photo] += matches * matches;
        agreeing[photo] += matches * Min(matches, double(under_poses[i].matches.size()));
      }
    }
    std::vector<double> shares(posed.size(), 1);
    for (size_t photo = 0; photo < posed.size(); ++photo) {
      if (claimed[photo] > 0 && !map.IsHeld(int(photo)))
        shares[photo] = agreeing[photo] / claimed[photo];
    }
    const double worst = std::ranges::min(shares);
    if (worst >= kLeastAgreement) return;
    for (size_t photo = 0; photo < posed.size(); ++photo) {
      if (shares[photo] < Min(worst + 0.1, kLeastAgreement)) posed[photo] = false;
    }
  }
}

// A point is fixed once two members have it, and a photo joins once it has enough fixed points.
// Two photos alone never pass on a scale, so parts that only such pairs join come apart.
std::vector<bool> RigidPartAround(const SparseMap& map, std::vector<int> joining) {
  std::vector<bool> member(map.posed.size());
  std::vector<int> fixed_points(map.posed.size()), members_with(map.tracks.size());
  for (const int photo : joining) member[photo] = true;
  while (!joining.empty()) {
    const int photo = joining.back();
    joining.pop_back();
    for (const auto [track, own] : map.entries[photo]) {
      if (map.fits[own] == 0 || ++members_with[track] != 2) continue;
      for (uint32_t i = map.tracks.first[track]; i < map.tracks.first[track + 1]; ++i) {
        const int other = map.tracks.observations[i].photo;
        if (member[other] || map.fits[i] == 0 || !map.posed[other]) continue;
        if (++fixed_points[other] < kLeastSharedPoints) continue;
        member[other] = true;
        joining.push_back(other);
      }
    }
  }
  return member;
}

std::vector<bool> LargestRigidPart(const SparseMap& map, absl::Span<const Link> under_poses) {
  std::vector<bool> largest(map.posed.size()), tried(map.posed.size());
  for (const size_t i : StrongestFirst(under_poses)) {
    const Link& link = under_poses[i];
    if (!BothPosed(link.photos, map.posed) || link.parallax < kLeastSeedParallax ||
        (tried[link.photos.first] && tried[link.photos.second])) {
      continue;
    }
    const std::vector<bool> part = RigidPartAround(map, {link.photos.first, link.photos.second});
    for (size_t photo = 0; photo < part.size(); ++photo) tried[photo] = tried[photo] || part[photo];
    if (std::ranges::count(part, true) > std::ranges::count(largest, true)) largest = part;
  }
  return largest;
}

}  // namespace

int KeepSoundPart(absl::Span<const Link> links, absl::Span<const Link> under_poses,
                  SparseMap& map) {
  const int before = map.PosedCount();
  UnposeContradicted(links, under_poses, map);
  std::vector<int> held;
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    if (map.IsHeld(photo)) held.push_back(photo);
  }
  map.posed = held.empty() ? LargestRigidPart(map, under_poses) : RigidPartAround(map, held);
  return before - map.PosedCount();
}

StrongLinks CountStrongLinks(absl::Span<const Link> links, absl::Span<const Link> under_poses,
                             const std::vector<bool>& posed) {
  constexpr int kPerPhoto = 3;
  constexpr size_t kLeastMatches = 30;
  StrongLinks count;
  std::vector<int> stronger(posed.size());
  for (const size_t i : StrongestFirst(links)) {
    const auto [first, second] = links[i].photos;
    if (Min(stronger[first]++, stronger[second]++) >= kPerPhoto) continue;
    if (links[i].matches.size() < kLeastMatches) break;
    ++count.total;
    if (!BothPosed(links[i].photos, posed)) continue;
    ++(2 * under_poses[i].matches.size() >= links[i].matches.size() ? count.agreeing
                                                                    : count.contradicted);
  }
  return count;
}

}  // namespace splatkiln::posing
