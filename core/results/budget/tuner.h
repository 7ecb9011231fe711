// Trains a finished model a little further, and learns on the way what its errors cost.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/backend/backend.h"
#include "core/model/edits.h"
#include "core/model/formats/sog_codes.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

enum class Frozen : uint8_t { kNothing, kHigherSh, kAllButColors };

struct TuningStage {
  double share;  // Of the recipe's steps. A stage has at least one pass over the views.
  double pace;   // Times the recipe's learning rates, at first. They end near zero.
  Frozen frozen = Frozen::kNothing;
};

// In squared errors of the pictures, on one scale for all Gaussians.
struct Costs {
  std::vector<float> removal;
  std::vector<Stiffness> stiffness;
};

struct Tuner {
  Backend& backend;
  const Scene& scene;       // Only its training views are read.
  Recipe recipe;            // Of the preset fast. Its growth is not used.
  Similarity placement;     // From the scene's frame to the model's.
  std::vector<Look> looks;  // Of the training views, as the model was trained with them. Or none.
  // Called between steps, with how many have run in all. An error ends the tuning.
  std::function<absl::Status(int)> on_progress = [](int) { return absl::OkStatus(); };
  int steps_done = 0;

  // Keeps the Gaussians and their order.
  absl::StatusOr<Costs> Tune(const TuningStage& stage, Model& model);
};

// Pictures of `model` alone, with alpha, from some of the scene's training cameras. They stand in
// for photos that show more than the model. It is in the scene's frame.
absl::StatusOr<Scene> PicturesOf(Backend& backend, Model model, const Scene& scene);

}  // namespace splatkiln
