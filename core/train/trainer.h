#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend/backend.h"
#include "core/backend/checkpoint.h"
#include "core/backend/renderer.h"
#include "core/capture/scene.h"
#include "core/model/model.h"
#include "core/recipe/recipe.h"
#include "core/train/looks/look_learner.h"
#include "core/train/photo_turns.h"
#include "core/train/schedule.h"
#include "core/train/session_renderer.h"

namespace splatkiln {

struct Progress {
  int step = 0;  // Steps done.
  int total_steps = 0;
  float loss = 0;  // The mean since the last report.
  size_t gaussians = 0;
  size_t peak_memory_bytes = 0;  // Of the device.
  double seconds = 0;            // Spent training since Start.
};

// Trains one scene. The caller decides when to pause:
//
//   ASSIGN_OR_RETURN(auto trainer, Trainer::Start(backend, scene, recipe, seed_model));
//   while (!trainer->done()) ASSIGN_OR_RETURN(Progress progress, trainer->Advance());
//   ASSIGN_OR_RETURN(Model model, trainer->ExportModel());
//
// Errors: RESOURCE_EXHAUSTED when the job cannot fit the device, INTERNAL when the device has
// faulted and the process must not use it again. The backend and scene must outlive the trainer.
class Trainer {
 public:
  // `start` is in the capture's frame: SeedModel's, or a finished model to train further.
  // `looks` are those that an earlier run has learnt of the training views, or none.
  static absl::StatusOr<std::unique_ptr<Trainer>> Start(Backend& backend, const Scene& scene,
                                                        const Recipe& recipe, const Model& start,
                                                        std::vector<Look> looks = {});
  // `scene` and `recipe` are those that the checkpoint was made with.
  static absl::StatusOr<std::unique_ptr<Trainer>> Resume(Backend& backend, const Scene& scene,
                                                         const Recipe& recipe,
                                                         const Checkpoint& checkpoint);

  bool done() const { return step_ >= recipe_.iterations; }
  // Runs a fraction of a second's worth of steps: at least one, and none past step `pause_at`.
  absl::StatusOr<Progress> Advance(int pause_at = INT32_MAX);

  absl::StatusOr<Model> ExportModel();  // In the capture's frame.
  absl::StatusOr<Checkpoint> SaveCheckpoint();
  const std::vector<Look>& looks() const { return looks_.looks(); }
  // Draws the model as it stands, without copying it. Valid as long as the trainer.
  Renderer& renderer() { return renderer_; }
  // Whether the device has so much memory left that another job may start beside this one.
  bool LeavesRoom() const;
  // What the user should know of the run, such as that memory capped the Gaussians.
  std::vector<std::string> Warnings() const;

 private:
  Trainer(std::unique_ptr<Session> session, const Scene& scene, const Recipe& recipe,
          const TrainingFrame& frame, const Checkpoint& state);

  Session& session() const { return renderer_.session(); }
  absl::Status Refine();
  absl::Status ReviewPhotos();

  Recipe recipe_;
  Schedule schedule_;
  PhotoTurns turns_;
  LookLearner looks_;
  std::vector<Viewpoint<float>> smoothing_views_;
  SessionRenderer renderer_;
  int step_;
  int steps_per_advance_ = 4;
  double seconds_ = 0;
  bool capped_by_memory_ = false;
};

}  // namespace splatkiln
