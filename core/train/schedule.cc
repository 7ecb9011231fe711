#include "core/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace splatkiln {
namespace {

// Independent streams of the recipe's seed.
enum Stream : uint64_t { kViewOrder, kBackground, kDensity, kSurface };

double GeometricMix(double from, double to, double share) {
  return from * std::pow(to / from, std::clamp(share, 0.0, 1.0));
}

std::vector<int> SortedBy(int count, const auto& key) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::stable_sort(numbers, {}, key);
  return numbers;
}

// Photos are named in the order of their taking. An irrational stride spreads any few steps evenly
// over them, so that what single photos get wrong cancels sooner than in a random order.
std::vector<int> SpreadOrder(int views, int epoch, Random random) {
  const double start = random.Uniform();
  const double stride = epoch % 2 == 0 ? std::numbers::sqrt2 : std::numbers::phi;
  const std::vector<int> turn_of_view =
      SortedBy(views, [&](int turn) { return std::fmod(start + turn * stride, 1); });
  return SortedBy(views, [&](int view) { return turn_of_view[view]; });
}

}  // namespace

Schedule::Schedule(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame,
                   int first_sh_degree)
    : recipe_(recipe),
      first_sh_degree_(first_sh_degree),
      background_(scene.background),
      focus_(frame.Enter(scene.focus)),
      growth_(recipe.density.grow_by_error ? GrowByError(recipe, scene)
                                           : GrowByGradient(recipe, scene)),
      surface_(recipe, scene, frame),
      order_(scene.train.size()) {
  for (const View& view : scene.train)
    viewpoints_.push_back(frame.Enter(view.camera, recipe.filters.antialiasing));
}

Step Schedule::StepAt(int step, int view) {
  Step plan{};
  plan.view = view;
  plan.viewpoint = viewpoints_[plan.view];
  const Pinhole<float> full = plan.viewpoint.camera;
  const double resolution = ResolutionAt(step);
  const auto reduce = [&](int side) { return std::max(1, int(std::lround(side * resolution))); };
  plan.viewpoint.camera = full.Resized(reduce(full.width), reduce(full.height));
  plan.background = recipe_.loss.random_background
                        ? Random(recipe_.seed).Fork(kBackground).Fork(step).Uniform3()
                        : background_;
  plan.sh_degree =
      std::min(recipe_.sh_degree, std::max(first_sh_degree_, step / recipe_.sh_interval));
  plan.ssim_weight = float(recipe_.loss.lambda_dssim);
  plan.escapes_clamps = recipe_.loss.escape_clamps;
  plan.adam = AdamAt(step);
  if (recipe_.adam.own_axes && recipe_.adam.sparse_adam) plan.adam.own_axes_focal = full.fx;
  plan.gather_statistics = step < recipe_.density.densify_until_iter;
  plan.score = growth_->ScoreRuleOf(plan.view, resolution);
  plan.surface = surface_.RuleAt(step, plan.view, Random(recipe_.seed).Fork(kSurface).Fork(step));
  constexpr double kShareInTileOrder = 0.15;
  plan.sorts_in_tiles =
      recipe_.tune_pixel_sort && step > (1 - kShareInTileOrder) * recipe_.iterations;
  return plan;
}

int Schedule::ViewAt(int step) {
  const int views = int(order_.size());
  const int epoch = (step - 1) / views;
  if (epoch != ordered_epoch_) {
    const Random random = Random(recipe_.seed).Fork(kViewOrder).Fork(epoch);
    order_ = recipe_.adam.spread_views
                 ? SpreadOrder(views, epoch, random)
                 : SortedBy(views, [&](int i) { return random.Fork(i).Bits(); });
    ordered_epoch_ = epoch;
  }
  return order_[(step - 1) % views];
}

double Schedule::ResolutionAt(int step) const {
  constexpr int kWarmupStage = 250;
  if (recipe_.resolution.resolution_warmup && step <= 2 * kWarmupStage)
    return step <= kWarmupStage ? 0.25 : 0.5;
  if (step >= recipe_.resolution.full_size_iter) return 1;
  // Below this many pixels, a smaller picture saves no time and shows too little.
  constexpr double kFewestPixels = 128 * 128;
  const Pinhole<float>& camera = viewpoints_.front().camera;
  const double lowest = std::min(1.0, std::sqrt(kFewestPixels / camera.width / camera.height));
  return std::lerp(std::max(recipe_.resolution.initial_resolution, lowest), 1,
                   double(step) / recipe_.resolution.full_size_iter);
}

AdamRule Schedule::AdamAt(int step) const {
  const Recipe::Adam& adam = recipe_.adam;
  double gain = std::sqrt(1 - std::pow(adam.beta2, step)) / (1 - std::pow(adam.beta1, step));
  constexpr double kCooledShare = 0.05;
  const double remaining = 1 - double(step) / recipe_.iterations;
  if (remaining < adam.cooldown) gain *= std::lerp(kCooledShare, 1, remaining / adam.cooldown);
  if (growth_->DropsGradients(step)) gain = 0;
  const double position = gain * GeometricMix(adam.position_lr_init, adam.position_lr_final,
                                              double(step) / adam.position_lr_max_steps);
  return {.rates = {.position = float(position),
                    .opacity = float(gain * adam.opacity_lr),
                    .rotation = float(gain * adam.rotation_lr),
                    .scale = float(gain * adam.scaling_lr),
                    .dc = float(gain * adam.feature_lr),
                    .higher_sh = float(gain * adam.feature_lr * adam.higher_sh_lr_share)},
          .beta1 = float(adam.beta1),
          .beta2 = float(adam.beta2),
          .depth_power = float(adam.position_depth_power),
          .isotropic = adam.isotropic,
          .haste = float(adam.haste),
          .shrink = float(adam.shrink)};
}

bool Schedule::RefinesAfter(int step) const {
  // A run that is cut short must not end on untrained halves, or on an opacity reset.
  return step < recipe_.iterations && growth_->RefinesAfter(step);
}

RefineRule Schedule::RefinementAfter(int step, int64_t gaussians) const {
  RefineRule rule = growth_->RuleAfter(step, gaussians, ResolutionAt(step));
  // Surroundings that could never grow would be painted by floaters within the focus.
  constexpr int kRoundsPerOpenOne = 3;
  if (step / recipe_.density.densification_interval % kRoundsPerOpenOne != 0) rule.focus = focus_;
  rule.random = Random(recipe_.seed).Fork(kDensity).Fork(step);
  return rule;
}

}  // namespace splatkiln
