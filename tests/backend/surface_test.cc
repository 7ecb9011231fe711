// Depths, normals, the order along each ray, and the surface terms.
#include "core/example/example_scene.h"
#include "core/math/quantile.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "tests/backend/conformance.h"
#include "tests/math/surface_reference.h"

namespace splatkiln {
namespace {

std::vector<double> Components(const auto& vectors) {
  std::vector<double> values;
  for (const auto& vector : vectors) values.insert(values.end(), {vector.x, vector.y, vector.z});
  return values;
}

std::vector<std::pair<std::string, Problem>> Pictures() {
  const auto opaque = [](int count) {
    Problem problem = Problem::Of(45, 37, count, 4);
    for (auto& gaussian : problem.gaussians) gaussian.base.opacity_logit += 5;
    return problem;
  };
  return {{"odd size", Problem::Of(67, 41, 200, 2.5)},
          {"one pixel", Problem::Of(1, 1, 4, 1)},
          {"huge splats", Problem::Of(150, 110, 12, 400)},
          {"tiny splats", Problem::Of(45, 37, 500, 0.01)},
          {"an empty model", Problem::Of(20, 20, 0, 1)},
          {"opaque splats", opaque(120)},
          {"a crowd of them", opaque(400)}};
}

TEST_P(Conformance, RendersSurfacesIn32Bits) {
  for (const auto& [name, problem] : Pictures()) {
    const Frame frame = ValueOf(OpenCramped({.values = ToModel(problem.gaussians)})
                                    ->Render(ToFloat(problem.shot.view),
                                             {.surface = true, .normals = true, .color = false}));
    const reference::SurfaceImage expected =
        reference::RenderSurface(problem.gaussians, problem.shot);
    ASSERT_EQ(frame.surface_depth.size(), expected.size());
    EXPECT_TRUE(frame.color.empty() && frame.depth.empty());
    double wrong = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      // Half precision would be off by 5e-4.
      const bool right =
          std::abs(frame.surface_depth[i] - expected[i].SurfaceDepth()) < 2e-5 &&
          Length(frame.normal.at(i).As<double>() - expected[i].FacingNormal()) < 2e-4;
      wrong += right ? 0 : 1;
    }
    // Rounding may take a splat past kMinAlpha, or the median to the next splat.
    ExpectAtMost(name + ", share wrong", wrong / double(expected.size()), 0.002);
  }
}

TEST_P(Conformance, SortsByPixelAsBruteForceDoes) {
  for (const auto& [name, problem] : Pictures()) {
    const Frame frame = ValueOf(
        OpenCramped({.values = ToModel(problem.gaussians)})
            ->Render(ToFloat(problem.shot.view),
                     {.background = problem.shot.background.As<float>(), .sort_by_pixel = true}));
    const std::vector<double> expected =
        Components(reference::RenderSortedByPixel(problem.gaussians, problem.shot));
    // There, over a hundred splats overlap in a pixel: more than its window can always put right.
    // The error falls as the window grows: it is 0.0074 with 16 places, and 0.0017 with 40.
    const bool crowded = name == "a crowd of them";
    ExpectAtMost(name, RelativeError(Components(frame.color), expected), crowded ? 0.01 : 0.002);
    if (!crowded && name != "opaque splats") continue;
    const reference::Picture by_center = reference::Render(problem.gaussians, problem.shot);
    EXPECT_GT(RelativeError(Components(by_center.color), expected), 0.05);
  }
}

TEST_P(Conformance, SortsByPixelAListThatOverflowsItsSlots) {
  Problem problem = Problem::Of(20, 20, 1500, 0.3);
  for (auto& gaussian : problem.gaussians) gaussian.base.opacity_logit -= 2;
  problem.shot.view.camera.width = problem.shot.view.camera.height = 128;
  problem.shot.background = {};
  const Frame frame = ValueOf(Open({.values = ToModel(problem.gaussians)})
                                  ->Render(ToFloat(problem.shot.view), {.sort_by_pixel = true}));
  ExpectAtMost("error",
               RelativeError(Components(frame.color), Components(reference::RenderSortedByPixel(
                                                          problem.gaussians, problem.shot))),
               0.003);
}

// A red and a green disc that cross between two tiles, so that each is in front in one of them.
Problem CrossedDiscs() {
  Problem problem = Problem::Of(32, 16, 2, 1);
  const Viewpoint<double>& view = problem.shot.view;
  const Quatd facing = RotationQuaternion(view.camera.rotation.Transposed());
  for (const int i : {0, 1}) {
    const double side = i == 0 ? 1 : -1;
    problem.gaussians[i] = {
        .base = {.position = reference::PointBehind(view, {16, 8}, 2 + 1e-4 * i),
                 .opacity_logit = 3,
                 .rotation = facing * Quatd{1, 0, 0.3 * side, 0},
                 .log_scale = {0, 0, -7},
                 .dc = {side, -side, 0}}};
  }
  const std::vector<double> levels =
      Components(reference::RenderSortedByPixel(problem.gaussians, problem.shot));
  std::ranges::transform(levels, problem.views.back().photo.rgb.begin(),
                         [](double level) { return uint8_t(std::lround(255 * level)); });
  return problem;
}

TEST_P(Conformance, AStepInTheOrderOfTilesSeesWhatSortingByPixelDoes) {
  const Problem problem = CrossedDiscs();
  const auto session =
      OpenCramped({.values = ToModel(problem.gaussians)}, problem.Options(Optimizer::kDense));
  Step step = problem.MakeStep();
  step.adam.rates = {};
  EXPECT_GT(ValueOf(session->Run({step})), 0.05);
  step.sorts_in_tiles = true;
  ExpectAtMost("loss", ValueOf(session->Run({step})), 0.003);
}

// A wall before two photos that are larger than the shot.
Problem WallProblem() {
  constexpr int kWidth = 90, kHeight = 55;
  Problem problem = Problem::Of(67, 41, 0, 1);
  problem.gaussians = reference::SomeWall(problem.shot.view, 300, 3.5);
  for (const int view : {0, 1}) {
    problem.views[view] = {.camera = problem.shot.view.camera.Resized(kWidth, kHeight),
                           .photo = SomePhoto(kWidth, kHeight, false)};
    problem.views[view].photo.rgb = reference::SomeWaves(kWidth, kHeight, view == 0 ? 2.5 : 0);
  }
  problem.views[1].photo.weight = SomePhoto(kWidth, kHeight, true).weight;
  problem.views[1].photo.depths = reference::SomeDepths();
  return problem;
}

TEST_P(Conformance, FindsTheGradientsOfEachSurfaceTerm) {
  const Problem problem = WallProblem();
  const Photo &own = problem.views[1].photo, &neighbor = problem.views[0].photo;
  SessionOptions options = problem.Options(Optimizer::kDense);
  options.fits_surfaces = true;
  const auto session = OpenCramped({.values = ToModel(problem.gaussians)}, options);
  Step plain = problem.MakeStep();
  plain.adam.rates = {};
  plain.adam.beta1 = 0;  // The first moments become the gradients.
  const auto gradients = [&](const Step& step) {
    ValueOf(session->Run({step}));
    return FromModel(ValueOf(session->DownloadCheckpoint()).first_moments);
  };
  // Heavy, so that the image loss's own error does not show.
  for (auto [name, rule] : {std::pair<std::string, SurfaceRule>{"flatten", {.flatten = 100}},
                            {"distortion", {.distortion = 100}},
                            {"normal", {.normal = 100}},
                            {"patch", {.patch = 100, .phase = 3}},
                            {"depth", {.depth = 100, .depth_reach = 0.05, .frame_unit = 2}}}) {
    rule.applies = true;
    rule.reach = 0.05;
    rule.neighbor_camera = reference::NeighborOf(problem.shot.view, own.width, own.height);
    Step step = plain;
    step.surface = rule;
    Gaussians actual = Difference(gradients(step), gradients(plain));
    const Gaussians expected = reference::SurfaceBackward(problem.gaussians, problem.shot,
                                                          {rule, BytesOf(own), BytesOf(neighbor)});
    std::vector<double> left, right;
    for (size_t i = 0; i < actual.size(); ++i) {
      for (int p = 0; p < reference::kBaseParameters; ++p) {
        // Positions have far the largest gradients.
        left.push_back(actual[i][p] * (p < 3 ? 0.05 : 1));
        right.push_back(expected[i][p] * (p < 3 ? 0.05 : 1));
      }
    }
    ExpectAtMost(name, RelativeError(left, right), 0.005);
    EXPECT_GT(std::ranges::max(right), 0.01) << name << " does not apply";
  }
}

// The median over the held-out pixels of how far the surface is off, as a share of the true depth.
double DepthError(Backend& backend, bool mesh) {
  const ExampleOptions options = {.width = 64, .height = 48, .photos = 32};
  const Scene scene = MakeExampleScene(options);
  const Recipe recipe = ValueOf(MakeRecipe(
      Preset::kFast, scene, {{"iterations", 600}, {"max_gaussians", 2000}, {"mesh", mesh}}));
  const auto trainer = ValueOf(Trainer::Start(backend, scene, recipe, SeedModel(scene, recipe)));
  while (!trainer->done()) ValueOf(trainer->Advance());
  std::vector<float> errors;
  for (const View& view : scene.test) {
    const Frame frame = ValueOf(trainer->renderer().Render(view.camera, {.surface = true}));
    const std::vector<float> truth = TraceExampleView(options, view.camera).depth;
    for (size_t i = 0; i < truth.size(); ++i)
      errors.push_back(std::abs(frame.surface_depth[i] / truth[i] - 1));
  }
  return Quantile(std::move(errors), 0.5);
}

TEST_P(Conformance, TrainingForAMeshBringsSurfacesNearerTheTruth) {
  ExpectAtMost("error, as a share of that without",
               DepthError(*backend_, true) / DepthError(*backend_, false), 0.9);
}

}  // namespace
}  // namespace splatkiln
