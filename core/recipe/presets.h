#pragma once

#include "core/capture/scene.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// Whether masks or alpha say of some training pixel that nothing is there.
bool HasEmptySpace(const Scene& scene);

// The preset's recipe for this capture. With `iterations` 0 it chooses the number of steps too.
Recipe FitPreset(Preset preset, const Scene& scene, int iterations, bool mesh);

}  // namespace splatkiln
