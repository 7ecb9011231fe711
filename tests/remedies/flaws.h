// Seeded flaws for a scene's training photos, shared by the tests and the benchmark.
#pragma once

#include "core/scene/scene.h"

namespace splatkiln {

// In linear light: an even spread of gains within `stops`, and a fifth of that for each channel.
void VaryExposure(Scene& scene, double stops = 0.7);

// Darkens or brightens each photo towards its corners, by up to `stops`.
void VaryVignetting(Scene& scene, double stops = 1);

// Turns each camera about a random axis, by `degrees` as a root mean square.
void DisturbPoses(Scene& scene, double degrees = 0.2);

// Pastes three upright ovals, each 5% of the picture and cut from another photo, on every third.
void PastePatches(Scene& scene);

}  // namespace splatkiln
