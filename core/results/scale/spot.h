// Where a marked spot lies. The model says roughly how far away, and the photos say exactly.
#pragma once

#include <optional>

#include "core/backend/backend.h"
#include "core/results/scale/marks.h"

namespace splatkiln {

struct Spot {
  Vec3d position;  // In the scene's frame.
  bool confirmed;  // Whether other photos show the same there. If not, it is the model's guess.
};

// Nothing if the model is empty along the sight. Draws only the Gaussians near it.
absl::StatusOr<std::optional<Spot>> FindSpot(Backend& backend, const Model& model,
                                             const Scene& scene, const Sight& sight);

}  // namespace splatkiln
