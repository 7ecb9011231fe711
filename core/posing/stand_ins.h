#pragma once

#include "core/capture/reconstruction.h"

namespace splatkiln::posing {

// For other programs: each photo with a rolling shutter, whose lens must be its own, gets the pose
// and lens without one that put its points nearest to their pixels.
Reconstruction WithGlobalShutters(Reconstruction found);

}  // namespace splatkiln::posing
