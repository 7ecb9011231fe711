#include "worker/training.h"

#include <utility>

#include "common/status_macros.h"
#include "core/remedies/released_calibration.h"
#include "worker/job_recipe.h"
#include "worker/training_outputs.h"

namespace splatkiln {

Training::Training(Job& job, Name name, JobMetrics& metrics, TrainingOutputs* outputs)
    : job_(job),
      activity_(std::move(name.activity)),
      preset_(PresetOf(job.spec().options())),
      metrics_(metrics),
      outputs_(outputs),
      checkpoints_(job, std::move(name.checkpoint_extension)) {}

absl::Status Training::Plan(const Scene& scene, CaptureMark mark, Knobs knobs) {
  mark_ = std::move(mark);
  ASSIGN_OR_RETURN(resumed_, checkpoints_.LoadNewest(scene, mark_));
  for (const auto& knob : resumed_ ? resumed_->knobs : Knobs()) {
    if (CheckKnobs(preset_, {knob}).ok()) knobs.insert(knob);
  }
  ASSIGN_OR_RETURN(recipe_, MakeRecipe(preset_, scene, knobs));
  return absl::OkStatus();
}

absl::Status Training::Commit(Scene& scene) {
  checkpoints_.WarnOfMisfit();
  if (!resumed_) return absl::OkStatus();
  metrics_.resumed_from_step = resumed_->state.step;
  metrics_.tests = resumed_->tests;
  earlier_seconds_ = resumed_->seconds;
  calibration_ = std::move(resumed_->calibration);
  ASSIGN_OR_RETURN(const auto notes, ApplyReleasedCalibration(calibration_, scene));
  for (const std::string& note : notes) job_.Warn(note);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Trainer>> Training::Run(Backend& backend, const Scene& scene,
                                                       Model start, std::vector<Look> looks) {
  ASSIGN_OR_RETURN(std::unique_ptr<Trainer> trainer,
                   resumed_ ? Trainer::Resume(backend, scene, recipe_, resumed_->state)
                            : Trainer::Start(backend, scene, recipe_, start, std::move(looks)));
  resumed_.reset();
  start = {};
  while (!trainer->done()) {
    ASSIGN_OR_RETURN(const Progress progress,
                     trainer->Advance(outputs_ != nullptr ? outputs_->NextPause() : INT32_MAX));
    ReportProgress(progress);
    if (outputs_ != nullptr) RETURN_IF_ERROR(outputs_->AfterAdvance(*trainer, progress));
    if (trainer->done()) break;
    const bool stop = job_.stop_requested();
    if (stop ? job_.will_resume() : checkpoints_.IsDue()) RETURN_IF_ERROR(SaveCheckpoint(*trainer));
    if (stop) {
      checkpoints_.Wait();
      return job_.CheckStop();
    }
  }
  for (const std::string& warning : trainer->Warnings()) job_.Warn(warning);
  return trainer;
}

absl::Status Training::SaveCheckpoint(Trainer& trainer) {
  ASSIGN_OR_RETURN(Checkpoint state, trainer.SaveCheckpoint());
  checkpoints_.Save({.knobs = ListKnobs(preset_, recipe_),
                     .state = std::move(state),
                     .capture = mark_,
                     .calibration = calibration_,
                     .seconds = earlier_seconds_ + metrics_.seconds.SecondsInPhase(),
                     .tests = metrics_.tests});
  return absl::OkStatus();
}

void Training::ReportProgress(const Progress& progress) {
  v1::Progress report;
  report.set_activity(activity_);
  report.set_step(progress.step);
  report.set_total_steps(progress.total_steps);
  report.set_loss(progress.loss);
  report.set_gaussians(static_cast<int>(progress.gaussians));
  // Steps slow down as the model grows, so the rate is that of the last second or two.
  if (progress.seconds - newer_progress_.seconds > 1)
    older_progress_ = std::exchange(newer_progress_, progress);
  const int steps = progress.step - std::max(older_progress_.step, metrics_.resumed_from_step);
  report.set_steps_per_second(
      static_cast<float>(steps / std::max(progress.seconds - older_progress_.seconds, 1e-6)));
  job_.SetProgress(report, progress.peak_memory_bytes);
}

}  // namespace splatkiln
