// How many unknowns the lenses get: as few as explain the photos.
#pragma once

#include "absl/functional/function_ref.h"
#include "core/posing/mapping/lens_search.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// What is plausible for lenses that start as these.
std::vector<LensPrior> PriorsOf(absl::Span<const Optics> lenses,
                                absl::Span<const LensSource> sources);

// Adjusts the map with all terms of its lenses free. What follows judges the errors that it leaves.
void FreeLenses(SparseMap& map);

// The share of their cost that the photos would lose by `refit`, which returns what is left of one
// photo's, or by a focal length and centre each.
using Refit =
    absl::FunctionRef<double(absl::Span<const SeenPoint>, CauchyLoss, const PlacedPhoto&)>;
double GainOfRefit(const SparseMap& map, const std::vector<int>& photos, Refit refit);
double GainOfOwnLenses(const SparseMap& map, const std::vector<int>& photos);

// Holds at zero the terms that prove to be all but zero. Gives photos lenses of their own where
// they differ, as after zooming, cropping or stabilising, and then calls `retrack` to follow and
// triangulate the features anew.
void FitLensModels(SparseMap& map, absl::FunctionRef<void()> retrack);

}  // namespace splatkiln::posing
