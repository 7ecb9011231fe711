// Blends the binned splats into pixels, and takes the pixels' gradients back to the splats.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "core/cpu/raster/binning.h"
#include "core/cpu/raster/blend_tile.h"

namespace splatkiln::cpu {

// Those that this processor can run, the fastest first.
std::vector<const TileKernels*> SupportedTileKernels();

class Blender {
 public:
  static constexpr size_t kBytesPerPair = sizeof(BlockSet) + sizeof(PairGradient) + 1;

  explicit Blender(const TileKernels* kernels = SupportedTileKernels().front())
      : kernels_(kernels) {}

  // Samples each pixel where `photo` did.
  const BlendedImage& Forward(const Bins& bins, int width, int height, const RenderOptions& options,
                              const PhotoBytes& photo);
  // Follows Forward. Each pair gets a gradient of its own, so no sum depends on the threads' order.
  void Backward(const Bins& bins, Vec3f background, const ColorPlanes& pixels);

  // Follows Backward.
  SplatGradient<float> GradientOf(const BinnedSplat& splat) const {
    PairGradient total{};
    for (uint32_t i = splat.first_pair; i < splat.first_pair + splat.tiles.area(); ++i) {
      if (pair_blended_[i] == 0) continue;
      for (size_t k = 0; k < total.size(); ++k) total[k] += pair_gradients_[i][k];
    }
    SplatGradient<float> gradient;
    std::memcpy(&gradient, total.data(), sizeof(gradient));
    return gradient;
  }

 private:
  TileTask TaskOf(const Bins& bins, size_t tile, Vec3f background);

  const TileKernels* kernels_;
  PhotoBytes photo_{};
  BlendedImage image_;
  std::vector<BlendedTile> tiles_;
  std::vector<BlockSet> entry_blocks_;
  std::vector<uint8_t> pair_blended_;
  std::vector<PairGradient> pair_gradients_;  // Stale where the pair was not blended.
};

}  // namespace splatkiln::cpu
