// One run of the trainer within a job: its recipe, its checkpoints and its progress.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/train/trainer.h"
#include "worker/checkpoints.h"
#include "worker/job.h"
#include "worker/metrics_json.h"

namespace splatkiln {

class TrainingOutputs;

class Training {
 public:
  // A job may have several runs, as when it is split into blocks.
  struct Name {
    std::string activity = "training";
    std::string checkpoint_extension = ".checkpoint";
  };

  // `outputs` may be null, and otherwise hears of every advance.
  Training(Job& job, Name name, JobMetrics& metrics, TrainingOutputs* outputs);

  // Seeks a checkpoint of the capture with this `mark`, and settles the recipe. It may be called
  // again, if the scene changes.
  absl::Status Plan(const Scene& scene, CaptureMark mark, Knobs knobs);
  // Once the plan is final. Gives the photos the corrections that the checkpoint holds.
  absl::Status Commit(Scene& scene);

  const Recipe& recipe() const { return recipe_; }
  const CaptureMark& mark() const { return mark_; }
  bool resumes() const { return resumed_.has_value(); }
  double earlier_seconds() const { return earlier_seconds_; }  // That earlier attempts trained for.

  // Trains to the end, from the checkpoint or else from `start` and `looks`. The trainer's warnings
  // become the job's.
  absl::StatusOr<std::unique_ptr<Trainer>> Run(Backend& backend, const Scene& scene, Model start,
                                               std::vector<Look> looks = {});

 private:
  absl::Status SaveCheckpoint(Trainer& trainer);
  void ReportProgress(const Progress& progress);

  Job& job_;
  const std::string activity_;
  const Preset preset_;
  JobMetrics& metrics_;
  TrainingOutputs* const outputs_;
  Checkpoints checkpoints_;
  CaptureMark mark_;
  Recipe recipe_;
  std::optional<CheckpointFile> resumed_;
  std::string calibration_;
  double earlier_seconds_ = 0;
  Progress older_progress_, newer_progress_;
};

}  // namespace splatkiln
