#pragma once

#include "core/cpu/raster/binning.h"
#include "core/cpu/raster/blending.h"
#include "core/cpu/raster/parameters.h"
#include "core/cpu/raster/surface_blending.h"

namespace splatkiln::cpu {

// Takes each splat's gradient back to its Gaussian and applies it there, with no array of
// gradients in between. Follows Blender::Backward, and SurfaceBlender::Differentiate if the step
// has surface terms.
void UpdateParameters(const Step& step, Optimizer optimizer, const Bins& bins,
                      const Blender& blender, const SurfaceBlender& surface,
                      Parameters& parameters);

}  // namespace splatkiln::cpu
