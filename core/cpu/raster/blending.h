// Blends the binned splats into pixels, and takes the pixels' gradients back to the splats.
#pragma once

#include <cstdint>
#include <vector>

#include "core/cpu/raster/binning.h"
#include "core/cpu/raster/plane.h"
#include "core/cpu/raster/simd.h"
#include "core/math/photo_sample.h"

namespace splatkiln::cpu {

// A tile is cut into blocks of one vector each, numbered row by row, so that a set of them is the
// bits of one word. A splat visits only the blocks that it reaches.
inline constexpr int kBlockWidth = 4, kBlockHeight = 2;
inline constexpr int kBlocks = kTileSide * kTileSide / kLanes;
using BlockSet = uint32_t;

// What the forward pass leaves of a tile for the backward pass.
struct alignas(sizeof(Floats)) BlendedTile {
  Floats transmittance[kBlocks];
  Ints end[kBlocks];  // Each pixel blends no entry from this one on.
  int entries_used;
};

struct BlendedImage {
  ColorPlanes color;
  Plane alpha, depth;  // Only if asked for.
};

class Blender {
 public:
  static constexpr size_t kBytesPerPair = sizeof(BlockSet) + sizeof(SplatGradient<float>);

  // Samples each pixel where `photo` did.
  const BlendedImage& Forward(const Bins& bins, int width, int height, const RenderOptions& options,
                              const PhotoBytes& photo);
  // Follows Forward. Each pair gets a gradient of its own, so no sum depends on the threads' order.
  void Backward(const Bins& bins, Vec3f background, const ColorPlanes& pixels);

  // Follows Backward.
  SplatGradient<float> GradientOf(const BinnedSplat& splat) const {
    SplatGradient<float> total{};
    for (uint32_t i = splat.first_pair; i < splat.first_pair + splat.tiles.area(); ++i) {
      if (pair_blocks_[i] == 0) continue;
      const SplatGradient<float>& part = pair_gradients_[i];
      AddMoments(part, total);
      total.color += part.color;
      total.weight += part.weight;
      total.q_magnitude += part.q_magnitude;
    }
    return total;
  }

 private:
  PhotoBytes photo_{};
  BlendedImage image_;
  std::vector<BlendedTile> tiles_;
  std::vector<BlockSet> pair_blocks_;                 // Those that each pair was blended into.
  std::vector<SplatGradient<float>> pair_gradients_;  // Stale where pair_blocks_ is empty.
};

}  // namespace splatkiln::cpu
