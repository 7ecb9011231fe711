#pragma once

#include "core/mesh/mesh.h"
#include "core/mesh/volume.h"

namespace splatkiln::meshing {

// The surface at distance zero, in the lattice's coordinates. No edge has more than two faces, and
// it ends only at unknown nodes. Some of its vertices are unused.
Mesh MarchCubes(const std::deque<Block>& blocks);

}  // namespace splatkiln::meshing
