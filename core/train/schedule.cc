#include "core/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace splatkiln {
namespace {

// Independent streams of the recipe's seed.
enum Stream : uint64_t { kViewOrder, kBackground, kDensity };

double GeometricMix(double from, double to, double share) {
  return from * std::pow(to / from, std::clamp(share, 0.0, 1.0));
}

}  // namespace

Schedule::Schedule(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame,
                   int first_sh_degree)
    : recipe_(recipe),
      first_sh_degree_(first_sh_degree),
      background_(scene.background),
      order_(scene.train.size()) {
  for (const View& view : scene.train) {
    viewpoints_.push_back(frame.Enter(view.camera, recipe.antialiasing));
    longest_focal_ = std::max({longest_focal_, view.camera.fx, view.camera.fy});
  }
}

Step Schedule::StepAt(int step) {
  Step plan{};
  plan.view = ViewAt(step);
  plan.viewpoint = viewpoints_[plan.view];
  const Pinhole<float> full = plan.viewpoint.camera;
  const double resolution = ResolutionAt(step);
  const auto reduce = [&](int side) { return std::max(1, int(std::lround(side * resolution))); };
  plan.viewpoint.camera = full.Resized(reduce(full.width), reduce(full.height));
  plan.background = recipe_.random_background
                        ? Random(recipe_.seed).Fork(kBackground).Fork(step).Uniform3()
                        : background_;
  plan.sh_degree =
      std::min(recipe_.sh_degree, std::max(first_sh_degree_, step / recipe_.sh_interval));
  plan.ssim_weight = float(recipe_.lambda_dssim);
  plan.escapes_clamps = recipe_.escape_clamps;
  plan.adam = AdamAt(step);
  plan.gather_statistics = step < recipe_.densify_until_iter;
  plan.score = {recipe_.grow_by_error ? Growth::kByError : Growth::kByGradient,
                float(1 / Square(resolution))};
  return plan;
}

int Schedule::ViewAt(int step) {
  const int views = int(order_.size());
  const int epoch = (step - 1) / views;
  if (epoch != ordered_epoch_) {
    const Random random = Random(recipe_.seed).Fork(kViewOrder).Fork(epoch);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](int view) { return random.Fork(view).Bits(); });
    ordered_epoch_ = epoch;
  }
  return order_[(step - 1) % views];
}

double Schedule::ResolutionAt(int step) const {
  constexpr int kWarmupStage = 250;
  if (recipe_.resolution_warmup && step <= 2 * kWarmupStage)
    return step <= kWarmupStage ? 0.25 : 0.5;
  if (step >= recipe_.full_size_iter) return 1;
  // Below this many pixels, a smaller picture saves no time and shows too little.
  constexpr double kFewestPixels = 128 * 128;
  const Pinhole<float>& camera = viewpoints_.front().camera;
  const double lowest = std::min(1.0, std::sqrt(kFewestPixels / camera.width / camera.height));
  return std::lerp(std::max(recipe_.initial_resolution, lowest), 1,
                   double(step) / recipe_.full_size_iter);
}

AdamRule Schedule::AdamAt(int step) const {
  double gain = std::sqrt(1 - std::pow(recipe_.beta2, step)) / (1 - std::pow(recipe_.beta1, step));
  constexpr double kCooledShare = 0.05;
  const double remaining = 1 - double(step) / recipe_.iterations;
  if (remaining < recipe_.cooldown)
    gain *= std::lerp(kCooledShare, 1, remaining / recipe_.cooldown);
  // The authors' code drops the gradients of a step that densifies.
  if (!recipe_.grow_by_error && DensifiesAfter(step)) gain = 0;
  const double position = gain * GeometricMix(recipe_.position_lr_init, recipe_.position_lr_final,
                                              double(step) / recipe_.position_lr_max_steps);
  return {.rates = {.position = float(position),
                    .opacity = float(gain * recipe_.opacity_lr),
                    .rotation = float(gain * recipe_.rotation_lr),
                    .scale = float(gain * recipe_.scaling_lr),
                    .dc = float(gain * recipe_.feature_lr),
                    .higher_sh = float(gain * recipe_.feature_lr * recipe_.higher_sh_lr_share)},
          .beta1 = float(recipe_.beta1),
          .beta2 = float(recipe_.beta2),
          .depth_power = float(recipe_.position_depth_power),
          .isotropic = recipe_.isotropic};
}

bool Schedule::DensifiesAfter(int step) const {
  return step > recipe_.densify_from_iter && step < recipe_.densify_until_iter &&
         step % recipe_.densification_interval == 0;
}

bool Schedule::ResetsOpacityAfter(int step) const {
  const bool on_white = background_.x == 1 && background_.y == 1 && background_.z == 1;
  return !recipe_.grow_by_error && step < recipe_.densify_until_iter &&
         (step % recipe_.opacity_reset_interval == 0 ||
          (on_white && step == recipe_.densify_from_iter));
}

bool Schedule::RefinesAfter(int step) const {
  // A run that is cut short must not end on untrained halves, or on an opacity reset.
  return step < recipe_.iterations && (DensifiesAfter(step) || ResetsOpacityAfter(step));
}

int64_t Schedule::BudgetAfter(int step, int64_t gaussians) const {
  const double budget = recipe_.max_gaussians > 0 ? recipe_.max_gaussians : INT32_MAX;
  if (!recipe_.grow_by_error) return int64_t(budget);
  // The budget is full a little early; the last refinements only replace what they prune.
  constexpr double kFirstShare = 0.12, kGrowingShare = 0.85;
  const double span = (recipe_.densify_until_iter - recipe_.densify_from_iter) * kGrowingShare;
  const double planned =
      budget * std::lerp(kFirstShare, 1, std::min(1.0, (step - recipe_.densify_from_iter) / span));
  return int64_t(std::min(planned, double(gaussians) * (1 + recipe_.max_growth)));
}

// Projection spreads a Gaussian that lies beside a camera over its whole picture. The rest of the
// model then gains contrast to show through that veil, which other views do not have.
float Schedule::MaxRadiusAfter(int step) const {
  constexpr double kGraceShare = 0.3;  // Gaussians seeded from few points start out that large.
  if (recipe_.max_screen_radius == 0 || step <= kGraceShare * recipe_.densify_until_iter)
    return RefineRule::kNoLimit;
  return float(recipe_.max_screen_radius * longest_focal_ * ResolutionAt(step));
}

RefineRule Schedule::RefinementAfter(int step, int64_t gaussians) const {
  constexpr float kResetOpacity = 0.01F, kLargestScale = 0.1F, kLargestRadius = 20;
  RefineRule rule;
  if (ResetsOpacityAfter(step)) rule.opacity_ceiling = kResetOpacity;
  if (!DensifiesAfter(step)) return rule;

  rule.target = BudgetAfter(step, gaussians);
  rule.random = Random(recipe_.seed).Fork(kDensity).Fork(step);
  rule.min_opacity = float(recipe_.min_opacity);
  if (recipe_.grow_by_error) {
    rule.growth = Growth::kByError;
    // A Gaussian's weight is known only after a whole pass over the photos.
    if (recipe_.densification_interval % order_.size() == 0)
      rule.min_weight = float(recipe_.min_weight);
    rule.opacity_fade = float(recipe_.opacity_fade);
    if (recipe_.max_size > 0) rule.size_ceiling = float(recipe_.max_size);
    if (recipe_.max_anisotropy > 0) rule.max_anisotropy = float(recipe_.max_anisotropy);
    rule.max_radius = MaxRadiusAfter(step);
    return rule;
  }
  rule.gradient_threshold = float(recipe_.densify_grad_threshold);
  rule.largest_clone = float(recipe_.percent_dense);
  rule.clone = !recipe_.no_clone;
  rule.split = !recipe_.no_split;
  rule.shift_clones = recipe_.shift_clones;
  if (step > recipe_.opacity_reset_interval) {
    rule.max_scale = kLargestScale;
    if (recipe_.prune_screen_size) rule.max_radius = kLargestRadius;
  }
  return rule;
}

}  // namespace splatkiln
