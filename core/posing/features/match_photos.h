// Chooses the pairs of photos that are worth matching, and matches them.
#pragma once

#include <optional>

#include "core/posing/features/features.h"
#include "core/posing/features/watch.h"

namespace splatkiln::posing {

struct MatchedPair {
  PhotoPair photos;  // The first is the lower.
  std::vector<Match> matches;
};

struct MatchedPhotos {
  std::vector<std::vector<Keypoint>> keypoints;
  std::vector<MatchedPair> pairs;  // Only those with some coherent matches.
  // Each photo's place in the order in which they were taken. Empty: as they are listed.
  std::vector<int> turns;
};

// One for each of `pairs`, by only the first `features` of each photo.
absl::StatusOr<std::vector<MatchedPair>> MatchPairs(FeatureDevice& device,
                                                    absl::Span<const Features> photos,
                                                    absl::Span<const PhotoPair> pairs,
                                                    size_t features, Watch& watch);

// Photos that follow one another are tried, but their order is never relied on. `places` has each
// photo's position by GPS, in metres, where there is one.
absl::StatusOr<MatchedPhotos> MatchPhotos(FeatureDevice& device, std::vector<Features> photos,
                                          absl::Span<const std::optional<Vec3d>> places,
                                          Watch& watch);

}  // namespace splatkiln::posing
