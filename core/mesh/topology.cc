#include "core/mesh/topology.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "common/parallel.h"
#include "core/math/density.h"
#include "core/math/random.h"
#include "core/model/packing.h"

namespace splatkiln::meshing {

Topology::Topology(const Mesh& mesh)
    : starts_(mesh.vertices.size() + 1), corners_(3 * mesh.faces.size()), twins_(corners_.size()) {
  const auto counter = [&](size_t corner) {
    return std::atomic_ref(starts_[VertexAt(mesh, corner)]);
  };
  ParallelFor(corners_.size(), [&](size_t corner) { ++counter(corner); });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  ParallelFor(corners_.size(), [&](size_t corner) { corners_[--counter(corner)] = corner; });
  ParallelFor(mesh.vertices.size(), [&](size_t vertex) {
    std::sort(corners_.begin() + starts_[vertex], corners_.begin() + starts_[vertex + 1]);
  });
  // Every face at an edge is a face at the vertex that it leaves.
  ParallelFor(twins_.size(), [&](uint32_t edge) {
    const uint32_t end = VertexAt(mesh, NextCorner(edge));
    uint32_t twin = kOpen;
    int along = 0, against = 0;
    for (const uint32_t corner : CornersAt(VertexAt(mesh, edge))) {
      if (VertexAt(mesh, NextCorner(corner)) == end) ++along;
      if (VertexAt(mesh, PreviousCorner(corner)) != end) continue;
      twin = PreviousCorner(corner);
      ++against;
    }
    twins_[edge] = along > 1 || against > 1 ? kCrowded : twin;
  });
}

std::vector<Vec3f> VertexNormals(const Mesh& mesh, const Topology& topology, int smoothing) {
  std::vector<Vec3f> normals(mesh.vertices.size()), earlier(normals.size());
  for (int round = 0; round <= smoothing; ++round) {
    std::swap(normals, earlier);
    ParallelFor(normals.size(), [&](size_t vertex) {
      Vec3d sum = earlier[vertex].As<double>();
      for (const uint32_t corner : topology.CornersAt(vertex)) {
        sum += (round == 0 ? mesh.AreaOf(mesh.faces[corner / 3])
                           : earlier[VertexAt(mesh, NextCorner(corner))])
                   .As<double>();
      }
      normals[vertex] = Length(sum) > 0 ? Normalized(sum).As<float>() : Vec3f{0, 0, 1};
    });
  }
  return normals;
}

void DropUnusedVertices(Mesh& mesh) {
  std::vector<uint32_t> renamed(mesh.vertices.size());
  ParallelFor(mesh.faces.size(), [&](size_t f) {
    for (const uint32_t vertex : mesh.faces[f])
      std::atomic_ref(renamed[vertex]).store(1, std::memory_order_relaxed);
  });
  uint32_t count = 0;
  for (size_t vertex = 0; vertex < renamed.size(); ++vertex) {
    mesh.vertices[count] = mesh.vertices[vertex];
    count += std::exchange(renamed[vertex], count);
  }
  mesh.vertices.resize(count);
  ParallelFor(mesh.faces.size(), [&](size_t f) {
    for (uint32_t& vertex : mesh.faces[f]) vertex = renamed[vertex];
  });
}

void SortFacesByPlace(Mesh& mesh, int round) {
  Bounds bounds;
  for (const Vec3f vertex : mesh.vertices) bounds.Add(vertex);
  const float size = MaxComponent(bounds.high - bounds.low);
  const Vec3f origin = bounds.At(Random(round).Uniform3());
  std::vector<uint64_t> keys(mesh.faces.size());
  ParallelFor(keys.size(), [&](size_t f) {
    const uint64_t code = MortonKey((mesh.vertices[mesh.faces[f][0]] - origin) * (1 / size));
    keys[f] = code >> (kMortonBits - 32) << 32 | f;
  });
  tbb::parallel_sort(keys.begin(), keys.end());
  std::vector<Face> sorted(keys.size());
  ParallelFor(keys.size(), [&](size_t f) { sorted[f] = mesh.faces[uint32_t(keys[f])]; });
  mesh.faces = std::move(sorted);
}

}  // namespace splatkiln::meshing
