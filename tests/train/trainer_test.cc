// Seeding, the training frame and the loop, on the CPU backend.
#include "core/train/trainer.h"

#include <gmock/gmock.h>

#include "core/cpu/backend.h"
#include "core/example/example_scene.h"
#include "core/math/quantile.h"
#include "core/train/seed_model.h"
#include "tests/backend/small_scene.h"

namespace splatkiln {
namespace {

using testing::Contains;
using testing::HasSubstr;

// The small scene, with each point at point * scale + origin.
Scene MovedScene(double scale, Vec3d origin) {
  Scene scene = SmallScene();
  for (auto* views : {&scene.train, &scene.test}) {
    for (View& view : *views) {
      view.camera.translation = view.camera.translation * scale - view.camera.rotation * origin;
    }
  }
  for (SeedPoint& point : scene.points) point.position = point.position * scale + origin;
  return scene;
}

Vec3d PositionOf(const Model& model, size_t i) {
  return model.position[i].As<double>() + model.offset;
}

TEST(SeedModel, GivesEachPointItsColorAndTheSizeOfItsGaps) {
  Scene scene = SmallScene();
  scene.points.clear();
  for (const double x : {0, 1, 2, 4, 40}) scene.points.push_back({{x, 0, 0}, {255, 0, 51}});
  const Model model = SeedModel(scene, {});
  ASSERT_EQ(model.size(), 5);
  EXPECT_LT(Length(PositionOf(model, 3) - Vec3d{4, 0, 0}), 1e-5);
  EXPECT_NEAR(std::exp(model.log_scale[0].y), std::sqrt((1 + 4 + 16) / 3.0), 1e-5);
  EXPECT_NEAR(ColorFromDc(model.sh[0].z), 0.2, 1e-6);
  EXPECT_NEAR(Sigmoid(model.opacity_logit[0]), 0.1, 1e-6);
}

TEST(SeedModel, GivesCoincidentPointsASizeAndKeepsToTheCap) {
  Scene scene = SmallScene();
  scene.points.assign(50, {});
  const Model model = SeedModel(scene, {.max_gaussians = 20});
  ASSERT_EQ(model.size(), 10);  // Half of the cap is left for growth.
  EXPECT_TRUE(std::isfinite(model.log_scale[0].x));
}

TEST(SeedModel, WithoutPointsFillsTheSubjectsBoxOrElseTheCamerasSight) {
  Scene scene = SmallScene();
  scene.points.clear();
  scene.subject_bounds = Box{{1, 1, 1}, {3, 3, 3}};
  Model model = SeedModel(scene, {.max_gaussians = 400});
  ASSERT_GT(model.size(), 100);
  for (size_t i = 0; i < model.size(); ++i) {
    const Vec3d offset = PositionOf(model, i) - Vec3d{2, 2, 2};
    EXPECT_LT(MaxComponent(offset * offset), 1.0001);
  }

  scene.subject_bounds.reset();
  scene.train.resize(1);
  const Camera& camera = scene.train[0].camera;
  model = SeedModel(scene, {.max_gaussians = 400});
  ASSERT_GT(model.size(), 100);
  for (size_t i = 0; i < model.size(); ++i) {
    const Vec3d point = camera.ToCamera(PositionOf(model, i));
    const auto [x, y] = camera.ToPixel(point);
    EXPECT_TRUE(point.z > 0 && x > 0 && y > 0 && x < camera.width && y < camera.height);
  }
}

TEST(SeedModel, TakesTheColorsOfBlackPointsFromThePhotos) {
  Scene scene = SmallScene();
  const Model truth = SeedModel(scene, {});
  for (SeedPoint& point : scene.points) point.color = {};
  const Model model = SeedModel(scene, {});
  std::vector<float> errors(model.size());
  for (size_t i = 0; i < model.size(); ++i)
    errors[i] = Length(model.sh[i] - truth.sh[i]) * float(kSh0);
  EXPECT_LT(Quantile(errors, 0.75), 0.1);
}

class TrainerTest : public testing::Test {
 protected:
  static Recipe RecipeFor(const Scene& scene, Knobs knobs = {}, Preset preset = Preset::kFast) {
    knobs.emplace("iterations", 100);
    return MakeRecipe(preset, scene, knobs).value();
  }

  std::unique_ptr<Trainer> Start(const Scene& scene, const Recipe& recipe) {
    return Trainer::Start(*backend_, scene, recipe, SeedModel(scene, recipe)).value();
  }

  static Model Finish(Trainer& trainer) {
    while (!trainer.done()) (void)trainer.Advance().value();
    return trainer.ExportModel().value();
  }

  static double HeldOutPsnr(Renderer& renderer, const Scene& scene) {
    double total = 0;
    for (const View& view : scene.test) total += renderer.Compare(view, scene.background)->psnr;
    return total / double(scene.test.size());
  }

  // Of the exported model, as a viewer would load it.
  double TrainedPsnr(const Scene& scene) {
    const Model model = Finish(*Start(scene, RecipeFor(scene)));
    return HeldOutPsnr(*OpenRenderer(*backend_, model).value(), scene);
  }

  std::unique_ptr<Backend> backend_ = OpenCpuBackend();
};

TEST_F(TrainerTest, UnitsAndOriginDoNotMatter) {
  const double plain = TrainedPsnr(SmallScene());
  const auto untrained = Start(SmallScene(), RecipeFor(SmallScene()));
  EXPECT_GT(plain, HeldOutPsnr(untrained->renderer(), SmallScene()) + 3);
  // Rounding sends the runs apart by about as much as another seed would.
  EXPECT_NEAR(TrainedPsnr(MovedScene(1000, {})), plain, 0.4);
  EXPECT_NEAR(TrainedPsnr(MovedScene(0.001, {})), plain, 0.4);
  EXPECT_NEAR(TrainedPsnr(MovedScene(1, {5e5, 4e6, 300})), plain, 0.4);
}

TEST_F(TrainerTest, DepthComesInTheCapturesUnits) {
  const auto middle_depth = [&](const Scene& scene) {
    const auto trainer = Start(scene, RecipeFor(scene));
    const Frame frame =
        *trainer->renderer().Render(scene.test[0].camera, {.depth_and_alpha = true});
    return frame.depth.at(frame.width * (frame.height + 1) / 2);
  };
  EXPECT_NEAR(middle_depth(MovedScene(100, {7, 8, 9})) / middle_depth(SmallScene()), 100, 0.1);
}

TEST_F(TrainerTest, The3dFilterIsBakedIntoTheModel) {
  const Scene& scene = SmallScene();
  const auto trainer = Start(scene, RecipeFor(scene, {{"filter_3d", 1}}));
  const Model model = Finish(*trainer);
  const double filtered = HeldOutPsnr(trainer->renderer(), scene);
  EXPECT_NEAR(HeldOutPsnr(*OpenRenderer(*backend_, model).value(), scene), filtered, 0.002);
  EXPECT_GT(filtered, TrainedPsnr(scene) - 1);
  const Model unbaked = TrainingFrame::Of(scene).Leave(trainer->SaveCheckpoint()->values);
  EXPECT_GT(std::abs(HeldOutPsnr(*OpenRenderer(*backend_, unbaked).value(), scene) - filtered),
            0.02);
}

TEST_F(TrainerTest, ResumingGivesTheSameBits) {
  for (const Preset preset : {Preset::kFast, Preset::kPaper}) {
    const Recipe recipe =
        RecipeFor(SmallScene(), {{"densify_from_iter", 0}, {"densification_interval", 21}}, preset);
    const auto trainer = Start(SmallScene(), recipe);
    constexpr int kPause = 50;
    while (trainer->Advance(kPause).value().step < kPause) continue;
    const Checkpoint checkpoint = trainer->SaveCheckpoint().value();
    ASSERT_EQ(checkpoint.step, kPause);
    const auto resumed = Trainer::Resume(*backend_, SmallScene(), recipe, checkpoint).value();
    EXPECT_TRUE(Finish(*resumed).opacity_logit == Finish(*trainer).opacity_logit);
  }
}

TEST_F(TrainerTest, MinWeightPrunesWithRoundsShorterThanAPass) {
  const auto count = [&](double min_weight) {
    const Knobs knobs = {
        {"densification_interval", 10}, {"max_growth", 0}, {"min_weight", min_weight}};
    return Finish(*Start(SmallScene(), RecipeFor(SmallScene(), knobs))).size();
  };
  const size_t all = count(0);
  EXPECT_LT(count(20), all * 0.9);
  // No Gaussian goes only because the round's ten views did not show it.
  EXPECT_GT(count(1e-6), all * 0.98);
}

TEST_F(TrainerTest, EmptySpaceIsEmptyOnAnotherBackground) {
  Scene scene = MakeExampleScene({.width = 64, .height = 48, .surroundings = Surroundings::kNone});
  scene.points = SmallScene().points;  // Also on the ground and the dome, as masks leave them.
  Scene white = scene;
  white.background = {1, 1, 1};
  const auto psnr_on_white = [&](Knobs knobs) {
    knobs.insert({{"iterations", 200}, {"max_gaussians", 4000}});
    const auto trainer = Start(scene, RecipeFor(scene, knobs));
    Finish(*trainer);
    return HeldOutPsnr(trainer->renderer(), white);
  };
  EXPECT_GT(psnr_on_white({}), psnr_on_white({{"random_background", 0}}) + 2);
}

TEST_F(TrainerTest, WarnsWhenMemoryCapsTheModel) {
  const Recipe recipe = RecipeFor(SmallScene(),
                                  {{"memory_limit_mib", 8},
                                   {"densify_from_iter", 0},
                                   {"densification_interval", 10},
                                   {"densify_grad_threshold", 0}},
                                  Preset::kPaper);
  const auto trainer = Start(SmallScene(), recipe);
  EXPECT_THAT(trainer->Warnings(), testing::IsEmpty());
  EXPECT_GT(Finish(*trainer).size(), SmallScene().points.size());
  EXPECT_THAT(trainer->Warnings(), Contains(HasSubstr("Memory capped")));
}

}  // namespace
}  // namespace splatkiln
