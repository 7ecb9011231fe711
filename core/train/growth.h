// The two ways in which a model grows and is pruned. core/math/density.h carries out their rules.
#pragma once

#include <cstdint>
#include <memory>

#include "core/capture/scene.h"
#include "core/math/density.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// `resolution` is the share of each side of the photos at which the step trains.
class GrowthPlan {
 public:
  virtual ~GrowthPlan() = default;

  virtual ScoreRule ScoreRuleOf(int view, double resolution) const = 0;
  // Whether `step` leaves the Gaussians where they are.
  virtual bool DropsGradients(int step) const = 0;
  virtual bool RefinesAfter(int step) const = 0;
  // But for its `random`.
  virtual RefineRule RuleAfter(int step, int64_t gaussians, double resolution) const = 0;
};

// The paper's: recipe.by_gradient.
std::unique_ptr<GrowthPlan> GrowByGradient(const Recipe& recipe, const Scene& scene);
// That of fast and quality: recipe.by_error.
std::unique_ptr<GrowthPlan> GrowByError(const Recipe& recipe, const Scene& scene);

inline bool DensifiesAfter(const Recipe::Density& density, int step) {
  return step > density.densify_from_iter && step < density.densify_until_iter &&
         step % density.densification_interval == 0;
}

inline int64_t MostGaussians(const Recipe& recipe) {
  return recipe.max_gaussians > 0 ? recipe.max_gaussians : INT32_MAX;
}

}  // namespace splatkiln
