#pragma once

#include "absl/types/span.h"
#include "core/capture/scene.h"
#include "core/model/model.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// Half of the budget is left for growth, which knows better where it is needed.
size_t MostSeeds(const Recipe& recipe);

// The Gaussians that training starts from, in the capture's frame: one for each of its points and
// of `more`, as large as the gaps between them, or random ones where it has none. Needs no backend.
Model SeedModel(const Scene& scene, const Recipe& recipe, absl::Span<const SeedPoint> more = {});

}  // namespace splatkiln
