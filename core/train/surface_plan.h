#pragma once

#include <optional>
#include <vector>

#include "core/capture/scene.h"
#include "core/math/random.h"
#include "core/math/surface_rule.h"
#include "core/recipe/recipe.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// Whether any step gets surface terms.
inline bool FitsSurfaces(const Recipe& recipe, const Scene& scene) {
  return recipe.mesh || scene.has_depths;
}

// Which steps get the surface terms, and against which other photo. The depth term comes with a
// scene's depth maps, and the others with a recipe's `mesh`.
class SurfacePlan {
 public:
  SurfacePlan(const Recipe& recipe, const Scene& scene, const TrainingFrame& frame);

  // `random` is the step's own.
  SurfaceRule RuleAt(int step, int view, Random random);

 private:
  void AddMeshTerms(int view, Random random, SurfaceRule& rule);
  // The views that see the middle of this one from a useful angle.
  std::vector<int> FindNeighbors(int view) const;
  float TypicalDepth(const Pinhole<float>& camera) const;

  Recipe::Surface knobs_;
  int first_step_;
  bool has_depths_;
  float frame_unit_;
  // In the training frame, and empty without `mesh`.
  std::vector<Viewpoint<float>> viewpoints_;
  std::vector<Vec3f> points_;                               // A sample.
  std::vector<std::optional<std::vector<int>>> neighbors_;  // Found when first wanted.
};

}  // namespace splatkiln
