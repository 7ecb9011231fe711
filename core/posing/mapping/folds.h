// Finds where a map has taken two parts that look alike for one.
//
// The photos of such parts match, and fit the folded poses perfectly. What gives them away is what
// does not match: each shows surroundings that the other should then show too (Zach et al., 2008).
#pragma once

#include "core/posing/mapping/links.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

struct Suspects {
  // The links whose photos have large regions without a match, where their poses promise many.
  // Empty unless there is more of that than occlusion, blur and passers-by cause.
  std::vector<size_t> links;
  // So many pairs each miss the other's points, with no photo that has both lots, that the map is
  // folded or the scene has changed.
  bool are_many = false;
  // If there are none of those: the links between parts whose photos share only a few of the points
  // that their poses promise. The two sides of a symmetric thing are joined so, but also day and
  // night.
  std::vector<size_t> weak_joins;
};

Suspects FindSuspects(const SparseMap& map, absl::Span<const Link> under_poses);

}  // namespace splatkiln::posing
