// A cell's corner c has bit `axis` set on that axis's high side. Its edge 8 * axis + c leaves the
// corner c along that axis.
#include "core/mesh/marching_cubes.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <numeric>

#include "common/parallel.h"

namespace splatkiln::meshing {
namespace {

constexpr int kEdgeNames = 24, kNone = -1;
using Edges = std::vector<int>;

int EdgeBetween(int a, int b) { return 8 * ((a ^ b) / 2) + (a & b); }

bool ShareASide(int a, int b) {
  const int free_axes = 1 << a / 8 | 1 << b / 8;
  return (~(a ^ b) & ~free_axes & 7) != 0;
}

// For each edge that the surface crosses, the next one along its outline. On a side with two
// opposite corners inside, each is cut off by itself, so both cells at that side draw the same
// lines.
std::array<int, kEdgeNames> Outline(int inside) {
  std::array<int, kEdgeNames> next{};
  next.fill(kNone);
  for (int side = 0; side < 6; ++side) {
    const int axis = side / 2, high = side % 2, base = high << axis;
    const int u = 1 << (axis + 2 - high) % 3, v = 1 << (axis + 1 + high) % 3;
    const std::array ring = {base, base + u, base + u + v,
                             base + v};  // Anticlockwise from outside.
    const auto is_inside = [&](int k) { return (inside >> ring[k % 4] & 1) != 0; };
    for (int k = 0; k < 4; ++k) {
      if (is_inside(k) || !is_inside(k + 1)) continue;
      int last = k + 1;
      while (is_inside(last + 1)) ++last;
      next[EdgeBetween(ring[k], ring[(k + 1) % 4])] =
          EdgeBetween(ring[last % 4], ring[(last + 1) % 4]);
    }
  }
  return next;
}

// Three edges for each triangle of a cell that has these corners inside.
Edges TrianglesOf(int inside) {
  std::array<int, kEdgeNames> next = Outline(inside);
  Edges triangles;
  for (int first = 0; first < kEdgeNames; ++first) {
    Edges loop;
    for (int edge = first; next[edge] != kNone; edge = std::exchange(next[edge], kNone))
      loop.push_back(edge);
    if (loop.empty()) continue;
    // A fan with no spoke within a side, where the neighbouring cell might have the same one.
    const auto on_side = [&](int edge) { return ShareASide(loop[0], edge); };
    for (size_t turn = 0; turn < loop.size(); ++turn) {
      if (std::none_of(loop.begin() + 2, loop.end() - 1, on_side)) break;
      std::ranges::rotate(loop, loop.begin() + 1);
    }
    for (size_t k = 2; k < loop.size(); ++k)
      triangles.insert(triangles.end(), {loop[0], loop[k - 1], loop[k]});
  }
  return triangles;
}

const std::array<Edges, 256>& Cases() {
  static const auto kCases = [] {
    std::array<Edges, 256> cases;
    for (int inside = 0; inside < 256; ++inside) cases[inside] = TrianglesOf(inside);
    return cases;
  }();
  return kCases;
}

int CornerOffset(int corner) {
  return (corner & 1) + (corner >> 1 & 1) * kNodeStride[1] + (corner >> 2) * kNodeStride[2];
}

// The corners that are inside, as bits. None if any is unknown.
int CornersInside(const BlockDistances& distances, int cell) {
  int inside = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const Distance distance = distances[cell + CornerOffset(corner)];
    if (distance == kUnknownDistance) return 0;
    if (distance < 0) inside |= 1 << corner;
  }
  return inside;
}

// A vertex on a block's side, by the key of its edge.
using Shared = std::pair<uint64_t, uint32_t>;

struct Patch {
  Mesh mesh;
  std::vector<Shared> shared;
};

uint32_t AddVertex(const Block& block, int node, int axis, Patch& patch) {
  constexpr float kLeastShare = 0.02F;  // Keeps the vertices about a node apart.
  const float from = block.distances[node], to = block.distances[node + kNodeStride[axis]];
  const Vec3<int> place = NodeOf(block.index, node);
  const auto vertex = uint32_t(patch.mesh.vertices.size());
  patch.mesh.vertices.push_back(place.As<float>());
  patch.mesh.vertices.back()[axis] += Clamp(from / (from - to), kLeastShare, 1 - kLeastShare);
  if (place[(axis + 1) % 3] % kBlockCells == 0 || place[(axis + 2) % 3] % kBlockCells == 0)
    patch.shared.emplace_back(KeyOf(place) << 2 | axis, vertex);
  return vertex;
}

void March(const Block& block, Patch& patch) {
  std::array<uint32_t, size_t{3} * kBlockNodes> vertex_on{};
  vertex_on.fill(UINT32_MAX);
  const auto& cases = Cases();
  for (int cell = 0; cell < kBlockNodes; ++cell) {
    if (MaxComponent(NodeOf({}, cell)) == kBlockCells) continue;
    const Edges& edges = cases[CornersInside(block.distances, cell)];
    for (size_t k = 0; k < edges.size(); ++k) {
      const int node = cell + CornerOffset(edges[k] % 8), axis = edges[k] / 8;
      uint32_t& vertex = vertex_on[3 * node + axis];
      if (vertex == UINT32_MAX) vertex = AddVertex(block, node, axis, patch);
      if (k % 3 == 0) patch.mesh.faces.emplace_back();
      patch.mesh.faces.back()[k % 3] = vertex;
    }
  }
}

// Makes all faces use the first of the vertices that share a key.
void Weld(std::vector<Shared>& shared, Mesh& mesh) {
  tbb::parallel_sort(shared.begin(), shared.end());
  std::vector<uint32_t> welded(mesh.vertices.size());
  std::iota(welded.begin(), welded.end(), 0);
  ParallelFor(shared.size(), [&](size_t i) {
    size_t first = i;
    while (first > 0 && shared[first - 1].first == shared[i].first) --first;
    welded[shared[i].second] = shared[first].second;
  });
  ParallelFor(mesh.faces.size(), [&](size_t f) {
    for (uint32_t& vertex : mesh.faces[f]) vertex = welded[vertex];
  });
}

}  // namespace

Mesh MarchCubes(const std::deque<Block>& blocks) {
  constexpr size_t kBlocksPerPatch = 128;
  std::vector<Patch> patches(CeilDiv(blocks.size(), kBlocksPerPatch));
  const auto march = [&](size_t p) {
    for (size_t i = p * kBlocksPerPatch; i < Min(blocks.size(), (p + 1) * kBlocksPerPatch); ++i)
      March(blocks[i], patches[p]);
  };
  ParallelFor(patches.size(), march, 1);

  struct Start {
    size_t vertex, face, shared;
  };
  std::vector<Start> starts(1);
  for (const Patch& patch : patches) {
    const Start last = starts.back();
    starts.push_back({last.vertex + patch.mesh.vertices.size(), last.face + patch.mesh.faces.size(),
                      last.shared + patch.shared.size()});
  }
  Mesh mesh;
  std::vector<Shared> shared;
  ParallelInvoke([&] { mesh.faces.resize(starts.back().face); },
                 [&] {
                   mesh.vertices.resize(starts.back().vertex);
                   shared.resize(starts.back().shared);
                 });
  const auto join = [&](size_t p) {
    const Patch patch = std::move(patches[p]);
    auto [vertex, face, entry] = starts[p];
    const auto base = uint32_t(vertex);
    std::ranges::copy(patch.mesh.vertices, mesh.vertices.begin() + base);
    for (const auto& [a, b, c] : patch.mesh.faces)
      mesh.faces[face++] = {base + a, base + b, base + c};
    for (const auto& [key, own] : patch.shared) shared[entry++] = {key, base + own};
  };
  ParallelFor(patches.size(), join, 1);
  Weld(shared, mesh);
  return mesh;
}

}  // namespace splatkiln::meshing
