// What the stages of one step hand to each other, in device memory.
//
// Splats are binned and sorted by tile, 16x16 pixels. One warp then blends each quarter of a tile,
// a block of 8x8, in batches of 16 splats.
#pragma once

#include "core/math/blend.h"
#include "core/math/photo_sample.h"
#include "cuda/runtime/launch.cuh"

namespace splatkiln::gpu {

inline constexpr int kTileSide = 16;
inline constexpr int kBlockSide = 8;
inline constexpr int kBlocksPerTile = 4;
inline constexpr int kBatchSize = 16;
inline constexpr int kMaxImageSide = 1024 * kTileSide;  // LargeSplat has ten bits a coordinate.
inline constexpr uint32_t kNoSplat = 0xffffffff;

struct alignas(16) SplatRecord {
  Falloff<float> falloff;
  __half2 red_green, blue;

  __device__ __forceinline__ Vec3f color() const { return {red_green.x, red_green.y, blue.x}; }
};

// To be added to in 16-byte pieces.
struct alignas(16) GradientRecord {
  static constexpr int kPieces = 3;
  SplatGradient<float> sums;
  // Under Optimizer::kDense: for how many steps of this run the higher bands have been updated.
  float band_steps;
};
static_assert(sizeof(GradientRecord) == GradientRecord::kPieces * sizeof(float4));

// Sorts by depth, since positive floats order as their bits do, then by index.
struct alignas(8) DepthKey {
  uint32_t gaussian;
  uint32_t depth_bits;
};

// A candidate is one tile of a visible splat's bounding box. A splat whose box is no more than this
// many tiles each way is binned as it is projected.
inline constexpr int kSmallBoxSide = 2;

// The others are listed, and each one's candidates are numbered in a run.
struct alignas(16) LargeSplat {
  DepthKey key;
  uint32_t first_candidate;
  uint32_t left : 10, top : 10, columns : 12;  // The box, in tiles.
};

// An entry of a tile's list for which the tile has no slot.
struct alignas(16) Spill {
  DepthKey key;
  uint32_t tile, rank;
};

struct alignas(16) TileList {
  uint32_t column, row;
  uint32_t start, count;  // In pairs. `start` is a multiple of kBatchSize.
};

GS_HOST_DEVICE uint32_t PaddedToBatches(uint32_t count) {
  return CeilDiv<uint32_t>(count, kBatchSize) * kBatchSize;
}

// Splats and their candidates share one counter, so that one atomic claims a run of each
// and both runs come out in the same order.
struct Claim {
  static constexpr int kCandidateBits = 36;
  unsigned long long bits;

  GS_HOST_DEVICE static Claim OneSplat(uint32_t candidates) {
    return {1ULL << kCandidateBits | candidates};
  }
  GS_HOST_DEVICE uint32_t splats() const { return uint32_t(bits >> kCandidateBits); }
  GS_HOST_DEVICE uint64_t candidates() const { return bits & ((1ULL << kCandidateBits) - 1); }
};

struct FrameCounts {
  Claim visible, large;
  uint32_t spills, pairs;
};

struct Counters {
  FrameCounts claimed;  // So far in this frame; cleared once it is binned.
  FrameCounts frame;    // The frame's total, or zero after an overflow.
  // The rest accumulate until the host reads them.
  // An overflow is sticky: later frames change nothing until the host has grown the buffers.
  uint32_t overflowed;
  uint32_t frames_done;
  uint64_t peak_candidates;
  uint64_t total_visible, total_pairs;
  double total_loss;
};

// Two neighbouring pixels of one channel.
struct alignas(8) ResidualPair {
  __half2 sum, difference;
};

struct Raster {
  int width, height;
  int columns, rows;  // Of tiles.
  uint32_t candidate_capacity, slots_per_tile;
  Counters* counters;

  SplatRecord* splats;        // [Gaussian]
  GradientRecord* gradients;  // [Gaussian]; the sums are zero between steps.
  uint32_t* visible;          // Gaussians. Null unless the session trains.
  LargeSplat* large;

  uint32_t* first_owners;  // [candidate / 32] The large splat of every 32nd of their candidates.
  uint32_t* tile_counts;   // [tile]; zero between frames.
  uint32_t* tile_starts;   // [tile]
  TileList* tiles;         // The longest first, so that no long one starts late.
  DepthKey* slots;         // [tile][slots_per_tile] Each list, as far as it fits.
  Spill* spills;
  DepthKey* long_lists;     // [pair] Those that spilled, put together.
  DepthKey* bucketed_keys;  // [pair]
  uint32_t* sorted;         // [pair] Gaussians, near to far within each tile.

  // What the backward pass needs of the forward one. These reuse the memory of the keys.
  uint32_t* blended;        // [4 * pair] The Gaussians of each block's batches.
  __half2* transmittances;  // [batch][lane] In front of each batch, times kWeightScale.
  uint32_t* batch_counts;   // [block]

  // Images are [channel][block][lane], so that every access to them is a whole warp's.
  ResidualPair* residuals;
  __half2* pixel_gradients;  // Residual::gain, until the loss multiplies its gradient in.

  GS_HOST_DEVICE int tile_count() const { return columns * rows; }
  GS_HOST_DEVICE DepthKey* SlotsOf(uint32_t tile) const { return slots + tile * slots_per_tile; }
  GS_HOST_DEVICE int block_columns() const { return 2 * columns; }
  GS_HOST_DEVICE int block_rows() const { return 2 * rows; }
  __device__ __forceinline__ uint32_t ImageIndex(int channel, int block_column,
                                                 int block_row) const {
    return ((channel * block_rows() + block_row) * block_columns() + block_column) * kWarpSize +
           Lane();
  }
  // From a sum over pixels and channels to their mean.
  GS_HOST_DEVICE float per_value() const { return 1 / (3 * float(width) * float(height)); }
};

// Whether the splat shows in the square of `side` pixels whose corner is (x, y).
__device__ __forceinline__ bool TouchesSquare(const Falloff<float>& falloff, int x, int y, int side,
                                              float log2_alpha = float(kLog2MinAlpha)) {
  const float last = float(side) - 0.5F;
  return falloff.Touches({float(x) + 0.5F, float(y) + 0.5F}, {float(x) + last, float(y) + last},
                         log2_alpha);
}

}  // namespace splatkiln::gpu
