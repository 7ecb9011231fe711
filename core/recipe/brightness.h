#pragma once

#include "core/capture/scene.h"

namespace splatkiln {

// By how many stops neighbouring training photos differ in how bright they show the same points, as
// a root mean square. It needs no model, so a recipe may depend on it. Zero without points or
// pixels.
double BrightnessJumps(const Scene& scene);

// By more than sheen explains, as under automatic exposure.
inline bool ExposureJumps(const Scene& scene) { return BrightnessJumps(scene) > 0.15; }

}  // namespace splatkiln
