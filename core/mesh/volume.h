// The sparse volume: only the blocks that a surface passes through.
#pragma once

#include <deque>

#include "core/backend/fuser.h"
#include "core/mesh/stage.h"

namespace splatkiln::meshing {

struct Block {
  BlockIndex index;
  BlockDistances distances;
};

struct Volume {
  FusionRule rule;
  std::deque<Block> blocks;
};

// Starts where the depth maps agree on a surface, and follows it from block to block, so a solid's
// surface is whole. The lattice is coarser than `fineness` where the surface would otherwise cross
// many more than `most_crossings` of its edges.
absl::StatusOr<Volume> FuseVolume(Fuser& fuser, const Stage& stage, const Fineness& fineness,
                                  bool solid, size_t most_crossings, const OnProgress& on_progress);

// Names a block, or a node. Coordinates are within half a million of zero.
inline uint64_t KeyOf(Vec3<int> index) {
  const auto field = [](int value) { return uint64_t(int64_t{value} + (1 << 19)); };
  return field(index.z) << 40 | field(index.y) << 20 | field(index.x);
}

// From one node of a block to the next, along each axis.
inline constexpr std::array<int, 3> kNodeStride = {1, kBlockSide, Square(kBlockSide)};

}  // namespace splatkiln::meshing
