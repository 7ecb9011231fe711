#include "core/posing/verdict.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/math/quantile.h"

namespace splatkiln::posing {
namespace {

constexpr size_t kLeastFeatures = 100, kManyMatches = 50;

bool IsBlank(const std::vector<Keypoint>& keypoints) { return keypoints.size() < kLeastFeatures; }

// Names are all that ties photos to the poses that they came with.
absl::Status CheckHeld(const MatchedPhotos& matched, const MappedPhotos& mapped) {
  size_t found = 0, fitting = 0;
  for (size_t i = 0; i < matched.pairs.size(); ++i) {
    if (!BothPosed(matched.pairs[i].photos, mapped.map.held)) continue;
    found += matched.pairs[i].matches.size();
    fitting += mapped.under_poses[i].matches.size();
  }
  // Lookalikes may make up most matches.
  if (fitting > 0 && 5 * fitting >= found) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the photos do not fit the poses that their names have in the result to extend. Give the "
      "result of these very photos, and give the new photos other names.");
}

}  // namespace

absl::Status CheckMapped(const MatchedPhotos& matched, const MappedPhotos& mapped) {
  const SparseMap& map = mapped.map;
  const size_t photos = matched.keypoints.size();
  const auto refuse = [&](const char* why) {
    return absl::InvalidArgumentError(
        absl::StrFormat("these %d photos cannot be posed: %s", photos, why));
  };
  if (!map.held.empty()) return CheckHeld(matched, mapped);
  // A turn on the spot can pass for a very small circle, with points at any depth.
  constexpr double kAmpleParallax = 5 * kDegree;
  std::vector<double> parallaxes;
  for (const Link& link : mapped.under_poses) {
    if (!link.matches.empty()) parallaxes.push_back(link.parallax);
  }
  const bool enough = map.PosedCount() >= kLeastPosed;
  if ((!enough || Quantile(parallaxes, 0.75) < kAmpleParallax) && OnlyTurns(matched, map.cameras)) {
    return refuse(
        "the camera turned on the spot, so they show no depth. Walk round the subject, and take a "
        "photo at each step.");
  }
  if (enough) return absl::OkStatus();
  if (2 * std::ranges::count_if(matched.keypoints, IsBlank) > std::ssize(matched.keypoints)) {
    return refuse(
        "most show too little detail. Take sharp photos of a textured subject, and check any "
        "masks.");
  }
  return refuse(
      "no three of them show the same things from different places. Take photos of a still subject "
      "that overlap by two thirds, and move between them.");
}

std::vector<std::string> ReasonsForLeavingOut(const MatchedPhotos& matched,
                                              const MappedPhotos& mapped) {
  const std::vector<bool>& posed = mapped.map.posed;
  std::vector<bool> linked(posed.size()), linked_to_posed(posed.size());
  for (const Link& link : mapped.under_poses) {
    if (link.matches.empty()) continue;
    const auto [first, second] = link.photos;
    linked[first] = linked[second] = true;
    if (posed[first] != posed[second]) linked_to_posed[first] = linked_to_posed[second] = true;
  }
  std::vector<bool> looks_alike(posed.size());
  for (size_t i = 0; i < matched.pairs.size() && mapped.had_lookalikes; ++i) {
    const auto& [pair, matches] = matched.pairs[i];
    if (matches.size() >= kManyMatches) looks_alike[pair.first] = looks_alike[pair.second] = true;
  }
  std::vector<std::string> reasons(posed.size());
  for (size_t photo = 0; photo < posed.size(); ++photo) {
    if (posed[photo]) continue;
    reasons[photo] = IsBlank(matched.keypoints[photo]) ? "too little detail"
                     : looks_alike[photo]      ? "overlap only in parts that look like others"
                     : !linked[photo]          ? "no overlap with any other photo"
                     : !linked_to_posed[photo] ? "no overlap with the photos that were posed"
                                               : "too few matches that agree on one pose";
  }
  return reasons;
}

}  // namespace splatkiln::posing
