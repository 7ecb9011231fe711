#pragma once

#include <optional>
#include <vector>

#include "core/capture/scene.h"
#include "core/math/random.h"
#include "core/math/surface_rule.h"
#include "core/recipe/recipe.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// Which steps of a recipe with `mesh` get the surface terms, and against which other photo.
class SurfacePlan {
 public:
  SurfacePlan(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame);

  // `random` is the step's own.
  SurfaceRule RuleAt(int step, int view, Random random);

 private:
  // The views that see the middle of this one from a useful angle.
  std::vector<int> FindNeighbors(int view) const;
  float TypicalDepth(const Pinhole<float>& camera) const;

  Recipe::Surface knobs_;
  int first_step_;
  // In the training frame, and empty without `mesh`.
  std::vector<Viewpoint<float>> viewpoints_;
  std::vector<Vec3f> points_;                               // A sample.
  std::vector<std::optional<std::vector<int>>> neighbors_;  // Found when first wanted.
};

}  // namespace splatkiln
