// Blends the binned splats' facets into depths and normals, and takes the surface terms' gradients
// back to the splats.
#pragma once

#include <vector>

#include "core/cpu/raster/binning.h"
#include "core/math/surface_loss.h"

namespace splatkiln::cpu {

// Those of the Gaussians that `bins` lists; the rest are stale.
void FindFacets(const Parameters& parameters, const Viewpoint<float>& view, const Bins& bins,
                std::vector<Facet<float>>& facets);

class SurfaceBlender {
 public:
  static constexpr size_t kBytesPerGaussian = sizeof(Facet<float>);
  static constexpr size_t kBytesPerPixel =
      sizeof(SurfacePixel<float>) + sizeof(uint32_t) + sizeof(SurfaceSlopes<float>);
  static constexpr size_t kBytesPerPair = sizeof(FacetGradient<float>);

  // Row by row.
  const std::vector<SurfacePixel<float>>& Forward(const Parameters& parameters,
                                                  const Viewpoint<float>& view, const Bins& bins);
  // Both directions, for the step's SurfaceRule.
  void Differentiate(const Parameters& parameters, const Step& step, const Photo& photo,
                     const Photo& neighbor, const Bins& bins);

  // Follows Differentiate.
  FacetGradient<float> GradientOf(const BinnedSplat& splat) const {
    FacetGradient<float> total{};
    for (uint32_t i = splat.first_pair; i < splat.first_pair + splat.tiles.area(); ++i) {
      AddMoments(pair_gradients_[i], total);
      total.plane += pair_gradients_[i].plane;
    }
    return total;
  }

 private:
  void BlendTile(const Bins& bins, size_t index);
  void UnblendTile(const Bins& bins, size_t index, const SurfaceLoss<float>& loss);

  Pinhole<float> camera_{};
  std::vector<Facet<float>> facets_;
  std::vector<SurfacePixel<float>> pixels_;
  std::vector<uint32_t> ends_;  // Each pixel blends no entry of its tile from this one on.
  std::vector<SurfaceSlopes<float>> slopes_;
  std::vector<FacetGradient<float>> pair_gradients_;
};

}  // namespace splatkiln::cpu
