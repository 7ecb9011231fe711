// Seeds for blank walls and ceilings, on which no feature is found and no stereo works.
#pragma once

#include "core/capture/scene.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// Spans each training photo's wide gaps between tracked points with flat triangles, and adds points
// on those to Scene::stereo_points. A scene without tracks gets none.
void SeedBlankSurfaces(const Recipe& recipe, Scene& scene);

}  // namespace splatkiln
