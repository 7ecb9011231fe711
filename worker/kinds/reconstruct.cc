#include "worker/kinds/reconstruct.h"

#include <future>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/status_macros.h"
#include "core/cpu/backend.h"
#include "core/model/formats/ply.h"
#include "core/recipe/brightness.h"
#include "core/recipe/presets.h"
#include "core/remedies/depth_seeds.h"
#include "core/remedies/stereo_points.h"
#include "core/train/lines_up.h"
#include "core/train/seed_model.h"
#include "proto/job_options.h"
#include "worker/blocks.h"
#include "worker/extras.h"
#include "worker/given_poses.h"
#include "worker/job_depths.h"
#include "worker/job_poses.h"
#include "worker/job_recipe.h"
#include "worker/kinds/all_kinds.h"
#include "worker/kinds/model_jobs.h"
#include "worker/metrics_json.h"
#include "worker/scene_input.h"
#include "worker/training.h"
#include "worker/training_outputs.h"
#include "worker/web_budget.h"

namespace splatkiln {
namespace {

// The stages of one reconstruction, in order. A job that is split gets here twice: as far as the
// coarse model, and again once its blocks are done.
class ReconstructJob {
 public:
  explicit ReconstructJob(Job& job) : job_(job) {}

  absl::Status FromCapture(const PreparedCapture& capture) {
    RETURN_IF_ERROR(CheckBudgets(options_));
    ASSIGN_OR_RETURN(scene_, LoadJobScene(job_, capture, LoadOptionsOf(job_, capture), &poses_));
    NoteLoaded();
    Training training(job_, {}, metrics_, &outputs_);
    RETURN_IF_ERROR(PlanTraining(capture, training));
    RETURN_IF_ERROR(CheckOptionsSuitScene());
    RETURN_IF_ERROR(AddAndCheckJobDepths(job_, capture, scene_));
    if (!training.resumes()) {
      ASSIGN_OR_RETURN(model_, FirstModel());
    }
    job_.Info(absl::StrFormat("training %d steps on %d photos; %d are held out", recipe_.iterations,
                              scene_.train.size(), scene_.test.size()));
    ASSIGN_OR_RETURN(Backend* const backend, StartComputing());
    if (!training.resumes()) {
      ASSIGN_OR_RETURN(const auto split, DecideSplit(job_, *backend, scene_, recipe_, model_));
      if (split) {
        return TrainCoarseAndSplit(
            job_, *split,
            {scene_, training.mark(), poses_, std::move(model_), metrics_.seconds.phases()},
            outputs_);
      }
    }
    RETURN_IF_ERROR(TrainAndFinish(*backend, training));
    return Publish();
  }

  absl::Status FromBlocks(MergedBlocks merged) {
    scene_ = std::move(merged.scene);
    poses_ = std::move(merged.poses);
    model_ = std::move(merged.model);
    recipe_ = merged.whole;
    for (const auto& [phase, seconds] : merged.preparing) metrics_.seconds.Add(phase, seconds);
    NoteLoaded();
    ASSIGN_OR_RETURN(Backend* const backend, StartComputing());
    ASSIGN_OR_RETURN(const bool mends, HasRoomToMend(*backend, scene_, recipe_, model_.size()));
    NoteTrained(merged.seconds);
    if (mends) {
      // Checkpoints of an earlier split are of another model.
      const std::string extension = absl::StrCat(".mend-", job_.split()->origin().attempt());
      Training training(job_, {"mending the seams", extension}, metrics_, &outputs_);
      RETURN_IF_ERROR(training.Plan(scene_, std::move(merged.mark), std::move(merged.mending)));
      RETURN_IF_ERROR(training.Commit(scene_));
      RETURN_IF_ERROR(TrainAndFinish(*backend, training, std::move(merged.looks)));
    } else {
      job_.Info("the merged model is too large to train further, so the blocks stay as they are");
      outputs_.UseLooks(std::move(merged.looks));
      ASSIGN_OR_RETURN(const auto renderer, OpenMergedRenderer(*backend, scene_, recipe_, model_));
      RETURN_IF_ERROR(Finish(*renderer));
    }
    return Publish();
  }

 private:
  void NoteLoaded() {
    if (poses_) {
      metrics_.posing = poses_.summary;
      metrics_.seconds.Deduct("pose", poses_.seconds);
    }
    metrics_.seconds.Lap("load");
  }

  void NoteTrained(double earlier_seconds) {
    job_.SetMetric("training_seconds", metrics_.seconds.Lap("train", earlier_seconds));
  }

  absl::Status PlanTraining(const PreparedCapture& capture, Training& training) {
    const auto plan = [&] { return training.Plan(scene_, MarkOf(scene_), KnobsOf(options_)); };
    RETURN_IF_ERROR(plan());
    if (!training.resumes() && !poses_) {
      ASSIGN_OR_RETURN(const bool changed,
                       RefineJobPoses(job_, capture, training.recipe().iterations, scene_, poses_));
      metrics_.seconds.Lap("calibrate");
      // An earlier attempt came to the same poses, and may have left a checkpoint.
      if (changed) RETURN_IF_ERROR(plan());
    }
    recipe_ = training.recipe();
    return training.Commit(scene_);
  }

  absl::Status CheckOptionsSuitScene() {
    if (options_.masks() == "empty" && !HasEmptySpace(scene_)) {
      return absl::InvalidArgumentError(
          "--masks empty finds nothing to empty: no training photo has a mask or an alpha channel "
          "that hides anything. Put masks into masks/ beside the photos' folder, or leave it out.");
    }
    if (PresetOf(options_) == Preset::kQuality && !options_.has_iterations() &&
        !options_.has_target_gaussians() && ExposureJumps(scene_)) {
      job_.Warn(
          "Exposure jumps between neighbouring photos, and a larger model would look worse between "
          "them. So --preset quality took the steps and size of fast. Lock the exposure, or give "
          "--iterations and --target-gaussians.");
    }
    if (options_.min_weight() > 0 &&
        recipe_.density.densify_until_iter <= std::ssize(scene_.train)) {
      job_.Warn("--min-weight prunes nothing, as growth ends before every photo was seen once.");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Model> FirstModel() {
    const auto cancelled = [&] { return job_.stop_requested(); };
    RETURN_IF_ERROR(FindStereoPoints(recipe_, scene_, cancelled));
    if (!scene_.stereo_points.empty()) {
      job_.Info(
          absl::StrFormat("found %d points by matching the photos", scene_.stereo_points.size()));
    }
    if (!job_.HasInput("model")) {
      ASSIGN_OR_RETURN(const auto from_depths, DepthSeeds(scene_, recipe_, cancelled));
      return SeedModel(scene_, recipe_, from_depths);
    }
    ASSIGN_OR_RETURN(Model model, LoadJobModel(job_));
    ASSIGN_OR_RETURN(const bool lines_up, LinesUp(*OpenCpuBackend(), model, scene_));
    if (lines_up) return model;
    return absl::InvalidArgumentError(
        "The model given by --from does not line up with the capture's photos: it is of another "
        "scene, in another frame, or barely trained. Give the capture with the poses that it was "
        "trained on, and a model that was not moved since, or leave out --from.");
  }

  absl::StatusOr<Backend*> StartComputing() {
    RETURN_IF_ERROR(outputs_.Start(recipe_.iterations));
    metrics_.seconds.Lap("initialize");
    ASSIGN_OR_RETURN(Backend* const backend, job_.AcquireDevice());
    metrics_.backend = backend->name();
    metrics_.device = backend->device();
    metrics_.seconds.Lap("wait_for_device");
    return backend;
  }

  absl::Status TrainAndFinish(Backend& backend, Training& training, std::vector<Look> looks = {}) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Trainer> trainer,
                     training.Run(backend, scene_, std::move(model_), std::move(looks)));
    NoteTrained(training.earlier_seconds());
    // Exporting and scoring leave the device nearly idle, so the next job may start already.
    if (trainer->LeavesRoom() && !outputs_.NeedDevice()) job_.ReleaseDevice();
    ASSIGN_OR_RETURN(model_, trainer->ExportModel());
    return Finish(trainer->renderer());
  }

  absl::Status Finish(Renderer& renderer) {
    RETURN_IF_ERROR(outputs_.Arrange(model_));
    writing_model_ = std::async(std::launch::async, [this] {
      return WritePly(model_, job_.result_folder() / "model.ply");
    });
    outputs_.PrepareExports(model_);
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
    if (!outputs_.NeedDevice()) job_.ReleaseDevice();
    const std::filesystem::path folder = job_.result_folder();
    RETURN_IF_ERROR(outputs_.WriteCamerasAndPlacement(model_));
    if (poses_.files.valid())
      RETURN_IF_ERROR(TryExtra(job_, "No poses", [&] { return poses_.WriteInto(folder); }));
    SetRecipe(ListKnobs(PresetOf(options_), recipe_), &options_);
    RETURN_IF_ERROR(TryExtra(job_, "No config", [&] {
      return WriteFileAtomically(folder / "config.json", {FormatConfig(options_)});
    }));
    metrics_.gaussians = model_.size();
    // The model has the first claim on the disk.
    if (!options_.export_().empty()) writing_model_.wait();
    RETURN_IF_ERROR(outputs_.WriteExports(model_, recipe_.iterations));
    RETURN_IF_ERROR(outputs_.WriteMesh(model_));
    job_.ReleaseDevice();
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

  Job& job_;
  v1::JobOptions options_ = job_.spec().options();
  JobMetrics metrics_;
  FoundPoses poses_;
  Scene scene_;
  Recipe recipe_;  // Of the whole, also where it is trained in blocks.
  Model model_;    // The start, and then the result.
  // Last, so that their threads end before the model does.
  TrainingOutputs outputs_{job_, scene_, metrics_};
  std::future<absl::Status> writing_model_;
};

const KindRegistration kReconstruct(v1::JobSpec::RECONSTRUCT, Reconstruct);

}  // namespace

absl::Status Reconstruct(Job& job) {
  ReconstructJob reconstruction(job);
  ASSIGN_OR_RETURN(const PreparedCapture capture, PrepareJobScene(job));
  if (const v1::Split* split = job.split()) {
    if (split->has_part()) return TrainBlock(job, capture);
    ASSIGN_OR_RETURN(std::optional<MergedBlocks> merged, MergeBlocks(job, capture));
    if (merged) return reconstruction.FromBlocks(*std::move(merged));
  }
  return reconstruction.FromCapture(capture);
}

}  // namespace splatkiln
