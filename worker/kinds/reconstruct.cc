#include "worker/kinds/reconstruct.h"

#include <future>
#include <optional>

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/status_macros.h"
#include "core/cpu/backend.h"
#include "core/model/formats/ply.h"
#include "core/recipe/presets.h"
#include "core/remedies/released_calibration.h"
#include "core/remedies/stereo_points.h"
#include "core/train/lines_up.h"
#include "core/train/trainer.h"
#include "proto/job_options.h"
#include "worker/blocks.h"
#include "worker/checkpoints.h"
#include "worker/extras.h"
#include "worker/given_poses.h"
#include "worker/job_poses.h"
#include "worker/job_recipe.h"
#include "worker/job_seeds.h"
#include "worker/kinds/all_kinds.h"
#include "worker/kinds/model_jobs.h"
#include "worker/metrics_json.h"
#include "worker/scene_input.h"
#include "worker/training_outputs.h"

namespace splatkiln {
namespace {

// The stages of one reconstruction, in order. Only Compute uses the device.
class ReconstructJob {
 public:
  explicit ReconstructJob(Job& job) : job_(job), checkpoints_(job) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const PreparedCapture capture, PrepareJobScene(job_));
    ASSIGN_OR_RETURN(std::optional<Blocks::Start> start, blocks_.Continue(capture));
    if (start) {
      std::tie(scene_, mark_, model_, poses_, earlier_seconds_) =
          std::tuple(std::move(start->scene), std::move(start->mark), std::move(start->model),
                     std::move(start->poses), start->seconds);
    } else if (blocks_.stage() == Blocks::Stage::kBlock) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Prepare(capture));
    RETURN_IF_ERROR(Compute());
    return blocks_.publishes() ? Publish() : absl::OkStatus();
  }

  absl::Status ChooseRecipe() {
    checkpoints_.UseExtension(blocks_.checkpoint_extension());
    ASSIGN_OR_RETURN(resumed_, checkpoints_.LoadNewest(scene_, mark_));
    Knobs knobs = blocks_.StageKnobs(KnobsOf(options_));
    for (const auto& knob : resumed_ ? resumed_->knobs : Knobs()) {
      if (CheckKnobs(preset_, {knob}).ok()) knobs.insert(knob);
    }
    ASSIGN_OR_RETURN(recipe_, MakeRecipe(preset_, scene_, knobs));
    if (resumed_) {
      metrics_.resumed_from_step = resumed_->state.step;
      metrics_.tests = resumed_->tests;
      earlier_seconds_ = resumed_->seconds;
    }
    return absl::OkStatus();
  }

  absl::Status Prepare(const PreparedCapture& capture) {
    const bool whole = blocks_.stage() == Blocks::Stage::kWhole;
    if (whole) {
      ASSIGN_OR_RETURN(scene_, LoadJobScene(job_, capture, LoadOptionsOf(job_, capture), &poses_));
      mark_ = MarkOf(scene_);
    }
    if (poses_) {
      metrics_.posing = poses_.summary;
      metrics_.seconds.Deduct("pose", poses_.seconds);
    }
    metrics_.seconds.Lap("load");
    RETURN_IF_ERROR(ChooseRecipe());
    if (whole && !resumed_ && !poses_) RETURN_IF_ERROR(RefinePoses(capture));
    checkpoints_.WarnOfMisfit();
    if (whole) RETURN_IF_ERROR(CheckOptionsSuitScene());
    if (resumed_) {
      calibration_ = std::move(resumed_->calibration);
      ASSIGN_OR_RETURN(const auto notes, ApplyReleasedCalibration(calibration_, scene_));
      for (const std::string& note : notes) job_.Warn(note);
    } else if (whole) {
      ASSIGN_OR_RETURN(model_, FirstModel(capture));
    }
    job_.Info(absl::StrFormat("training %d steps on %d photos; %d are held out", recipe_.iterations,
                              scene_.train.size(), scene_.test.size()));
    RETURN_IF_ERROR(outputs_.Start(recipe_.iterations));
    metrics_.seconds.Lap("initialize");
    return absl::OkStatus();
  }

  absl::Status Compute() {
    ASSIGN_OR_RETURN(Backend* const backend, job_.AcquireDevice());
    metrics_.backend = backend->name();
    metrics_.device = backend->device();
    metrics_.seconds.Lap("wait_for_device");
    RETURN_IF_ERROR(blocks_.FitToDevice(*backend, scene_, recipe_, model_));
    if (blocks_.stage() == Blocks::Stage::kCoarse) RETURN_IF_ERROR(ChooseRecipe());
    if (blocks_.stage() == Blocks::Stage::kMerge) {
      job_.SetMetric("training_seconds", metrics_.seconds.Lap("train", earlier_seconds_));
      return Finish(*blocks_.OpenRenderer(*backend, scene_, model_));
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Trainer> trainer,
                     resumed_ ? Trainer::Resume(*backend, scene_, recipe_, resumed_->state)
                              : Trainer::Start(*backend, scene_, recipe_, model_));
    resumed_.reset();
    RETURN_IF_ERROR(Train(*trainer));
    for (const std::string& warning : trainer->Warnings()) job_.Warn(warning);
    job_.SetMetric("training_seconds", metrics_.seconds.Lap("train", earlier_seconds_));
    // Exporting and scoring leave the device nearly idle, so the next job may start already.
    if (trainer->LeavesRoom()) job_.ReleaseDevice();

    ASSIGN_OR_RETURN(model_, trainer->ExportModel());
    if (blocks_.publishes()) return Finish(trainer->renderer());
    const double seconds = metrics_.seconds.Lap("train");
    return blocks_.HandOn(
        {.state = {.values = std::move(model_)}, .capture = mark_, .seconds = seconds}, scene_,
        poses_);
  }

  absl::Status Finish(Renderer& renderer) {
    recipe_ = blocks_.WholeRecipe(recipe_);
    RETURN_IF_ERROR(outputs_.Arrange(model_));
    writing_model_ = std::async(std::launch::async, [this] {
      return WritePly(model_, job_.result_folder() / "model.ply");
    });
    metrics_.seconds.Lap("export");

    if (!scene_.test.empty()) {
      RETURN_IF_ERROR(TryExtraOnDevice(job_, "Not scored", [&]() -> absl::Status {
        ASSIGN_OR_RETURN(metrics_.evaluation, EvaluateHeldOut(job_, renderer, scene_));
        return absl::OkStatus();
      }));
      metrics_.seconds.Lap("evaluate");
    }
    RETURN_IF_ERROR(outputs_.DrawPictures(renderer));
    metrics_.seconds.Lap("draw_report");
    return absl::OkStatus();
  }

  absl::Status Publish() {
    job_.ReleaseDevice();
    const std::filesystem::path folder = job_.result_folder();
    RETURN_IF_ERROR(outputs_.WriteCamerasAndPlacement(model_));
    if (poses_.files.valid())
      RETURN_IF_ERROR(TryExtra(job_, "No poses", [&] { return poses_.WriteInto(folder); }));
    SetRecipe(ListKnobs(preset_, recipe_), &options_);
    RETURN_IF_ERROR(TryExtra(job_, "No config", [&] {
      return WriteFileAtomically(folder / "config.json", {FormatConfig(options_)});
    }));
    metrics_.gaussians = model_.size();
    // The model has the first claim on the disk.
    if (!options_.export_().empty()) writing_model_.wait();
    RETURN_IF_ERROR(outputs_.WriteExports(model_, recipe_.iterations));
    RETURN_IF_ERROR(outputs_.WriteMesh(model_));
    scene_ = {};  // Freeing the photos takes a while, and the disk is still busy.
    RETURN_IF_ERROR(writing_model_.get());
    RETURN_IF_ERROR(outputs_.WriteReportPage(options_));
    metrics_.seconds.Lap("write");

    metrics_.steps = recipe_.iterations;
    metrics_.peak_memory_bytes = job_.peak_memory_bytes();
    metrics_.warnings = job_.warnings();
    job_.SetMetric("gaussians", static_cast<double>(model_.size()));
    return TryExtra(job_, "No metrics",
                    [&] { return WriteMetricsJson(metrics_, folder / "metrics.json"); });
  }

 private:
  absl::Status RefinePoses(const PreparedCapture& capture) {
    ASSIGN_OR_RETURN(const bool changed,
                     RefineJobPoses(job_, capture, recipe_.iterations, scene_, poses_));
    metrics_.seconds.Lap("calibrate");
    if (!changed) return absl::OkStatus();
    // An earlier attempt came to the same poses, and may have left a checkpoint.
    mark_ = MarkOf(scene_);
    return ChooseRecipe();
  }

  absl::Status CheckOptionsSuitScene() {
    if (options_.masks() == "empty" && !HasEmptySpace(scene_)) {
      return absl::InvalidArgumentError(
          "--masks empty finds nothing to empty: no training photo has a mask or an alpha channel "
          "that hides anything. Put masks into masks/ beside the photos' folder, or leave it out.");
    }
    if (options_.min_weight() > 0 &&
        recipe_.density.densify_until_iter <= std::ssize(scene_.train)) {
      job_.Warn("--min-weight prunes nothing, as growth ends before every photo was seen once.");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Model> FirstModel(const PreparedCapture& capture) {
    RETURN_IF_ERROR(FindStereoPoints(recipe_, scene_, [&] { return job_.stop_requested(); }));
    if (!scene_.stereo_points.empty()) {
      job_.Info(
          absl::StrFormat("found %d points by matching the photos", scene_.stereo_points.size()));
    }
    if (!job_.HasInput("model")) return SeedJobModel(job_, capture, scene_, recipe_);
    ASSIGN_OR_RETURN(Model model, LoadJobModel(job_));
    ASSIGN_OR_RETURN(const bool lines_up, LinesUp(*OpenCpuBackend(), model, scene_));
    if (lines_up) return model;
    return absl::InvalidArgumentError(
        "The model given by --from does not line up with the capture's photos: it is of another "
        "scene, in another frame, or barely trained. Give the capture with the poses that it was "
        "trained on, and a model that was not moved since, or leave out --from.");
  }

  absl::Status Train(Trainer& trainer) {
    while (!trainer.done()) {
      ASSIGN_OR_RETURN(const Progress progress, trainer.Advance(outputs_.NextPause()));
      ReportProgress(progress);
      RETURN_IF_ERROR(outputs_.AfterAdvance(trainer, progress));
      if (trainer.done()) break;
      const bool stop = job_.stop_requested();
      if (stop ? job_.will_resume() : checkpoints_.IsDue()) {
        ASSIGN_OR_RETURN(Checkpoint state, trainer.SaveCheckpoint());
        checkpoints_.Save({.knobs = ListKnobs(preset_, recipe_),
                           .state = std::move(state),
                           .capture = mark_,
                           .calibration = calibration_,
                           .seconds = earlier_seconds_ + metrics_.seconds.SecondsInPhase(),
                           .tests = metrics_.tests});
      }
      if (stop) {
        checkpoints_.Wait();
        return job_.CheckStop();
      }
    }
    return absl::OkStatus();
  }

  void ReportProgress(const Progress& progress) {
    v1::Progress report;
    report.set_activity(blocks_.activity());
    report.set_step(progress.step);
    report.set_total_steps(progress.total_steps);
    report.set_loss(progress.loss);
    report.set_gaussians(static_cast<int>(progress.gaussians));
    // Steps slow down as the model grows, so the rate is that of the last second or two.
    if (progress.seconds - newer_mark_.seconds > 1) {
      older_mark_ = std::exchange(newer_mark_, progress);
    }
    const int steps = progress.step - std::max(older_mark_.step, metrics_.resumed_from_step);
    report.set_steps_per_second(
        static_cast<float>(steps / std::max(progress.seconds - older_mark_.seconds, 1e-6)));
    job_.SetProgress(report, progress.peak_memory_bytes);
  }

  Job& job_;
  v1::JobOptions options_ = job_.spec().options();
  const Preset preset_ = PresetOf(options_);
  Checkpoints checkpoints_;
  Blocks blocks_{job_};
  JobMetrics metrics_;
  FoundPoses poses_;
  Scene scene_;
  TrainingOutputs outputs_{job_, scene_, metrics_};
  Recipe recipe_;
  CaptureMark mark_;
  std::string calibration_;
  std::optional<CheckpointFile> resumed_;
  double earlier_seconds_ = 0;  // That earlier attempts trained for.
  Model model_;                 // The start, and then the result.
  Progress older_mark_, newer_mark_;
  std::future<absl::Status> writing_model_;  // Last, so that it ends before the model does.
};

const KindRegistration kReconstruct(v1::JobSpec::RECONSTRUCT, Reconstruct);

}  // namespace

absl::Status Reconstruct(Job& job) {
  ReconstructJob reconstruction(job);
  return reconstruction.Run();
}

}  // namespace splatkiln
