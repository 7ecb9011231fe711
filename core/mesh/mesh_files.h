// A mesh's files. All have the same coordinates as the model's .ply.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "core/mesh/mesh.h"

namespace splatkiln::meshing {

// mesh.glb, and mesh.obj with its mesh.mtl and mesh.jpg.
absl::Status WriteTexturedMesh(const TexturedMesh& mesh, const std::filesystem::path& folder);

absl::Status WriteStl(const Mesh& mesh, const std::filesystem::path& path);
// With a colour at each vertex.
absl::Status WriteColoredPly(const TexturedMesh& mesh, const std::filesystem::path& path);

}  // namespace splatkiln::meshing
