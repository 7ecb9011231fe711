#pragma once

#include "core/math/camera.h"
#include "core/mesh/mesh.h"

namespace splatkiln::meshing {

struct MeshPictures {
  Photo shaded, textured;
};

// Leaves out the backs of faces, so that a room is open to a camera outside it.
MeshPictures DrawMesh(const TexturedMesh& mesh, const Camera& camera);

}  // namespace splatkiln::meshing
