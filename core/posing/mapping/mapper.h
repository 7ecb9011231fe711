// From matches to poses, lenses and points: all at once, then checked, and repaired photo by photo.
#pragma once

#include "core/posing/mapping/folds.h"
#include "core/posing/mapping/lens_search.h"
#include "core/posing/mapping/self_check.h"

namespace splatkiln::posing {

inline constexpr int kLeastPosed = 3;  // Fewer make no map.

struct MappedPhotos {
  SparseMap map;                  // In a frame of its own. It may have no posed photos.
  std::vector<Link> under_poses;  // As LinksUnderPoses gives them.
  StrongLinks strong_links;
  Suspects suspects;
  bool had_lookalikes = false;  // Links that rest on them alone were emptied.
};

// `guess` has each photo's lens, and `sources` says where each lens came from. Photos that are
// `held` keep the poses and lenses that they have there, and the others join them. Fails only if it
// is cancelled.
absl::StatusOr<MappedPhotos> MapPhotos(const MatchedPhotos& matched, Cameras guess,
                                       absl::Span<const LensSource> sources, Watch& watch,
                                       std::vector<bool> held = {});

}  // namespace splatkiln::posing
