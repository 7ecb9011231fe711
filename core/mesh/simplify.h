#pragma once

#include "core/mesh/mesh.h"
#include "core/mesh/stage.h"

namespace splatkiln::meshing {

// Takes away the faces that the shape does not need, and then more until at most `most_faces` are
// left. The result is mended. `mesh` is in the lattice's coordinates, so a far background is held
// to its own coarse voxels.
absl::Status Simplify(Mesh& mesh, size_t most_faces, bool solid, const OnProgress& on_progress);

}  // namespace splatkiln::meshing
