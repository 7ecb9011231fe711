// The seam between meshing and the hardware: the work on each pair of node and depth map.
#pragma once

#include <array>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/math/fusion.h"

namespace splatkiln {

using BlockDistances = std::array<Distance, kBlockNodes>;

class Fuser {
 public:
  virtual ~Fuser() = default;

  // Takes the depth maps, whose pixels must outlive the last Fuse.
  virtual absl::Status Load(absl::Span<const DepthView> views) = 0;
  // Tallies every view at each node of the blocks. `distances` has room for as many blocks.
  virtual absl::Status Fuse(const FusionRule& rule, absl::Span<const BlockIndex> blocks,
                            BlockDistances* distances) = 0;
};

}  // namespace splatkiln
