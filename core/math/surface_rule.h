#pragma once

#include "core/math/camera.h"

namespace splatkiln {

// The terms of core/math/surface_loss.h that a step adds to the image loss, by their weights.
struct SurfaceRule {
  bool applies;
  float flatten, distortion, normal, patch;
  float reach;  // A facet further than this share of the depth from the surface is another thing.
  // For the patches: an index into SessionOptions::views, and that photo's camera.
  int neighbor;
  Pinhole<float> neighbor_camera;
  int phase;                 // Picks the pixels that get a patch.
  float depth, depth_reach;  // The second is for DepthMiss.
  float frame_unit;          // In the units of the photo's depths.

  bool HasPatches() const { return applies && patch > 0; }
};

}  // namespace splatkiln
