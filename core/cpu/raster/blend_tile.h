// Blending one tile, both ways. It is compiled once for each instruction set.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/cpu/raster/binned_splat.h"
#include "core/cpu/raster/plane.h"
#include "core/math/photo_sample.h"

namespace splatkiln::cpu {

struct BlendedImage {
  ColorPlanes color;
  Plane alpha, depth;  // Only if asked for.
};

// A tile is cut into blocks of one vector each, numbered row by row, so that a set of them is the
// bits of one word. A splat visits only the blocks that it reaches.
using BlockSet = uint64_t;

// What the forward pass leaves of a tile for the backward pass. Pixels lie block by block.
struct alignas(64) BlendedTile {
  std::array<float, kTileSide * kTileSide> transmittance;
  std::array<int32_t, kTileSide * kTileSide> end;  // A pixel blends no entry from this one on.
  int entries_used;
};

// A SplatGradient<float>, in a form that adds up in vectors.
using PairGradient = std::array<float, 12>;

struct TileTask {
  int column, row;
  std::span<const TileEntry> entries;
  const BinnedSplat* splats;  // By Gaussian.
  const PhotoBytes& photo;    // Each pixel is sampled where the photo's was.
  Vec3f background;
  BlendedTile& state;
  BlockSet* blocks;  // For each entry, those that it was blended into.
};

struct TileKernels {
  void (*blend)(const TileTask& task, bool depth_and_alpha, BlendedImage& image);
  // Fills the `gradients` of the pairs that were blended, and marks those.
  void (*unblend)(const TileTask& task, const ColorPlanes& d_pixels, PairGradient* gradients,
                  uint8_t* blended);
};

extern const TileKernels kPlainTileKernels;
#ifdef __x86_64__
extern const TileKernels kAvx2TileKernels, kAvx512TileKernels;
#endif

}  // namespace splatkiln::cpu
