#include <gmock/gmock.h>

#include <algorithm>

#include "core/blocks/culling_renderer.h"
#include "core/blocks/partition.h"
#include "core/blocks/pieces.h"
#include "core/blocks/stage_recipes.h"
#include "core/cpu/backend.h"
#include "core/example/example_scene.h"
#include "core/math/random.h"
#include "core/model/cameras.h"
#include "core/model/layout.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "tests/must.h"

namespace splatkiln {
namespace {

// A strip of ground, 80 long and 4 wide, far from the origin. A photo from above shows 4 by 3.
struct Strip {
  Strip() {
    model.offset = {5e6, 0, -3e5};
    model.Resize(8000);
    for (size_t i = 0; i < model.size(); ++i) {
      const Vec3f random = Random(i).Uniform3();
      model.position[i] = {float(i) / 100, random.y / 10, 4 * random.z - 2};
      model.log_scale[i] = Random(~i).Normal3() * 0.7F - Vec3f{3, 3, 3};
      model.rotation[i] = {1, random.x, random.y, random.z};
      model.opacity_logit[i] = 2;
      model.sh[i] = random;
    }
    for (PhotoId id = 0; id < 80; ++id) {
      const Vec3d below = model.offset + Vec3d{id + 0.5, 0, 0};
      scene.train.push_back(
          {.camera = LookingAt({64, 48, 64, 64, 32, 24}, below - Vec3d{0, 4, 0}, below, {0, 0, 1}),
           .photo_id = id});
    }
  }

  Model model;
  Scene scene;
};

TEST(Partition, BlocksFillSpaceEvenlyAndHaveThePhotosThatSeeThem) {
  const Strip strip;
  const std::vector<Block> blocks =
      Must(DecodeBlocks(EncodeBlocks(Partition(strip.model, strip.scene, 5))));
  ASSERT_EQ(blocks.size(), 5);
  for (int i = 0; i < 1000; ++i) {
    const Vec3d point = strip.model.offset + Random(i).Normal3().As<double>() * std::exp(i / 50.0);
    EXPECT_EQ(std::ranges::count_if(blocks, [&](auto& one) { return one.region.Contains(point); }),
              1);
  }
  std::vector<Model> pieces;
  for (const Block& block : blocks) {
    Model own = strip.model, wider = strip.model;
    KeepWithin(block.region, own);
    KeepWithin(block.focus, wider);
    EXPECT_NEAR(own.size(), 1600, 2);
    EXPECT_NEAR(wider.size(), block.share * 8000, 2);
    EXPECT_GT(wider.size(), own.size());
    // Those above its 16 units, and the 2 at each end that look in.
    EXPECT_THAT(block.views.size(), testing::AllOf(testing::Ge(17), testing::Le(21)));
    EXPECT_TRUE(std::ranges::binary_search(block.views, int(own.position[800].x)));
    pieces.push_back(own);
  }
  Model whole = {.offset = strip.model.offset + Vec3d{0, 1, 0}};
  AddPieces(pieces, whole);
  ASSERT_EQ(whole.size(), strip.model.size());
  EXPECT_LT(Length(PositionOf(whole, 0) - PositionOf(pieces[0], 0)), 1e-5);
}

TEST(Partition, GivesFewerBlocksWherePhotosAreLacking) {
  Strip strip;
  strip.scene.train.resize(30);
  EXPECT_EQ(Partition(strip.model, strip.scene, 8).size(), 1);
}

TEST(CullingRenderer, DrawsWhatTheWholeModelWould) {
  const Strip strip;
  const auto backend = OpenCpuBackend();
  const TrainingFrame frame = TrainingFrame::Of(strip.scene);
  SessionRenderer whole(Must(backend->Open({.values = frame.Enter(strip.model)}, {})), frame,
                        false);
  // The first backend has room for some views only.
  CullingRenderer culling(*backend, 1 << 20, OpenCpuBackend(), strip.model, frame);
  const Vec3d middle = strip.model.offset + Vec3d{40, -0.3, 0};
  const Camera along =
      LookingAt({64, 48, 30, 30, 5, 40}, middle, middle + Vec3d{1, 0, 0}, {0, -1, 0});
  const Camera away =
      LookingAt(along, middle - Vec3d{0, 50, 0}, middle - Vec3d{0, 99, 0}, {1, 0, 0});
  for (const Camera& camera : {strip.scene.train[7].camera, along, away}) {
    const Frame expected = Must(whole.Render(camera, {})),
                actual = Must(culling.Render(camera, {}));
    float worst = 0;
    for (size_t i = 0; i < expected.color.size(); ++i)
      worst = std::max(worst, Length(actual.color.at(i) - expected.color[i]));
    EXPECT_LT(worst, 1e-6);
  }
  EXPECT_LT(Culler(strip.model).InView(strip.scene.train[7].camera).size(), 800);
}

TEST(Focus, AModelGrowsMoreThere) {
  Scene scene = MakeExampleScene(
      {.width = 48, .height = 36, .photos = 12, .points = 300, .scale = 10, .origin = {70, 0, 0}});
  const Recipe recipe = Must(
      MakeRecipe(Preset::kFast, scene,
                 {{"iterations", 100}, {"densification_interval", 10}, {"target_gaussians", 800}}));
  Region<double> half;
  half.min.x = 70;
  const auto grown_in_half = [&] {
    const auto backend = OpenCpuBackend();
    const auto trainer = Must(Trainer::Start(*backend, scene, recipe, SeedModel(scene, recipe)));
    while (!trainer->done()) Must(trainer->Advance());
    Model model = Must(trainer->ExportModel());
    KeepWithin(half, model);
    return double(model.size());
  };
  const double usually = grown_in_half();
  scene.focus = half;
  EXPECT_GT(grown_in_half(), 1.3 * usually);
}

TEST(BlocksNeeded, SplitsOnlyWhatDoesNotFitIntoBlocksThatDo) {
  Recipe whole;
  whole.max_gaussians = 10'000'000;
  EXPECT_EQ(BlocksNeeded(whole, 9'000'000), 1);
  EXPECT_EQ(BlocksNeeded(whole, 0), 1);
  const Strip strip;
  for (const int room : {7'000'000, 2'000'000}) {
    const int count = BlocksNeeded(whole, room);
    EXPECT_LE(count, 2 * whole.max_gaussians / room + 1);
    for (const Block& block : Partition(strip.model, strip.scene, count))
      EXPECT_LE(BlockKnobs({}, whole, strip.scene.train.size(), block).at("max_gaussians"), room);
  }
}

TEST(PhotosKeepToBlocks, InASurveyButNotRoundOneObject) {
  const Strip strip;
  EXPECT_TRUE(PhotosKeepToBlocks(strip.model, strip.scene, 4));
  const Scene ring = MakeExampleScene({.width = 48, .height = 36, .photos = 12, .points = 300});
  const Recipe recipe = Must(MakeRecipe(Preset::kFast, ring, {}));
  EXPECT_FALSE(PhotosKeepToBlocks(SeedModel(ring, recipe), ring, 4));
}

}  // namespace
}  // namespace splatkiln
