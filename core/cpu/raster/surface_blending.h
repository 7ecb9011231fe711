// Blends the binned splats' facets into depths and normals.
#pragma once

#include <vector>

#include "core/cpu/raster/binning.h"
#include "core/math/surface.h"

namespace splatkiln::cpu {

// Those of the Gaussians that `bins` lists; the rest are stale.
void FindFacets(const Parameters& parameters, const Viewpoint<float>& view, const Bins& bins,
                std::vector<Facet<float>>& facets);

class SurfaceBlender {
 public:
  // Row by row.
  const std::vector<SurfacePixel<float>>& Forward(const Parameters& parameters,
                                                  const Viewpoint<float>& view, const Bins& bins);

 private:
  void BlendTile(const Bins& bins, size_t index);

  Pinhole<float> camera_{};
  std::vector<Facet<float>> facets_;
  std::vector<SurfacePixel<float>> pixels_;
  std::vector<uint32_t> ends_;  // Each pixel blends no entry of its tile from this one on.
};

}  // namespace splatkiln::cpu
