// meshoptimizer works on one thread, so each round gives it many runs of neighbouring faces, with
// the vertices between the runs held still. The next round cuts the mesh in other places.
#include "core/mesh/simplify.h"

#include <meshoptimizer.h>

#include <algorithm>
#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/mesh/mend.h"
#include "core/mesh/topology.h"

namespace splatkiln::meshing {
namespace {

constexpr size_t kFacesPerRun = 16384;
constexpr uint32_t kUnused = UINT32_MAX, kBetweenRuns = UINT32_MAX - 1;

// For each vertex, the run that uses it.
std::vector<uint32_t> Owners(const Mesh& mesh) {
  std::vector<uint32_t> owners(mesh.vertices.size(), kUnused);
  ParallelFor(mesh.faces.size(), [&](size_t f) {
    const auto run = uint32_t(f / kFacesPerRun);
    for (const uint32_t vertex : mesh.faces[f]) {
      const std::atomic_ref owner(owners[vertex]);
      uint32_t seen = owner.load(std::memory_order_relaxed);
      if (seen == kUnused && owner.compare_exchange_strong(seen, run)) continue;
      if (seen != run) owner.store(kBetweenRuns, std::memory_order_relaxed);
    }
  });
  return owners;
}

std::vector<Face> ReduceRun(const Mesh& mesh, absl::Span<const Face> run,
                            const std::vector<uint32_t>& owners, float tolerance, double share) {
  absl::flat_hash_map<uint32_t, uint32_t> local_of(run.size());
  std::vector<uint32_t> global_of, indices;
  for (const Face& face : run) {
    for (const uint32_t vertex : face) {
      const auto [entry, is_new] = local_of.try_emplace(vertex, global_of.size());
      if (is_new) global_of.push_back(vertex);
      indices.push_back(entry->second);
    }
  }
  std::vector<Vec3f> positions(global_of.size());
  std::ranges::transform(global_of, positions.begin(),
                         [&](uint32_t v) { return mesh.vertices[v]; });
  // meshoptimizer never moves a position that three vertices have. Its option to hold borders would
  // also hold the mesh's own, which are ragged.
  for (const uint32_t vertex : global_of) {
    if (owners[vertex] == kBetweenRuns) positions.insert(positions.end(), 2, mesh.vertices[vertex]);
  }
  const float extent = meshopt_simplifyScale(&positions[0].x, positions.size(), sizeof(Vec3f));
  std::vector<uint32_t> kept(indices.size());
  kept.resize(meshopt_simplify(
      kept.data(), indices.data(), indices.size(), &positions[0].x, positions.size(), sizeof(Vec3f),
      3 * size_t(Min(share, 1.0) * double(run.size())), tolerance / extent, 0, nullptr));
  std::vector<Face> faces(kept.size() / 3);
  for (size_t i = 0; i < kept.size(); ++i) faces[i / 3][i % 3] = global_of[kept[i]];
  return faces;
}

// Each run moves by no more than `tolerance`, and stops at `share` of its faces.
void Reduce(Mesh& mesh, int round, float tolerance, double share) {
  SortFacesByPlace(mesh, round);
  const std::vector<uint32_t> owners = Owners(mesh);
  std::vector<std::vector<Face>> runs(CeilDiv(mesh.faces.size(), kFacesPerRun));
  const auto reduce = [&](size_t r) {
    const auto run = absl::MakeConstSpan(mesh.faces).subspan(r * kFacesPerRun, kFacesPerRun);
    runs[r] = ReduceRun(mesh, run, owners, tolerance, share);
  };
  ParallelFor(runs.size(), reduce, 1);
  mesh.faces.clear();
  for (const auto& run : runs) mesh.faces.insert(mesh.faces.end(), run.begin(), run.end());
  DropUnusedVertices(mesh);
}

}  // namespace

absl::Status Simplify(Mesh& mesh, size_t most_faces, bool solid, const OnProgress& on_progress) {
  constexpr int kMostRounds = 60;
  constexpr double kNearlyThere = 1.3;
  constexpr size_t kQuickToMend = 200000;
  constexpr float kUnseen = 0.15F;  // In voxels.
  float tolerance = kUnseen;
  const auto budget = double(most_faces);
  double aim = 0.99 * budget;  // Mending adds a few faces.
  for (int round = 0; round < kMostRounds && !mesh.faces.empty(); ++round) {
    RETURN_IF_ERROR(on_progress("simplifying", round, 0));
    const double excess = double(mesh.faces.size()) / aim;
    if (round < 2 && excess < kNearlyThere) {
      Reduce(mesh, round, tolerance, 0);
    } else if (excess < kNearlyThere) {
      Reduce(mesh, round, tolerance *= 2, 1 / excess);
    } else {
      // Faces fall about as the tolerance grows, and the first round's fall much faster.
      if (round > 0) tolerance *= float(Min(excess / 1.1, 2.5));
      Reduce(mesh, round, tolerance, round == 0 ? 0 : 0.9 / excess);
    }
    const bool fits = round > 0 && mesh.faces.size() <= most_faces;
    if (fits || round == 1 || mesh.faces.size() < kQuickToMend) Mend(mesh, solid);
    if (round > 0 && mesh.faces.size() <= most_faces) break;
    if (fits) aim *= 0.98 * budget / double(mesh.faces.size());
  }
  if (mesh.faces.empty()) {
    return absl::FailedPreconditionError(
        "the photos agree on no surface of the model. Train it with --mesh, or on more photos.");
  }
  if (mesh.faces.size() <= most_faces) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the shape has too many pieces and holes for %d triangles. Give --mesh-triangles %d or more.",
      most_faces, 2 * mesh.faces.size()));
}

}  // namespace splatkiln::meshing
