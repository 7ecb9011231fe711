// Bundle adjustment: moves poses, lenses and points until the points land on their features.
#pragma once

#include "core/posing/adjust/bundle.h"
#include "core/posing/geometry/least_squares.h"

namespace splatkiln::posing {

// Each term is drawn towards `expected`. Straying by its `slack` costs as much as one feature that
// is off by its noise. A term without slack is held.
struct LensPrior {
  OpticsTerms expected{}, slack{};
  // A lens that stands for the camera as a whole, whose terms are then expected instead.
  std::optional<int> parent;
};

// Draws a camera towards a place. `slack` is as for a lens, and past `reach` the pull fades.
struct Anchor {
  int photo;
  Vec3d place;
  double slack, reach;
};

struct AdjustOptions {
  std::vector<bool> moving;       // For each photo.
  std::vector<LensPrior> priors;  // For each lens. Empty holds them all.
  CauchyLoss loss;
  DescentOptions descent;
  std::vector<Anchor> anchors;
  std::vector<Vec3d> expected_turns;  // One for each of the bundle's readout turns.
};

void AdjustBundle(const Tracks& tracks, const AdjustOptions& options, Bundle& bundle);

}  // namespace splatkiln::posing
