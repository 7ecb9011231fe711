#pragma once

#include <vector>

#include "core/cpu/raster/binning.h"

namespace splatkiln::cpu {

// The picture, row by row, in the order of core/math/pixel_order.h.
std::vector<Vec3f> BlendSortedByPixel(const Parameters& parameters, const Viewpoint<float>& view,
                                      const Bins& bins, Vec3f background);

}  // namespace splatkiln::cpu
