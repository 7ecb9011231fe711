#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/backend/backend.h"
#include "core/capture/scene.h"
#include "core/math/density.h"
#include "core/recipe/recipe.h"
#include "core/train/growth.h"
#include "core/train/surface_plan.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// What a recipe does at each step. Steps count from 1, and any of them can be asked for first, so
// a resumed run continues exactly.
class Schedule {
 public:
  Schedule(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame,
           int first_sh_degree = 0);

  Step StepAt(int step) { return StepAt(step, ViewAt(step)); }
  Step StepAt(int step, int view);
  int ViewAt(int step);
  int first_sh_degree() const { return first_sh_degree_; }
  // Whether density control follows `step`.
  bool RefinesAfter(int step) const;
  RefineRule RefinementAfter(int step, int64_t gaussians) const;

 private:
  double ResolutionAt(int step) const;
  AdamRule AdamAt(int step) const;

  Recipe recipe_;
  int first_sh_degree_;
  Vec3f background_;
  Region<float> focus_;
  std::shared_ptr<const GrowthPlan> growth_;
  SurfacePlan surface_;
  std::vector<Viewpoint<float>> viewpoints_;
  std::vector<int> order_;  // Of the views in epoch `ordered_epoch_`.
  int ordered_epoch_ = -1;
};

}  // namespace splatkiln
