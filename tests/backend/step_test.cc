// One training step: its loss, gradients, update and statistics.
#include "core/math/smoothing.h"
#include "core/train/schedule.h"
#include "tests/backend/conformance.h"
#include "tests/backend/small_scene.h"

namespace splatkiln {
namespace {

std::vector<std::pair<std::string, Problem>> Problems() {
  std::vector<std::pair<std::string, Problem>> problems;
  const auto add = [&](const char* name, const Problem& problem) -> Problem& {
    return problems.emplace_back(name, problem).second;
  };
  const Problem plain = Problem::Of(67, 41, 200, 2.5);
  add("plain", plain);
  add("L1 alone", plain).ssim_weight = 0;
  add("SSIM alone", plain).ssim_weight = 1;
  Problem& clamped = add("colours beyond both clamps", plain);
  clamped.shot.escapes_clamps = true;
  for (auto& gaussian : clamped.gaussians) gaussian.base.dc = gaussian.base.dc * 4.0;
  add("SH degree 0", plain).shot.sh_degree = 0;
  add("SH degree 1", plain).shot.sh_degree = 1;
  add("alpha and weights", plain).views.back().photo = SomePhoto(67, 41, true);
  View& larger = add("reduced resolution", plain).views.back();
  larger = {.camera = larger.camera.Resized(160, 98), .photo = SomePhoto(160, 98, true)};
  Problem& exposed = add("a look", plain);
  exposed.views.back().photo = SomePhoto(160, 98, true);
  Look& look = exposed.look.emplace(Look{{{0.3F, -0.2F, 0.1F}, {0.1F, -0.15F, 0.2F}}});
  for (int cell = 0; cell < CellMask::kCells / 2; ++cell) {
    if (cell % CellMask::kSide > 90) look.passers_by.Add(cell);
  }
  add("antialiased", Problem::Of(50, 35, 600, 0.8)).shot.view.antialiased = true;
  Problem& smoothed = add("3D filter", Problem::Of(50, 35, 600, 0.8));
  smoothed.smoothing_views = {ToFloat(smoothed.shot.view)};
  for (auto& gaussian : smoothed.gaussians) {
    gaussian.smoothing =
        SmoothingVariance(smoothed.smoothing_views.data(), 1, gaussian.base.position.As<float>());
  }
  add("huge splats", Problem::Of(150, 110, 12, 100));
  add("a long strip", Problem::Of(1100, 5, 300, 4));
  for (auto& gaussian : add("opaque splats", Problem::Of(45, 37, 400, 4)).gaussians) {
    gaussian.base.opacity_logit += 4;
  }
  for (auto& gaussian : add("thousands in one tile", Problem::Of(16, 16, 5000, 0.8)).gaussians) {
    gaussian.base.opacity_logit = gaussian.base.opacity_logit / 4 - 3.5;
  }
  for (auto& gaussian : add("nothing visible", Problem::Of(20, 20, 30, 2)).gaussians) {
    gaussian.base.opacity_logit = -7;
  }
  add("an empty model", Problem::Of(20, 20, 0, 1));
  return problems;
}

struct LossAndGradients {
  double loss;
  Gaussians gradients;
};

LossAndGradients Differentiate(Backend& backend, const Problem& problem) {
  const auto session = ValueOf(
      backend.Open({.values = ToModel(problem.gaussians)}, problem.Options(Optimizer::kDense)));
  Step step = problem.MakeStep();
  step.adam.rates = {};
  step.adam.beta1 = 0;  // The first moments become the gradients.
  // The second step would show anything that the first left behind.
  const double loss = ValueOf(session->Run({step, step}));
  return {loss, FromModel(ValueOf(session->DownloadCheckpoint()).first_moments)};
}

TEST_P(Conformance, FindsTheLossAndItsGradients) {
  for (const auto& [name, problem] : Problems()) {
    const auto [loss, gradients] = Differentiate(*backend_, problem);
    const reference::Loss expected = problem.ExpectedLoss();
    ExpectAtMost(name + ", loss", RelativeError({loss}, {expected.value}), tolerances_.loss);
    ExpectClose(name, gradients,
                reference::Backward(problem.gaussians, problem.shot, expected).parameters,
                tolerances_.gradient);
  }
}

// Backends cull by the pixels' centres, and the reference does not cull.
constexpr double kFringeTolerance = 0.03;

TEST_P(Conformance, SamplesEachPixelWhereThePhotoDid) {
  for (const int photo_width : {67, 90}) {
    Problem problem = Problem::Of(67, 41, 200, 2.5);
    problem.views.back().photo = SomePhoto(photo_width, photo_width * 41 / 67, true);
    problem.ShiftPixels();
    ExpectClose("from " + std::to_string(photo_width), Differentiate(*backend_, problem).gradients,
                problem.ExpectedGradients().parameters, kFringeTolerance);
  }
}

struct AdamState {
  explicit AdamState(const Checkpoint& state)
      : values(FromModel(state.values)),
        first(FromModel(state.first_moments)),
        second(FromModel(state.second_moments)) {}

  Gaussians values, first, second;
};

AdamState ExpectedUpdate(const Problem& problem, const AdamRule& rule, Optimizer optimizer,
                         AdamState state) {
  const reference::Gradients gradients = problem.ExpectedGradients();
  const Viewpoint<double>& view = problem.shot.view;
  for (size_t i = 0; i < state.values.size(); ++i) {
    if (optimizer != Optimizer::kDense && gradients.splats[i].weight == 0) continue;
    const Vec3d position = state.values[i].base.position;
    Gaussian<float> value = ToFloat(state.values[i].base);
    Moments moments = {ToFloat(state.first[i].base), ToFloat(state.second[i].base)};
    AdamUpdate(rule, float(view.camera.ToCamera(position).z), ToFloat(gradients.parameters[i].base),
               moments, value);
    state.values[i].base = ToDouble(value);
    state.first[i].base = ToDouble(moments.first);
    state.second[i].base = ToDouble(moments.second);

    const ShValues<double> basis = ShBasis(Normalized(position - view.center));
    for (int k = 0; k < ShCount(problem.shot.sh_degree) - 1; ++k) {
      Vec3f sh = state.values[i].higher_sh[k].As<float>();
      Vec3f first = state.first[i].higher_sh[k].As<float>();
      Vec3f second = state.second[i].higher_sh[k].As<float>();
      if (optimizer == Optimizer::kCompact) {
        sh += CompactShStep(rule, gradients.splats[i].color.As<float>(), moments) *
              float(basis[k + 1]);
      } else {
        AdamUpdate(rule, rule.rates.higher_sh, gradients.parameters[i].higher_sh[k].As<float>(),
                   first, second, sh);
      }
      state.values[i].higher_sh[k] = sh.As<double>();
      state.first[i].higher_sh[k] = first.As<double>();
      state.second[i].higher_sh[k] = second.As<double>();
    }
  }
  return state;
}

TEST_P(Conformance, EachOptimizerMovesWhatItShould) {
  Problem problem = Problem::Of(45, 37, 80, 3);
  for (const Optimizer optimizer : kOptimizers) {
    for (const int sh_degree : {2, 3}) {
      problem.shot.sh_degree = sh_degree;
      Step step = problem.MakeStep();
      step.adam.isotropic = sh_degree == 2;
      step.adam.depth_power = optimizer == Optimizer::kCompact ? 1 : 0;
      if (optimizer == Optimizer::kCompact) {
        step.adam.haste = 0.3F;
        step.adam.shrink = 0.1F;
        step.adam.own_axes_focal = step.viewpoint.camera.fx;
      }
      const Checkpoint warm = problem.WarmState(optimizer);
      const auto session = Open(warm, problem.Options(optimizer));
      ValueOf(session->Run({step}));

      const AdamState start(warm), actual(ValueOf(session->DownloadCheckpoint()));
      const AdamState expected = ExpectedUpdate(problem, step.adam, optimizer, start);
      const std::string name = NameOf(optimizer) + ", degree " + std::to_string(sh_degree);
      ExpectClose(name + ", move", Difference(actual.values, start.values),
                  Difference(expected.values, start.values), tolerances_.gradient);
      ExpectClose(name + ", first", actual.first, expected.first, tolerances_.gradient);
      ExpectClose(name + ", second", actual.second, expected.second, 2 * tolerances_.gradient);
    }
  }
}

TEST_P(Conformance, DenseBandsMoveOnWhileOutOfSight) {
  const Problem problem = Problem::Of(45, 37, 80, 3);
  Step seen = problem.MakeStep();
  seen.adam = {.rates = {.higher_sh = 1e-3}, .beta1 = 0.8, .beta2 = 0.9};
  Step blind = seen;
  blind.viewpoint.near = 1e9;
  const std::vector<Step> steps = {blind, blind, seen, blind, seen, seen, blind, blind, blind};
  const Checkpoint warm = problem.WarmState(Optimizer::kDense);
  const auto at_once = Open(warm, problem.Options(Optimizer::kDense));
  const auto one_by_one = Open(warm, problem.Options(Optimizer::kDense));
  for (int run = 0; run < 2; ++run) {
    ValueOf(at_once->Run(steps));
    for (const Step& step : steps) ValueOf(one_by_one->Run({step}));
  }
  const AdamState start(warm), actual(ValueOf(at_once->DownloadCheckpoint()));
  const AdamState expected(ValueOf(one_by_one->DownloadCheckpoint()));
  constexpr double kTolerance = 0.03;
  ExpectClose("move", Difference(actual.values, start.values),
              Difference(expected.values, start.values), kTolerance);
  ExpectClose("second", actual.second, expected.second, kTolerance);
}

std::vector<Statistics> ExpectedStatistics(const Problem& problem, const Step& step,
                                           Optimizer optimizer,
                                           std::vector<Statistics> statistics) {
  const reference::Gradients gradients = problem.ExpectedGradients();
  for (size_t i = 0; i < statistics.size(); ++i) {
    const SplatGradient<double>& sums = gradients.splats[i];
    const Splat<float> splat =
        Projection(step.viewpoint, ToFloat(problem.gaussians[i].base)).splat();
    if (Footprint(step.viewpoint, splat).empty()) continue;
    if (optimizer != Optimizer::kDense && sums.weight == 0) continue;
    Observe(step.score, step.viewpoint.camera, splat,
            {float(sums.q),
             {float(sums.q_d.x), float(sums.q_d.y)},
             {float(sums.q_dd.xx), float(sums.q_dd.xy), float(sums.q_dd.yy)},
             sums.color.As<float>(),
             float(sums.weight),
             float(sums.q_magnitude)},
            statistics[i]);
  }
  return statistics;
}

TEST_P(Conformance, GathersStatisticsOnlyWhenAsked) {
  const Scene& scene = SmallScene();
  for (const auto& [preset, optimizer, shifted] :
       {std::tuple{Preset::kPaper, Optimizer::kDense, false},
        {Preset::kFast, Optimizer::kCompact, false},
        {Preset::kFast, Optimizer::kCompact, true}}) {
    Problem problem = Problem::Of(45, 37, 80, 3);
    if (shifted) problem.ShiftPixels();
    const double tolerance = shifted ? kFringeTolerance : tolerances_.gradient;
    Step step = problem.MakeStep();
    step.adam.rates = {};
    step.score = Schedule(ValueOf(MakeRecipe(preset, scene)), scene, TrainingFrame::Of(scene))
                     .StepAt(1)
                     .score;
    step.score.pixel_area = 2;
    step.score.radius_scale = 3;
    Step idle = step;
    idle.gather_statistics = false;
    const auto session = Open({.values = ToModel(problem.gaussians)}, problem.Options(optimizer));
    ValueOf(session->Run({step, idle, step}));

    const std::vector<Statistics> actual = ValueOf(session->DownloadCheckpoint()).statistics;
    std::vector<Statistics> expected(problem.gaussians.size());
    for (int i = 0; i < 2; ++i) expected = ExpectedStatistics(problem, step, optimizer, expected);
    const auto error = [&](float Statistics::*member) {
      std::vector<double> left, right;
      for (size_t i = 0; i < expected.size(); ++i) {
        left.push_back(actual.at(i).*member);
        right.push_back(expected[i].*member);
      }
      return RelativeError(left, right);
    };
    const std::string name = NameOf(optimizer) + (shifted ? ", shifted" : "");
    ExpectAtMost(name + ", score", error(&Statistics::score), tolerance);
    ExpectAtMost(name + ", views", error(&Statistics::views), 0);
    ExpectAtMost(name + ", weight", error(&Statistics::peak_weight), tolerance);
    ExpectAtMost(name + ", radius", error(&Statistics::peak_radius), 1e-3);
  }
}

}  // namespace
}  // namespace splatkiln
