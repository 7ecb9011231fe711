#include "core/cpu/backend.h"
#include "tests/backend/conformance.h"
#include "tests/mesh/audit.h"
#include "tests/mesh/truth.h"

namespace splatkiln::meshing {
namespace {

TEST_P(Conformance, FusesTheDistanceToAWallOverSeveralPasses) {
  constexpr float kWall = 0.25F;
  const std::vector<DepthPixel> pixels(size_t{64} * 48, DepthPixel(100 + kWall, 1));
  const DepthView view = {{64, 48, 3000, 3000, 32, 24, Mat3f::Identity(), {0, 0, 100}},
                          pixels.data()};
  const FusionRule rule = {.lattice = {0.002F}, .truncation = 0.1F, .least_views = 2, .reach = 1};
  std::vector<BlockIndex> blocks(4500);
  for (int i = 0; i < 4500; ++i) blocks[i] = {i % 15 - 7, i / 15 % 10 - 5, i / 150};
  std::vector<BlockDistances> distances(blocks.size());
  const auto fuser = backend_->OpenFuser();
  ASSERT_TRUE(fuser->Load({view, view}).ok());
  ASSERT_TRUE(fuser->Fuse(rule, blocks, distances.data()).ok());
  for (size_t b = 0; b < blocks.size(); ++b) {
    const int node = int(b % kBlockNodes);
    const float expected = (kWall - 0.002F * float(NodeOf(blocks[b], node).z)) / rule.truncation;
    if (expected < -1.01F) {
      ASSERT_EQ(distances[b][node], kUnknownDistance);
    } else if (expected > -0.99F) {
      ASSERT_NEAR(distances[b][node] / 32767.0, Min(expected, 1.F), 1e-3);
    }
  }
}

TEST_P(Conformance, MakesTheCpusMesh) {
  for (const bool solid : {false, true}) {
    TracedWorld world(
        {.photos = 12, .surroundings = solid ? Surroundings::kNone : Surroundings::kGroundAndDome});
    const Mesh mesh = ValueOf(world.MakeMesh(*backend_->OpenFuser(), {.solid = solid})).shape;
    const Mesh cpus =
        ValueOf(world.MakeMesh(*OpenCpuBackend()->OpenFuser(), {.solid = solid})).shape;
    const Audit audit = AuditOf(mesh);
    EXPECT_EQ(audit.faults() + (solid ? audit.open_edges : 0), 0);
    // Simplifying turns a last bit into another choice of vertices on the same surface.
    ExpectAtMost("faces", std::abs(double(mesh.faces.size()) / double(cpus.faces.size()) - 1),
                 0.03);
    ExpectAtMost("volume", std::abs(audit.volume / AuditOf(cpus).volume - 1), 0.01);
    const auto score = [](const Mesh& own) { return CompareWithTruth(own, 0.06).FScore(); };
    ExpectAtMost("F-score", std::abs(score(mesh) - score(cpus)), 0.005);
  }
}

}  // namespace
}  // namespace splatkiln::meshing
