#pragma once

#include <cstdint>

#include "core/math/blend.h"

namespace splatkiln::cpu {

inline constexpr int kTileSide = 16;

// A rectangle of tiles.
struct TileBox {
  uint16_t left, top, columns, rows;

  uint32_t area() const { return uint32_t{columns} * rows; }
};

// All that blending reads of one Gaussian, in one line of the cache.
struct alignas(64) BinnedSplat {
  Falloff<float> falloff;
  Vec3f color;
  float depth;
  TileBox tiles;
  // A pair is one splat in one tile. A splat's pairs are numbered row by row from this.
  uint32_t first_pair;

  uint32_t PairAt(int column, int row) const {
    return first_pair + (row - tiles.top) * tiles.columns + (column - tiles.left);
  }
};

struct TileEntry {
  uint32_t depth_bits;  // Positive floats sort as their bits do.
  uint32_t gaussian;
};

}  // namespace splatkiln::cpu
