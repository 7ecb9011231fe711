// Judges a mesh as a slicer would: corners are the same if their positions are.
#pragma once

#include <cstddef>
#include <string_view>

#include "core/mesh/mesh.h"

namespace splatkiln::meshing {

struct Audit {
  size_t degenerate_faces = 0;
  size_t crowded_edges = 0;     // Those that two faces run along the same way.
  size_t pinched_vertices = 0;  // Those whose faces make several fans.
  size_t open_edges = 0;
  double volume = 0;

  size_t faults() const { return degenerate_faces + crowded_edges + pinched_vertices; }
};

Audit AuditOf(const Mesh& mesh);

// Of a binary STL, with three vertices for each face.
Mesh ParseStl(std::string_view bytes);

}  // namespace splatkiln::meshing
