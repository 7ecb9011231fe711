// Gaussians split where the error is, along a planned count, and go when they add too little.
#include <algorithm>
#include <cmath>
#include <vector>

#include "core/train/growth.h"

namespace splatkiln {
namespace {

// The rounds that may judge weights. A Gaussian's weight is known only after a whole pass over the
// views, so it is gathered from one of these to the next.
std::vector<int64_t> WeighingRounds(const Recipe::Density& density, int64_t views) {
  const auto round_up = [](int64_t step, int64_t unit) { return CeilDiv(step, unit) * unit; };
  std::vector<int64_t> steps;
  for (int64_t step = 0; step < density.densify_until_iter; steps.push_back(step)) {
    const int64_t end_of_pass = round_up(step, views) + views;
    step = round_up(std::max(end_of_pass, density.densify_from_iter + int64_t{1}),
                    density.densification_interval);
  }
  return steps;
}

class ErrorPlan final : public GrowthPlan {
 public:
  ErrorPlan(const Recipe& recipe, const Scene& scene)
      : density_(recipe.density),
        knobs_(recipe.by_error),
        budget_(double(MostGaussians(recipe))),
        weighing_rounds_(WeighingRounds(recipe.density, std::ssize(scene.train))) {
    for (const View& view : scene.train)
      focals_.push_back(std::max(view.camera.fx, view.camera.fy));
    longest_focal_ = std::ranges::max(focals_);
  }

  ScoreRule ScoreRuleOf(int view, double resolution) const override {
    return {Growth::kByError, float(1 / Square(resolution)), float(longest_focal_ / focals_[view])};
  }

  bool DropsGradients(int /*step*/) const override { return false; }
  bool RefinesAfter(int step) const override { return DensifiesAfter(density_, step); }

  RefineRule RuleAfter(int step, int64_t gaussians, double resolution) const override {
    RefineRule rule = {.growth = Growth::kByError,
                       .target = TargetAfter(step, gaussians),
                       .min_opacity = float(density_.min_opacity),
                       .max_radius = MaxRadiusAfter(step, resolution),
                       .opacity_fade = float(knobs_.opacity_fade)};
    rule.keeps_weights = !std::ranges::binary_search(weighing_rounds_, step);
    if (!rule.keeps_weights) rule.min_weight = float(knobs_.min_weight);
    if (knobs_.max_size > 0) rule.size_ceiling = float(knobs_.max_size);
    if (knobs_.max_anisotropy > 0) rule.max_anisotropy = float(knobs_.max_anisotropy);
    return rule;
  }

 private:
  int64_t TargetAfter(int step, int64_t gaussians) const {
    // The budget is full a little early; the last rounds only replace what they prune.
    constexpr double kFirstShare = 0.12, kGrowingShare = 0.85;
    const int first = density_.densify_from_iter;
    const double span = (density_.densify_until_iter - first) * kGrowingShare;
    const double planned =
        budget_ * std::lerp(kFirstShare, 1, std::min(1.0, (step - first) / span));
    return int64_t(std::min(planned, double(gaussians) * (1 + knobs_.max_growth)));
  }

  // Projection spreads a Gaussian that lies beside a camera over its whole picture. The rest of the
  // model then gains contrast to show through that veil, which other views do not have.
  float MaxRadiusAfter(int step, double resolution) const {
    constexpr double kGraceShare = 0.3;  // Gaussians seeded from few points start out that large.
    if (knobs_.max_screen_radius == 0 || step <= kGraceShare * density_.densify_until_iter)
      return RefineRule::kNoLimit;
    return float(knobs_.max_screen_radius * longest_focal_ * resolution);
  }

  Recipe::Density density_;
  Recipe::ByError knobs_;
  double budget_;
  std::vector<int64_t> weighing_rounds_;
  std::vector<double> focals_;  // Of the views.
  double longest_focal_;        // Radii are gathered in this lens's pixels.
};

}  // namespace

std::unique_ptr<GrowthPlan> GrowByError(const Recipe& recipe, const Scene& scene) {
  return std::make_unique<ErrorPlan>(recipe, scene);
}

}  // namespace splatkiln
