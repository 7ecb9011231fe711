// How a mesh's faces hang together. Corner 3 * f + k is faces[f][k], and also names the edge that
// leaves it for the face's next corner.
#pragma once

#include "absl/types/span.h"
#include "core/mesh/mesh.h"

namespace splatkiln::meshing {

inline uint32_t NextCorner(uint32_t corner) { return corner % 3 == 2 ? corner - 2 : corner + 1; }
inline uint32_t PreviousCorner(uint32_t corner) { return NextCorner(NextCorner(corner)); }
inline uint32_t VertexAt(const Mesh& mesh, uint32_t corner) {
  return mesh.faces[corner / 3][corner % 3];
}

class Topology {
 public:
  static constexpr uint32_t kOpen = UINT32_MAX;         // The edge has no other face.
  static constexpr uint32_t kCrowded = UINT32_MAX - 1;  // Two of its faces run the same way.

  explicit Topology(const Mesh& mesh);

  // In rising order.
  absl::Span<const uint32_t> CornersAt(size_t vertex) const {
    return {corners_.data() + starts_[vertex], starts_[vertex + 1] - starts_[vertex]};
  }
  // The same edge in the face across it.
  uint32_t Twin(uint32_t edge) const { return twins_[edge]; }

 private:
  std::vector<uint32_t> starts_, corners_, twins_;
};

// Of unit length. Each round of `smoothing` averages them with their neighbours.
std::vector<Vec3f> VertexNormals(const Mesh& mesh, const Topology& topology, int smoothing = 0);

// Keeps the order.
void DropUnusedVertices(Mesh& mesh);

// Sorts the faces so that each run of them lies close together. Another `round` cuts space in other
// places.
void SortFacesByPlace(Mesh& mesh, int round);

}  // namespace splatkiln::meshing
