// Incremental mapping: adds photos to a map by the points that they show.
#pragma once

#include "core/posing/mapping/links.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// The error up to which an observation fits its point, until the last refinement.
inline constexpr double kRoughThreshold = 4;
inline constexpr AdjustPlan kRoughPlan = {{300, 10}, kFocalAndBulge, 1.5, 12, 3e-3};
inline constexpr double kFineThreshold = 2.5;
inline constexpr AdjustPlan kFinePlan = {{1500, 14}, kAllTerms, 0.5, 6, 2e-4};

// Adds the best supported photos in batches, until no more fit.
absl::Status Grow(SparseMap& map, Watch& watch);

// The pair to start an empty map from, among photos that are not `tried`. Null if there is none.
const Link* ChooseSeed(absl::Span<const Link> links, const std::vector<bool>& tried);
void Plant(const Link& seed, SparseMap& map);

}  // namespace splatkiln::posing
