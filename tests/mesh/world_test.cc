// The whole chain, on the generated scene's true depth.
#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <set>

#include "core/cpu/mesh/fuser.h"
#include "core/mesh/draw.h"
#include "tests/mesh/audit.h"
#include "tests/mesh/truth.h"
#include "tests/must.h"

namespace splatkiln::meshing {
namespace {

const ExampleOptions kAlone = {
    .width = 128, .height = 96, .photos = 16, .surroundings = Surroundings::kNone};
const OnProgress kGoOn = [](std::string_view, int, int) { return absl::OkStatus(); };
constexpr double kPixel = 0.032;  // On the objects.

TexturedMesh MeshOf(TracedWorld& world, const MeshOptions& options = {}) {
  return Must(world.MakeMesh(*cpu::MakeFuser(), options));
}

// The mean error in levels, from between two of the photos' places, where the objects are.
double ColorError(const TexturedMesh& mesh, ExampleOptions example) {
  example.photos *= 2;
  const Camera camera = ExampleCamera(example, 3);
  const Photo truth = TraceExampleView(example, camera).photo;
  const Photo drawn = DrawMesh(mesh, camera).textured;
  double sum = 0, count = 0;
  for (size_t i = 0; i < truth.rgb.size(); ++i) {
    if (!truth.alpha.empty() && truth.alpha[i / 3] < 255) continue;
    sum += std::abs(truth.rgb[i] - drawn.rgb[i]);
    ++count;
  }
  return sum / count;
}

TEST(World, ObjectsAloneGetTheirShapeAndColors) {
  TracedWorld world(kAlone);
  const TexturedMesh mesh = MeshOf(world);
  EXPECT_EQ(AuditOf(mesh.shape).faults(), 0);
  EXPECT_GT(CompareWithTruth(mesh.shape, kPixel).FScore(), 0.93);
  EXPECT_LT(ColorError(mesh, kAlone), 4);
}

TEST(World, TheBackgroundIsThereButCoarser) {
  TracedWorld world({.width = 96, .height = 72, .photos = 24});
  const TexturedMesh mesh = MeshOf(world);
  EXPECT_EQ(AuditOf(mesh.shape).faults(), 0);
  EXPECT_LT(ColorError(mesh, world.example), 5);
  size_t on_dome = 0;
  for (const Vec3f vertex : mesh.shape.vertices) {
    if (Length(vertex) < 3 || vertex.z < 0) continue;
    EXPECT_NEAR(Length(vertex), 7, 0.2);
    ++on_dome;
  }
  EXPECT_GT(on_dome, 50);
}

TEST(World, ASolidIsWatertightAndStandsOnItsFloor) {
  TracedWorld world(kAlone);
  const TexturedMesh mesh = MeshOf(world, {.most_triangles = 1500, .solid = true});
  const Audit audit = AuditOf(mesh.shape);
  EXPECT_LE(mesh.shape.faces.size(), 1500);
  EXPECT_EQ(audit.faults() + audit.open_edges, 0);
  // The three balls and the box hold 1.824, and a little is hidden beneath them.
  EXPECT_NEAR(audit.volume, 1.85, 0.12);
  EXPECT_NEAR(std::ranges::min(mesh.shape.vertices, {}, &Vec3f::z).z, -0.6, 0.01);
}

TEST(World, ExposureIsEvenedOut) {
  TracedWorld world(kAlone);
  for (size_t i = 0; i < world.views.size(); ++i) {
    for (uint8_t& level : world.views[i].photo.rgb)
      level = uint8_t(Min(level * (i % 4 < 2 ? 1.2 : 0.8) + 0.5, 255.0));
  }
  EXPECT_LT(ColorError(MeshOf(world), kAlone), 4.5);  // It is over 20 in each photo.
}

TEST(World, WhatIsMaskedGivesNeitherShapeNorColor) {
  TracedWorld world(kAlone);
  for (size_t i = 0; i < world.views.size(); i += 2) {
    Photo& photo = world.views[i].photo;
    photo.weight.assign(photo.alpha.size(), 0);
    std::ranges::fill(photo.rgb, 100);
  }
  EXPECT_LT(ColorError(MeshOf(world), kAlone), 5);
  for (View& view : world.views) view.photo.weight.assign(view.photo.alpha.size(), 0);
  EXPECT_TRUE(absl::IsFailedPrecondition(world.MakeMesh(*cpu::MakeFuser()).status()));
}

TEST(World, TheCapturesUnitsAndOriginDoNotMatter) {
  ExampleOptions far = kAlone;
  far.scale = 250;
  far.origin = {5e5, 4e6, 300};
  TracedWorld world(far);
  TexturedMesh mesh = MeshOf(world);
  EXPECT_LT(ColorError(mesh, far), 4);
  for (Vec3f& vertex : mesh.shape.vertices) vertex = vertex * (1.F / 250);
  EXPECT_GT(CompareWithTruth(mesh.shape, kPixel).FScore(), 0.93);
}

TEST(World, PhotosThatAreNotInMemoryAreDecoded) {
  TracedWorld world(kAlone);
  const TexturedMesh held = MeshOf(world);
  for (View& view : world.views) {
    view.source = std::make_shared<PhotoSource>(
        PhotoSource{[photo = std::exchange(view.photo, {})] { return photo; }});
  }
  EXPECT_NEAR(ColorError(MeshOf(world), kAlone), ColorError(held, kAlone), 0.05);
}

TEST(World, OfManyPanoramasEveryFaceIsChosen) {
  constexpr int kFaces = 6;
  TracedWorld world({.width = 8, .height = 6, .photos = kFaces});
  std::vector<Shot> shots(size_t{320} * kFaces);
  for (size_t i = 0; i < shots.size(); ++i) shots[i] = world.Shots()[i % kFaces];
  const Stage stage = Must(SetStage(world, shots, {.radius = 1}, /*alone=*/true, SIZE_MAX, kGoOn));
  std::set<const Photo*> faces;
  for (const DepthMap& map : stage.maps) faces.insert(map.photo.get());
  EXPECT_LT(stage.maps.size(), shots.size());
  EXPECT_EQ(faces.size(), kFaces);
}

TEST(World, ThreadsChangeNoBit) {
  TracedWorld world(kAlone);
  const TexturedMesh mesh = MeshOf(world);
  const tbb::global_control one(tbb::global_control::max_allowed_parallelism, 1);
  const TexturedMesh again = MeshOf(world);
  EXPECT_EQ(mesh.shape.faces, again.shape.faces);
  EXPECT_EQ(mesh.texture.rgb, again.texture.rgb);
}

TEST(World, TheLatticeGrowsCoarserToFitItsMemory) {
  TracedWorld world(kAlone);
  const Subject subject = {.up = {0, 0, 1}, .radius = 1.67, .half_height = 0.7};
  const Stage stage =
      Must(SetStage(world, world.Shots(), subject, /*alone=*/true, SIZE_MAX, kGoOn));
  const Fineness fine = {.voxel = 0.004F, .least_truncation = 0.05F};
  const Volume volume = Must(FuseVolume(*cpu::MakeFuser(), stage, fine, false, 8000, kGoOn));
  EXPECT_GT(volume.rule.lattice.voxel, 0.01);
  EXPECT_GT(volume.blocks.size(), 50);
  EXPECT_LT(volume.blocks.size(), 400);
}

}  // namespace
}  // namespace splatkiln::meshing
