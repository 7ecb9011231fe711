// Depth maps as a prior: they put seed points on every surface that the photos show, also where
// structure from motion found none.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/capture/scene.h"
#include "core/math/random.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// The points behind up to `count` random pixels of the photo. A depth of zero gives none.
std::vector<SeedPoint> LiftPoints(const Camera& camera, const Photo& photo, size_t count,
                                  Random random,
                                  absl::FunctionRef<double(Vec2<double> pixel)> depth_at);

// Points from the depths that AddDepthMaps has given the training views.
absl::StatusOr<std::vector<SeedPoint>> DepthSeeds(const Scene& scene, const Recipe& recipe,
                                                  const std::function<bool()>& cancelled = {});

}  // namespace splatkiln
