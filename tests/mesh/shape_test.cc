// Extraction, mending and simplifying, on distances that are given.
#include <gtest/gtest.h>

#include <numbers>

#include "core/math/random.h"
#include "core/mesh/atlas.h"
#include "core/mesh/marching_cubes.h"
#include "core/mesh/mend.h"
#include "core/mesh/simplify.h"
#include "core/mesh/texels.h"
#include "tests/mesh/audit.h"
#include "tests/must.h"

namespace splatkiln::meshing {
namespace {

const OnProgress kGoOn = [](std::string_view, int, int) { return absl::OkStatus(); };

// Of the nodes within `blocks` blocks of the origin. A distance is in voxels, and NaN is unknown.
Mesh MeshOf(int blocks, const std::function<float(Vec3<int>)>& distance) {
  std::deque<Block> volume;
  const int side = 2 * blocks;
  for (int b = 0; b < side * side * side; ++b) {
    Block& block = volume.emplace_back();
    block.index = {b % side - blocks, b / side % side - blocks, b / side / side - blocks};
    for (int i = 0; i < kBlockNodes; ++i) {
      const float value = distance(NodeOf(block.index, i));
      block.distances[i] =
          std::isnan(value) ? kUnknownDistance : Distance(int(Clamp(value, -4.F, 4.F) * 8000) | 1);
    }
  }
  return MarchCubes(volume);
}

float ToBall(Vec3<int> node, Vec3f center, float radius) {
  return Length(node.As<float>() - center) - radius;
}
double BallVolume(double radius) { return 4 * std::numbers::pi / 3 * std::pow(radius, 3); }

// Has every case of a cell, and is empty at its rim.
float Sponge(Vec3<int> node) {
  return Length(node.As<float>()) > 14 ? 1 : Random(KeyOf(node)).Uniform() - 0.5F;
}

TEST(MarchCubes, MakesABallThatFacesOutwards) {
  const Mesh mesh = MeshOf(2, [](Vec3<int> node) { return ToBall(node, {0.3F, 0, -0.2F}, 12); });
  const Audit audit = AuditOf(mesh);
  EXPECT_EQ(audit.faults() + audit.open_edges, 0);
  EXPECT_NEAR(audit.volume / BallVolume(12), 1, 0.01);
}

TEST(MarchCubes, JoinsEveryCaseOfACellToItsNeighbours) {
  const Mesh mesh = MeshOf(2, Sponge);
  const Audit audit = AuditOf(mesh);
  EXPECT_GT(mesh.faces.size(), 30000);
  EXPECT_EQ(audit.faults() + audit.open_edges, 0);
}

TEST(Mend, SplitsTheVerticesThatUnknownNodesPinch) {
  Mesh mesh = MeshOf(2, [](Vec3<int> node) {
    return Random(KeyOf(node)).Fork(1).Uniform() < 0.04 ? NAN : Sponge(node);
  });
  ASSERT_GT(AuditOf(mesh).pinched_vertices, 0);
  Mend(mesh, /*solid=*/false);
  EXPECT_GT(mesh.faces.size(), 15000);
  EXPECT_EQ(AuditOf(mesh).faults(), 0);
}

TEST(Mend, DropsIslandsAndClosesOnlySmallHoles) {
  const auto mended = [](float hole) {
    Mesh mesh = MeshOf(4, [&](Vec3<int> node) {
      if (ToBall(node, {0, 0, 24}, hole) < 0) return NAN;
      return Min(ToBall(node, {}, 24), ToBall(node, {26, 26, 26}, 2.5F));
    });
    EXPECT_GT(AuditOf(mesh).open_edges, 0);
    Mend(mesh, /*solid=*/false);
    for (const Vec3f vertex : mesh.vertices) EXPECT_LT(Length(vertex), 24.1);
    return AuditOf(mesh);
  };
  EXPECT_EQ(mended(2.5F).open_edges, 0);
  EXPECT_GT(mended(12).open_edges, 0);
}

TEST(Mend, FillsASolidsCavities) {
  Mesh mesh =
      MeshOf(2, [](Vec3<int> node) { return Max(ToBall(node, {}, 14), -ToBall(node, {}, 9)); });
  Mend(mesh, /*solid=*/true);
  EXPECT_NEAR(AuditOf(mesh).volume / BallVolume(14), 1, 0.01);
}

TEST(Smooth, TakesOutRipplesAndKeepsTheSize) {
  Mesh mesh = MeshOf(2, [](Vec3<int> node) {
    return ToBall(node, {}, 12) + 0.6F * (Random(KeyOf(node)).Uniform() - 0.5F);
  });
  const auto excess_area = [&] {
    double area = 0;
    for (const Face& face : mesh.faces) area += Length(mesh.AreaOf(face));
    return area / (4 * std::numbers::pi * 144) - 1;
  };
  const double before = excess_area();
  Smooth(mesh);
  EXPECT_LT(excess_area(), before / 2);
  EXPECT_NEAR(AuditOf(mesh).volume / BallVolume(12), 1, 0.01);
}

TEST(WidenSlivers, LeavesNoFaceThatIsALine) {
  Mesh mesh = {{{0, 0, 0}, {1, 0, 0}, {2, 0, 0}, {1, 1, 0}}, {{0, 2, 1}, {0, 1, 3}, {1, 2, 3}}};
  ASSERT_EQ(AuditOf(mesh).degenerate_faces, 1);
  WidenSlivers(mesh);
  EXPECT_EQ(AuditOf(mesh).faults(), 0);
  EXPECT_LT(Length(mesh.vertices[0]), 0.02);
}

TEST(Simplify, MeetsItsBudgetAndKeepsTheShape) {
  const Mesh ball = MeshOf(6, [](Vec3<int> node) { return ToBall(node, {}, 45); });
  ASSERT_GT(ball.faces.size(), 70000);  // Several runs, whose borders must stay joined.
  for (const size_t budget : {300, 2000}) {
    Mesh mesh = ball;
    Must(Simplify(mesh, budget, /*solid=*/false, kGoOn));
    EXPECT_LE(mesh.faces.size(), budget);
    EXPECT_GT(mesh.faces.size(), 0.8 * double(budget));
    const Audit audit = AuditOf(mesh);
    EXPECT_EQ(audit.faults() + audit.open_edges, 0);
    EXPECT_NEAR(audit.volume / BallVolume(45), 1, 25.0 / double(budget));
  }
}

TEST(Simplify, EndsWhenDroppingIslandsMeetsTheBudget) {
  Mesh mesh = MeshOf(2, [](Vec3<int> node) { return ToBall(node, {}, 12); });
  for (int i = 0; i < 210000; ++i) {
    const Vec3f corner = Vec3<int>{i % 500, i / 500, 5}.As<float>() * 6;
    const auto first = uint32_t(mesh.vertices.size());
    mesh.vertices.insert(mesh.vertices.end(), {corner, corner + Vec3f{4}, corner + Vec3f{0, 4}});
    mesh.faces.push_back({first, first + 1, first + 2});
  }
  Must(Simplify(mesh, 150000, /*solid=*/false, kGoOn));
  EXPECT_NEAR(AuditOf(mesh).volume / BallVolume(12), 1, 0.06);
}

TEST(Simplify, KeepsASpongeWatertight) {
  Mesh mesh = MeshOf(2, Sponge);
  Must(Simplify(mesh, 8000, /*solid=*/true, kGoOn));
  WidenSlivers(mesh);
  EXPECT_LE(mesh.faces.size(), 8000);
  const Audit audit = AuditOf(mesh);
  EXPECT_EQ(audit.faults() + audit.open_edges, 0);
}

TEST(Atlas, GivesNoTexelToTwoFacesOfASpiralRamp) {
  // It faces upwards throughout, and passes over itself.
  Mesh ramp;
  for (uint32_t i = 0; i < 100; ++i) {
    const float angle = 0.2F * float(i);
    for (const float radius : {10.F, 20.F})
      ramp.vertices.push_back({radius * std::cos(angle), radius * std::sin(angle), angle});
    if (i == 0) continue;
    ramp.faces.push_back({2 * i - 2, 2 * i - 1, 2 * i + 1});
    ramp.faces.push_back({2 * i - 2, 2 * i + 1, 2 * i});
  }
  const Atlas atlas = MakeAtlas(ramp, Topology(ramp), 3);
  EXPECT_LT(atlas.charts.size(), 20);
  std::vector<int> uses(size_t(atlas.width) * atlas.height);
  for (const auto& [a, b, c] : atlas.unwrapping.faces) {
    const auto& places = atlas.unwrapping.places;
    ForTexels({places[a], places[b], places[c]}, 0, [&](int x, int y, Vec3f, float outside) {
      if (outside < -0.01) ++uses.at(size_t(y) * atlas.width + x);
    });
  }
  EXPECT_EQ(std::ranges::max(uses), 1);
  EXPECT_NEAR(double(std::ranges::count(uses, 1)), 99 * 0.2 * 150 * 9, 1000);
}

}  // namespace
}  // namespace splatkiln::meshing
