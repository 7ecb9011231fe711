// Recipes, and the schedules that follow from them.
#include "core/recipe/recipe.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "core/recipe/brightness.h"
#include "core/train/schedule.h"
#include "tests/backend/small_scene.h"
#include "tests/remedies/flaws.h"

namespace splatkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Preset kPresets[] = {Preset::kFast, Preset::kQuality, Preset::kPaper};

Recipe RecipeOf(Preset preset, const Knobs& knobs = {}) {
  return MakeRecipe(preset, SmallScene(), knobs).value();
}

Schedule ScheduleOf(Preset preset, const Knobs& knobs = {}, const Scene& scene = SmallScene()) {
  return {MakeRecipe(preset, scene, knobs).value(), scene, TrainingFrame::Of(scene)};
}

std::vector<int> StepsWhere(int last, const auto& holds) {
  std::vector<int> steps;
  for (int step = 1; step <= last; ++step) {
    if (holds(step)) steps.push_back(step);
  }
  return steps;
}

TEST(Recipe, RefusesABadKnobByName) {
  const std::tuple<std::string, double, std::string> cases[] = {
      {"itterations", 5, "not a training option"},   {"sh_degree", 4, "from 0 to 3"},
      {"iterations", 1.5, "whole number"},           {"iterations", 0, "from 1"},
      {"lambda_dssim", std::nan(""), "from 0 to 1"}, {"percent_dense", 0.1, "--preset paper"}};
  for (const auto& [name, value, cause] : cases) {
    const absl::Status status = MakeRecipe(Preset::kFast, SmallScene(), {{name, value}}).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << name;
    EXPECT_THAT(std::string(status.message()), AllOf(HasSubstr(name), HasSubstr(cause)));
  }
}

TEST(Recipe, TakesBackTheKnobsThatItLists) {
  for (const Preset preset : kPresets) {
    for (const double iterations : {1, 777}) {
      const Knobs listed =
          ListKnobs(preset, RecipeOf(preset, {{"iterations", iterations}, {"feature_lr", 0.5}}));
      EXPECT_EQ(listed.at("feature_lr"), 0.5);
      EXPECT_EQ(ListKnobs(preset, RecipeOf(preset, listed)), listed);
    }
  }
}

TEST(Recipe, IterationsRescaleFastAndCutPaperShort) {
  const auto until = [](Preset preset, double iterations) {
    return RecipeOf(preset, {{"iterations", iterations}}).density.densify_until_iter;
  };
  EXPECT_NEAR(until(Preset::kFast, 8000), 2 * until(Preset::kFast, 4000), 2);
  EXPECT_EQ(until(Preset::kPaper, 4000), 15000);
}

TEST(Recipe, QualityIsNoLargerThanFastWhereExposureJumps) {
  Scene scene = MakeExampleScene({.photos = 40});
  const auto steps = [&](Preset preset) { return MakeRecipe(preset, scene).value().iterations; };
  EXPECT_LT(BrightnessJumps(scene), 0.03);
  EXPECT_GT(steps(Preset::kQuality), 2 * steps(Preset::kFast));
  VaryExposure(scene, 0.5);
  // That of the difference between two draws from -0.5 to 0.5.
  EXPECT_NEAR(BrightnessJumps(scene), std::sqrt(2.0 / 12), 0.1);
  EXPECT_EQ(steps(Preset::kQuality), steps(Preset::kFast));
}

TEST(Recipe, EachFaceOfAPanoramaGetsAsMuchEffortAsAPhoto) {
  Scene faces = SmallScene();
  faces.views_per_photo = 6;
  for (int face = 1; face < 6; ++face)
    faces.train.insert(faces.train.end(), SmallScene().train.begin(), SmallScene().train.end());
  const Recipe recipe = MakeRecipe(Preset::kFast, faces).value();
  EXPECT_NEAR(recipe.iterations, 6 * RecipeOf(Preset::kFast).iterations, 6);
  EXPECT_NEAR(recipe.max_gaussians, 6 * RecipeOf(Preset::kFast).max_gaussians, 6);
}

TEST(Recipe, ACapOnlyEverLowersTheCount) {
  const int usual = RecipeOf(Preset::kFast).max_gaussians;
  const auto count = [](const Knobs& knobs) {
    return RecipeOf(Preset::kFast, knobs).max_gaussians;
  };
  EXPECT_EQ(count({{"max_gaussians", 10 * usual}}), usual);
  EXPECT_EQ(count({{"max_gaussians", 0}}), usual);
  EXPECT_EQ(count({{"max_gaussians", 500}}), 500);
  EXPECT_EQ(count({{"target_gaussians", 10 * usual}}), 10 * usual);
  EXPECT_EQ(count({{"target_gaussians", 10 * usual}, {"max_gaussians", 500}}), 500);
}

TEST(Schedule, GrowsToItsTargetInFewerStepsThanThereArePhotos) {
  Scene scene = SmallScene();
  scene.train.resize(3200, {.camera = scene.train[0].camera});
  const Schedule schedule =
      ScheduleOf(Preset::kFast, {{"iterations", 3000}, {"max_gaussians", 3000}}, scene);
  int64_t count = 200;
  for (const int step : StepsWhere(3000, [&](int step) { return schedule.RefinesAfter(step); }))
    count = schedule.RefinementAfter(step, count).target;
  EXPECT_EQ(count, 3000);
}

TEST(Schedule, JudgesWeightsOnceTheyCoverAWholePass) {
  ASSERT_EQ(SmallScene().train.size(), 21);
  const auto judged = [](int interval) {
    const Schedule schedule = ScheduleOf(Preset::kFast, {{"densification_interval", interval}});
    return StepsWhere(100, [&](int step) {
      if (!schedule.RefinesAfter(step)) return false;
      const RefineRule rule = schedule.RefinementAfter(step, 1);
      EXPECT_EQ(rule.keeps_weights, rule.min_weight == 0);
      return rule.min_weight > 0;
    });
  };
  EXPECT_THAT(judged(21), ElementsAre(21, 42, 63, 84));
  EXPECT_THAT(judged(50), ElementsAre(50, 100));
  EXPECT_THAT(judged(10), ElementsAre(30, 70));
}

TEST(Schedule, OneLongLensLeavesTheOthersLimitOnRadiiAsItWas) {
  const auto limit_in_focal_lengths = [](const Scene& scene) {
    Schedule schedule = ScheduleOf(Preset::kFast, {{"densification_interval", 1}}, scene);
    std::vector<float> limits;
    for (int step = 1 + 21 * 50; step <= 21 * 51; ++step) {
      const Step plan = schedule.StepAt(step);
      limits.push_back(schedule.RefinementAfter(step, 1).max_radius / plan.score.radius_scale /
                       plan.viewpoint.camera.fx);
    }
    return limits;
  };
  Scene scene = SmallScene();
  scene.train[3].camera.fx *= 10;
  EXPECT_THAT(limit_in_focal_lengths(scene), testing::Each(testing::FloatNear(1, 1e-5)));
}

TEST(Schedule, ShowsEveryViewOnceAnEpochInAnOrderThatTheSeedFixes) {
  const int views = int(SmallScene().train.size());
  const auto epoch = [&](Schedule& schedule, int index) {
    std::vector<int> order(views);
    for (int i = 0; i < views; ++i) order[i] = schedule.StepAt(index * views + i + 1).view;
    return order;
  };
  Schedule first = ScheduleOf(Preset::kPaper), resumed = first;
  Schedule reseeded = ScheduleOf(Preset::kPaper, {{"seed", 1}});
  std::vector<int> all(views);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_THAT(epoch(first, 0), testing::UnorderedElementsAreArray(all));
  EXPECT_NE(epoch(first, 0), epoch(first, 1));
  EXPECT_NE(epoch(first, 0), epoch(reseeded, 0));
  EXPECT_EQ(epoch(resumed, 3), epoch(first, 3));
}

TEST(Recipe, PullsOnScalesOnlyInShortRunsOnManyPhotos) {
  const auto pull = [](Preset preset, size_t photos, int iterations) {
    Scene scene = SmallScene();
    scene.train.resize(photos, scene.train[0]);
    return ScheduleOf(preset, {{"iterations", iterations}}, scene).StepAt(1).adam.shrink;
  };
  EXPECT_FLOAT_EQ(pull(Preset::kFast, 200, 4000), 0.04F);
  EXPECT_FLOAT_EQ(pull(Preset::kFast, 200, 8000), 0.02F);
  EXPECT_FLOAT_EQ(pull(Preset::kFast, 80, 4000), 0.01F);
  EXPECT_EQ(pull(Preset::kQuality, 200, 4000), 0);
}

TEST(Schedule, FastTakesEachFewPhotosFromAllOverTheCapture) {
  constexpr int kViews = 100, kFew = 8;
  Scene scene = SmallScene();
  scene.train.resize(kViews, scene.train[0]);
  Schedule schedule = ScheduleOf(Preset::kFast, {}, scene);
  for (const int epoch : {0, 1}) {
    std::vector<int> order(kViews);
    for (int i = 0; i < kViews; ++i) order[i] = schedule.StepAt(epoch * kViews + i + 1).view;
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), kViews);
    for (auto first = order.begin(); first + kFew <= order.end(); ++first) {
      std::set<int> quarters;
      for (auto view = first; view < first + kFew; ++view) quarters.insert(*view * 4 / kViews);
      EXPECT_EQ(quarters.size(), 4);
    }
  }
}

TEST(Schedule, PaperDensifiesAndResetsWhenTheAuthorsCodeDoes) {
  Scene scene = SmallScene();
  const auto resets = [&] {
    const Schedule schedule = ScheduleOf(Preset::kPaper, {}, scene);
    return StepsWhere(30000, [&](int step) {
      return schedule.RefinesAfter(step) && schedule.RefinementAfter(step, 1).opacity_ceiling < 1;
    });
  };
  scene.background = {};
  EXPECT_THAT(resets(), ElementsAre(3000, 6000, 9000, 12000));
  const Schedule schedule = ScheduleOf(Preset::kPaper, {}, scene);
  EXPECT_EQ(StepsWhere(30000, [&](int step) { return schedule.RefinesAfter(step); }),
            StepsWhere(14900, [](int step) { return step >= 600 && step % 100 == 0; }));
  EXPECT_EQ(schedule.RefinementAfter(3000, 1).max_scale, RefineRule::kNoLimit);
  EXPECT_FLOAT_EQ(schedule.RefinementAfter(3100, 1).max_scale, 0.1F);
  scene.background = {1, 1, 1};
  EXPECT_THAT(resets(), ElementsAre(500, 3000, 6000, 9000, 12000));
}

TEST(Schedule, PaperHasTheAuthorsRatesAndBands) {
  Schedule schedule = ScheduleOf(Preset::kPaper);
  const LearningRates last = schedule.StepAt(30000).adam.rates;
  EXPECT_THAT(
      (std::array{last.position, last.opacity, last.rotation, last.scale, last.dc, last.higher_sh}),
      testing::Pointwise(testing::FloatEq(),
                         {1.6e-6F, 0.025F, 0.001F, 0.005F, 0.0025F, 0.000125F}));
  EXPECT_FLOAT_EQ(schedule.StepAt(15000).adam.rates.position, 1.6e-5F);
  EXPECT_FLOAT_EQ(schedule.StepAt(1).adam.rates.opacity, 0.025 * std::sqrt(0.001) / 0.1);
  EXPECT_EQ(schedule.StepAt(600).adam.rates.opacity, 0);
  EXPECT_EQ(schedule.StepAt(999).sh_degree, 0);
  EXPECT_EQ(schedule.StepAt(1000).sh_degree, 1);
  EXPECT_EQ(schedule.StepAt(9000).sh_degree, 3);
}

TEST(Schedule, WarmsUpAtAQuarterAndThenHalfTheSize) {
  Schedule schedule = ScheduleOf(Preset::kPaper, {{"resolution_warmup", 1}});
  const auto width = [&](int step) { return schedule.StepAt(step).viewpoint.camera.width; };
  EXPECT_THAT((std::array{width(250), width(251), width(500), width(501)}),
              ElementsAre(16, 32, 32, 64));
}

TEST(Schedule, PrunesSplatsThatReachAFocalLengthAtTheStepsResolution) {
  Scene scene = SmallScene();
  for (View& view : scene.train) view.camera = view.camera.Resized(1600, 1200);
  const Knobs every_step = {{"densification_interval", 1}};
  Schedule schedule = ScheduleOf(Preset::kFast, every_step, scene);
  for (const int step : {1000, 2000}) {
    EXPECT_NEAR(schedule.RefinementAfter(step, 1).max_radius,
                schedule.StepAt(step).viewpoint.camera.fx, 2);
  }
  EXPECT_EQ(schedule.RefinementAfter(100, 1).max_radius, RefineRule::kNoLimit);
  Knobs lifted = every_step;
  lifted["max_screen_radius"] = 0;
  EXPECT_EQ(ScheduleOf(Preset::kFast, lifted, scene).RefinementAfter(1000, 1).max_radius,
            RefineRule::kNoLimit);
}

TEST(Recipe, ShortRoundsFadeLessUnlessTold) {
  const auto fade = [](const Knobs& knobs) {
    return RecipeOf(Preset::kFast, knobs).by_error.opacity_fade;
  };
  EXPECT_DOUBLE_EQ(fade({{"densification_interval", 100}}), 0.012);
  EXPECT_DOUBLE_EQ(fade({{"densification_interval", 3}}), 0.003);
  EXPECT_DOUBLE_EQ(fade({{"densification_interval", 3}, {"opacity_fade", 0.02}}), 0.02);
}

TEST(Schedule, EveryPresetKeepsToTheCapAndEndsOnAWholeStep) {
  Scene scene = SmallScene();
  for (View& view : scene.train) view.camera = view.camera.Resized(1600, 1200);
  for (const Preset preset : kPresets) {
    Schedule schedule = ScheduleOf(preset, {{"iterations", 3000}, {"max_gaussians", 5000}}, scene);
    const auto refinements =
        StepsWhere(3000, [&](int step) { return schedule.RefinesAfter(step); });
    ASSERT_FALSE(refinements.empty());
    for (const int step : refinements) EXPECT_LE(schedule.RefinementAfter(step, 4900).target, 5000);
    EXPECT_LT(refinements.back(), 3000);
    EXPECT_EQ(schedule.StepAt(3000).viewpoint.camera.width, 1600);
    EXPECT_EQ(schedule.StepAt(3000).sh_degree, 3);
  }
}

}  // namespace
}  // namespace splatkiln
