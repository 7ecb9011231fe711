#include "tests/mesh/audit.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "common/bytes.h"

namespace splatkiln::meshing {
namespace {

using Edge = std::pair<uint32_t, uint32_t>;

// The edges across from a vertex make one path or one ring, unless it is pinched.
bool IsOneFan(std::vector<Edge> rim) {
  Edge ends = rim.back();
  rim.pop_back();
  while (!rim.empty()) {
    const auto next = std::ranges::find_if(
        rim, [&](Edge edge) { return edge.first == ends.second || edge.second == ends.first; });
    if (next == rim.end()) return false;
    ends = next->first == ends.second ? Edge(ends.first, next->second)
                                      : Edge(next->first, ends.second);
    rim.erase(next);
  }
  return true;
}

}  // namespace

Audit AuditOf(const Mesh& mesh) {
  Audit audit;
  absl::flat_hash_map<std::tuple<float, float, float>, uint32_t> names;
  absl::flat_hash_map<Edge, int> uses;
  absl::flat_hash_map<uint32_t, std::vector<Edge>> rims;
  for (const Face& face : mesh.faces) {
    Face named{};
    std::array<Vec3d, 3> corners{};
    for (int k = 0; k < 3; ++k) {
      const Vec3f at = mesh.vertices.at(face[k]);
      named[k] = names.try_emplace({at.x, at.y, at.z}, names.size()).first->second;
      corners[k] = at.As<double>();
    }
    const Vec3d u = corners[1] - corners[0], v = corners[2] - corners[0];
    if (!(Length(Cross(u, v)) > 1e-6 * Length(u) * Length(v))) ++audit.degenerate_faces;
    audit.volume += Dot(corners[0], Cross(u, v)) / 6;
    for (int k = 0; k < 3; ++k) {
      const Edge edge = {named[(k + 1) % 3], named[(k + 2) % 3]};
      if (++uses[edge] == 2) ++audit.crowded_edges;
      rims[named[k]].push_back(edge);
    }
  }
  for (const auto& [edge, count] : uses) {
    if (!uses.contains(Edge(edge.second, edge.first))) ++audit.open_edges;
  }
  for (const auto& [vertex, rim] : rims) {
    if (!IsOneFan(rim)) ++audit.pinched_vertices;
  }
  return audit;
}

Mesh ParseStl(std::string_view bytes) {
  constexpr size_t kHeadBytes = 84, kFaceBytes = 50;
  Mesh mesh;
  for (size_t at = kHeadBytes; at + kFaceBytes <= bytes.size(); at += kFaceBytes) {
    const auto first = uint32_t(mesh.vertices.size());
    mesh.faces.push_back({first, first + 1, first + 2});
    for (size_t k = 1; k <= 3; ++k)
      mesh.vertices.push_back(LoadBytes<Vec3f>(&bytes[at + k * sizeof(Vec3f)]));
  }
  return mesh;
}

}  // namespace splatkiln::meshing
