// From a model to a textured mesh, in two steps of which only the first uses the device.
#pragma once

#include "core/mesh/mesh.h"
#include "core/mesh/volume.h"

namespace splatkiln::meshing {

struct MeshOptions {
  size_t most_triangles = 1000000;
  bool solid = false;  // Closes a subject that stands alone, also where no photo saw it.
  // Of the host and of the device. With less, the depth maps and the lattice are coarser.
  size_t memory_bytes = SIZE_MAX;
};

struct FusedSurface {
  Stage stage;
  Fineness fineness;
  Volume volume;
};

// `renderer`, `shots` and `subject` are all in the model's frame.
absl::StatusOr<FusedSurface> FuseSurface(Renderer& renderer, Fuser& fuser,
                                         const std::vector<Shot>& shots, const Subject& subject,
                                         const MeshOptions& options, const OnProgress& on_progress);

// The mesh is a manifold without degenerate faces. Its vertices lack `offset`, as the model's do.
absl::StatusOr<TexturedMesh> FinishMesh(FusedSurface surface, Vec3d offset,
                                        const MeshOptions& options, const OnProgress& on_progress);

}  // namespace splatkiln::meshing
