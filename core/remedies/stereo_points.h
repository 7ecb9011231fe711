// Points for a capture that has poses but none of its own. From random ones, whatever lies far
// away is hidden by the fog in front of it, and is learnt there instead.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "core/capture/scene.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// Gives a scene without points up to `most` stereo_points, by matching patches between neighbouring
// training photos.
absl::Status MatchStereoPoints(size_t most, Scene& scene, const std::function<bool()>& cancelled);

// The same, if the recipe would otherwise start from random points without being asked to.
absl::Status FindStereoPoints(const Recipe& recipe, Scene& scene,
                              const std::function<bool()>& cancelled = {});

}  // namespace splatkiln
