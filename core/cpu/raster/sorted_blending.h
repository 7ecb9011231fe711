#pragma once

#include <vector>

#include "core/cpu/raster/binning.h"
#include "core/math/surface.h"

namespace splatkiln::cpu {

// Puts each tile's list in the order of DepthInTile, and returns each Gaussian's facet.
std::vector<Facet<float>> SortInTiles(const Parameters& parameters, const Viewpoint<float>& view,
                                      Bins& bins);

// The picture, row by row, in the order of core/math/pixel_order.h. Begins with SortInTiles.
std::vector<Vec3f> BlendSortedByPixel(const Parameters& parameters, const Viewpoint<float>& view,
                                      Bins& bins, Vec3f background);

}  // namespace splatkiln::cpu
