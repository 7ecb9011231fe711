// Judges a map by evidence that it was not fitted to: what each pair of photos says by itself.
// Small errors of reprojection prove little, since a folded map has them too.
#pragma once

#include "core/posing/mapping/links.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// In both, `links` are from FindLinks and `under_poses` from LinksUnderPoses.

// Unposes the photos that most of their matches contradict, and then all but the largest part that
// its points hold rigidly together, or the part with the held photos. Returns how many went.
int KeepSoundPart(absl::Span<const Link> links, absl::Span<const Link> under_poses, SparseMap& map);

// Of the few strongest links of each photo, which are the least likely to be false.
struct StrongLinks {
  int total = 0;
  int agreeing = 0, contradicted = 0;  // The rest have a photo without a pose.

  bool AreOftenContradicted() const { return contradicted > 1 && 20 * contradicted > total; }
};
StrongLinks CountStrongLinks(absl::Span<const Link> links, absl::Span<const Link> under_poses,
                             const std::vector<bool>& posed);

}  // namespace splatkiln::posing
