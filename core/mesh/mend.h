// Repairs, after which a mesh is a manifold: each edge has one face or two that run against each
// other, and the faces at a vertex make one fan.
#pragma once

#include "core/mesh/mesh.h"

namespace splatkiln::meshing {

// Also drops islands, and closes small holes. A `solid` loses every hole, and its cavities.
// `mesh` is in the lattice's coordinates.
void Mend(Mesh& mesh, bool solid);

// Takes out ripples a voxel or two long, which are mostly noise, and does not shrink the rest.
void Smooth(Mesh& mesh);

// Moves corners by a hair until no face is a line.
void WidenSlivers(Mesh& mesh);

}  // namespace splatkiln::meshing
