#include "core/mesh/mend.h"

#include <algorithm>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "common/parallel.h"
#include "core/math/random.h"
#include "core/mesh/topology.h"

namespace splatkiln::meshing {
namespace {

using Marks = std::vector<uint8_t>;

Marks MarkWhere(size_t count, absl::FunctionRef<bool(uint32_t)> condition) {
  Marks marks(count);
  ParallelFor(count, [&](size_t i) { marks[i] = condition(i) ? 1 : 0; });
  return marks;
}

// Says whether there were any.
bool DropFaces(Mesh& mesh, const Marks& dropped) {
  size_t count = 0;
  for (size_t f = 0; f < mesh.faces.size(); ++f) {
    if (f >= dropped.size() || dropped[f] == 0) mesh.faces[count++] = mesh.faces[f];
  }
  const bool any = count < mesh.faces.size();
  mesh.faces.resize(count);
  return any;
}

// Simplifying flattens thin parts into faces that lie back to back, and pinches narrow ones.
Topology DropCrowdedFaces(Mesh& mesh) {
  Topology topology(mesh);
  const auto has_a_back = [&](uint32_t f) {
    const Face face = mesh.faces[f];
    return std::ranges::any_of(topology.CornersAt(face[0]), [&](uint32_t corner) {
      return VertexAt(mesh, NextCorner(corner)) == face[2] &&
             VertexAt(mesh, PreviousCorner(corner)) == face[1];
    });
  };
  if (DropFaces(mesh, MarkWhere(mesh.faces.size(), has_a_back))) topology = Topology(mesh);
  const auto is_crowded = [&](uint32_t f) {
    return std::ranges::any_of(std::array{3 * f, 3 * f + 1, 3 * f + 2}, [&](uint32_t edge) {
      return topology.Twin(edge) == Topology::kCrowded;
    });
  };
  if (DropFaces(mesh, MarkWhere(mesh.faces.size(), is_crowded))) topology = Topology(mesh);
  return topology;
}

// The corners at one vertex whose faces are joined to that of `first`.
absl::InlinedVector<uint32_t, 16> FanOf(const Topology& topology, uint32_t first) {
  absl::InlinedVector<uint32_t, 16> fan = {first};
  for (uint32_t twin = topology.Twin(first); twin != Topology::kOpen;
       twin = topology.Twin(fan.back())) {
    if (NextCorner(twin) == first) return fan;
    fan.push_back(NextCorner(twin));
  }
  for (uint32_t corner = topology.Twin(PreviousCorner(first)); corner != Topology::kOpen;
       corner = topology.Twin(PreviousCorner(corner))) {
    fan.push_back(corner);
  }
  return fan;
}

// Gives each further fan a vertex of its own, a little apart, since STL joins faces by position.
// The twins stay true.
void SplitPinches(Mesh& mesh, const Topology& topology) {
  constexpr float kGap = 0.05F;
  const Marks pinched = MarkWhere(mesh.vertices.size(), [&](uint32_t vertex) {
    const auto corners = topology.CornersAt(vertex);
    return !corners.empty() && FanOf(topology, corners[0]).size() < corners.size();
  });
  for (uint32_t vertex = 0; vertex < pinched.size(); ++vertex) {
    if (pinched[vertex] == 0) continue;
    const auto corners = topology.CornersAt(vertex);
    for (const uint32_t first : corners) {
      if (VertexAt(mesh, first) != vertex) continue;
      const auto fan = FanOf(topology, first);
      if (std::ranges::count(fan, corners[0]) > 0) continue;
      for (const uint32_t corner : fan) mesh.faces[corner / 3][corner % 3] = mesh.vertices.size();
      mesh.vertices.push_back(mesh.vertices[vertex] + Normalized(Random(first).Normal3()) * kGap);
    }
  }
}

// For each vertex, the lowest one that it is joined to.
std::vector<uint32_t> Pieces(const Mesh& mesh) {
  std::vector<uint32_t> parent(mesh.vertices.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](uint32_t vertex) {
    while (parent[vertex] != vertex) vertex = parent[vertex] = parent[parent[vertex]];
    return vertex;
  };
  for (const auto& [a, b, c] : mesh.faces) {
    const std::array roots = {root(a), root(b), root(c)};
    const uint32_t lowest = std::ranges::min(roots);
    for (const uint32_t other : roots) parent[other] = lowest;
  }
  for (uint32_t& above : parent) above = parent[above];
  return parent;
}

// Marks their faces, and returns the area below which a piece is one.
double FindIslands(const Mesh& mesh, bool solid, Marks& islands) {
  constexpr double kLeastArea = 600;
  constexpr double kAlwaysBelow = 0.002, kNeverAbove = 0.02;  // Shares of the largest piece.
  const std::vector<uint32_t> pieces = Pieces(mesh);
  std::vector<double> areas(pieces.size()), volumes(pieces.size());
  for (const Face& face : mesh.faces) {
    const uint32_t piece = pieces[face[0]];
    const Vec3f area = mesh.AreaOf(face);
    areas[piece] += Length(area);
    volumes[piece] += Dot(area, mesh.vertices[face[0]] - mesh.vertices[piece]);
  }
  const double largest = std::ranges::max(areas);
  const double least = Clamp(kLeastArea, largest * kAlwaysBelow, largest * kNeverAbove);
  islands = MarkWhere(mesh.faces.size(), [&](uint32_t f) {
    const uint32_t piece = pieces[mesh.faces[f][0]];
    return areas[piece] < least || (solid && volumes[piece] < 0 && areas[piece] < largest);
  });
  return least;
}

// Spans each with a fan about a new vertex, whose edges no other face can have.
void CloseHoles(Mesh& mesh, const Topology& topology, const Marks& islands, double longest_rim) {
  std::vector<uint32_t> next(mesh.vertices.size(), Topology::kOpen), rim;
  ParallelFor(3 * mesh.faces.size(), [&](uint32_t edge) {
    if (topology.Twin(edge) == Topology::kOpen && islands[edge / 3] == 0)
      next[VertexAt(mesh, edge)] = VertexAt(mesh, NextCorner(edge));
  });
  for (uint32_t first = 0; first < next.size(); ++first) {
    rim.clear();
    Vec3d middle{};
    double length = 0;
    for (uint32_t at = first; next[at] != Topology::kOpen;
         at = std::exchange(next[at], Topology::kOpen)) {
      rim.push_back(at);
      const Vec3d from = mesh.vertices[at].As<double>(), to = mesh.vertices[next[at]].As<double>();
      middle += (from + to) * Length(to - from);
      length += Length(to - from);
    }
    if (rim.empty() || length > longest_rim) continue;
    for (size_t k = 0; k < rim.size(); ++k)
      mesh.faces.push_back({rim[(k + 1) % rim.size()], rim[k], uint32_t(mesh.vertices.size())});
    mesh.vertices.push_back((middle * (0.5 / length)).As<float>());
  }
}

float LongestEdge(const Mesh& mesh, const Face& face) {
  const auto length = [&](int k) {
    return Length(mesh.vertices[face[k]] - mesh.vertices[face[(k + 1) % 3]]);
  };
  return std::max({length(0), length(1), length(2)});
}

}  // namespace

void Mend(Mesh& mesh, bool solid) {
  const Topology topology = DropCrowdedFaces(mesh);
  if (mesh.faces.empty()) return;
  SplitPinches(mesh, topology);
  Marks islands;
  const double least_area = FindIslands(mesh, solid, islands);
  // Too short for the outline of a flat piece that is kept.
  CloseHoles(mesh, topology, islands, solid ? INFINITY : 3 * std::sqrt(least_area));
  DropFaces(mesh, islands);
  DropUnusedVertices(mesh);
}

void Smooth(Mesh& mesh) {
  constexpr float kInwards = 0.65F, kOutwards = -0.68F;  // Taubin's two steps.
  const Topology topology(mesh);
  std::vector<Vec3f> moved(mesh.vertices.size());
  for (const float step : {kInwards, kOutwards, kInwards, kOutwards, kInwards, kOutwards}) {
    ParallelFor(moved.size(), [&](size_t vertex) {
      const auto corners = topology.CornersAt(vertex);
      const Vec3f own = mesh.vertices[vertex];
      Vec3f pull{};
      for (const uint32_t corner : corners) {
        for (const uint32_t other : {NextCorner(corner), PreviousCorner(corner)})
          pull += mesh.vertices[VertexAt(mesh, other)] - own;
      }
      moved[vertex] = own + pull * (step / float(Max<size_t>(2 * corners.size(), 1)));
    });
    std::swap(moved, mesh.vertices);
  }
}

void WidenSlivers(Mesh& mesh) {
  constexpr float kLeastWidth = 1e-4F;  // Of the length.
  constexpr int kMostRounds = 12;
  for (int round = 0; round < kMostRounds; ++round) {
    const Marks slivers = MarkWhere(mesh.faces.size(), [&](uint32_t f) {
      const Face& face = mesh.faces[f];
      return 2 * Length(mesh.AreaOf(face)) <= kLeastWidth * Square(LongestEdge(mesh, face));
    });
    if (std::ranges::count(slivers, 1) == 0) return;
    for (size_t f = 0; f < slivers.size(); ++f) {
      if (slivers[f] == 0) continue;
      Vec3f& corner = mesh.vertices[mesh.faces[f][round % 3]];
      // Far from the origin, a float has no smaller steps.
      const float step =
          Max(10 * kLeastWidth * LongestEdge(mesh, mesh.faces[f]), 4e-7F * Length(corner));
      corner += Random(f * kMostRounds + round).Normal3() * step;
    }
  }
}

}  // namespace splatkiln::meshing
