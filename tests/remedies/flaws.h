// Seeded flaws for a scene's training photos, shared by the tests and the benchmark.
#pragma once

#include "core/capture/capture.h"
#include "core/example/example_scene.h"

namespace splatkiln {

// In linear light: an even spread of gains within `stops`, and a fifth of that for each channel.
void VaryExposure(Scene& scene, double stops = 0.7);

// Darkens or brightens each photo towards its corners, by up to `stops`.
void VaryVignetting(Scene& scene, double stops = 1);

// Turns each training camera about a random axis, by `degrees` as a root mean square.
void DisturbPoses(Capture& capture, double degrees = 0.2);

// Pastes three upright ovals on every third photo. Each is 5% of the picture, cut from another
// photo and dyed a random colour.
void PastePatches(Scene& scene);

}  // namespace splatkiln
