// Training in blocks. A reconstruction runs once for each stage, and this says what differs:
//
//   kWhole --it must split--> kCoarse --> kBlock, for each part --> kMend, or kMerge
//
// Only kWhole and the last two publish. docs/large-captures.md describes the method.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/backend/backend.h"
#include "core/recipe/recipe.h"
#include "worker/block_files.h"
#include "worker/job.h"

namespace splatkiln {

class Blocks {
 public:
  enum class Stage {
    kWhole,
    kCoarse,
    kBlock,
    kMend,
    kMerge,  // The device has no room to mend the merged model, so nothing trains.
  };

  // What a stage after kCoarse begins with.
  struct Start {
    Scene scene;
    CaptureMark mark;
    Model model;
    FoundPoses poses;
    double seconds = 0;  // That earlier stages trained for.
  };

  explicit Blocks(Job& job) : job_(job) {}

  // None for a job that was not split, and where the capture has changed since or the earlier
  // stages' files are lost. A block then has nothing to do, and its job starts afresh as kWhole.
  absl::StatusOr<std::optional<Start>> Continue(const PreparedCapture& capture);

  // Turns kWhole into kCoarse if the job asks for blocks or needs them, and then thins `start`.
  // Turns kMend into kMerge if need be.
  absl::Status FitToDevice(Backend& backend, const Scene& scene, const Recipe& recipe,
                           Model& start);

  Stage stage() const { return stage_; }
  bool publishes() const { return stage_ != Stage::kCoarse && stage_ != Stage::kBlock; }
  const char* activity() const;
  // Tells this stage's checkpoints from those of the job's others.
  std::string checkpoint_extension() const;
  Knobs StageKnobs(const Knobs& given) const;
  // What the job's result reports, whatever this stage's is.
  const Recipe& WholeRecipe(const Recipe& own) const {
    return stage_ == Stage::kWhole ? own : whole_;
  }

  // For kMerge.
  std::unique_ptr<Renderer> OpenRenderer(Backend& backend, const Scene& scene, const Model& model);
  // Ends a stage that does not publish.
  absl::Status HandOn(CheckpointFile trained, const Scene& scene, FoundPoses& poses);

 private:
  absl::StatusOr<Start> StartBlock(const PreparedCapture& capture, BlockPlan& plan);
  absl::StatusOr<Start> StartMend(const PreparedCapture& capture, BlockPlan& plan);
  absl::StatusOr<Model> Merge(const BlockPlan& plan, double& seconds);
  absl::Status Decide(Backend& backend, const Scene& scene, const Recipe& recipe);

  Job& job_;
  Stage stage_ = Stage::kWhole;
  Recipe whole_;
  int count_ = 1;
  int64_t room_ = 0;  // For Gaussians on the device.
  Model start_;
  Block block_;
  size_t whole_views_ = 0, surroundings_ = 0, merged_ = 0;
  std::unique_ptr<Backend> host_;
};

}  // namespace splatkiln
