#include "worker/blocks.h"

#include <set>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/blocks/pieces.h"
#include "core/blocks/stage_recipes.h"
#include "worker/block_files.h"
#include "worker/job_depths.h"
#include "worker/job_recipe.h"
#include "worker/scene_input.h"
#include "worker/training.h"

namespace splatkiln {
namespace {

bool IsLostOrChanged(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsDataLoss(status) || absl::IsInvalidArgument(status);
}

// Stages hand on models in the capture's frame, so their training frames need not agree.
absl::Status CheckSameViews(std::vector<ViewMark> planned, const CaptureMark& now) {
  if (IsSameCapture({now.unit, std::move(planned)}, now)) return absl::OkStatus();
  return absl::DataLossError("the capture's photos or poses have changed");
}

fs::path PlanFolder(const Job& job) { return job.ResultFolderOf(job.split()->origin()); }

absl::StatusOr<Recipe> WholeRecipe(const Job& job, const BlockPlan& plan, const Scene& scene) {
  return MakeRecipe(PresetOf(job.spec().options()), scene, plan.coarse.trained.knobs);
}

struct StageStart {
  CaptureMark mark;
  Knobs knobs;
  Model model;
  std::vector<Look> looks;
};

// Holds the device only meanwhile.
absl::StatusOr<CheckpointFile> TrainStage(Job& job, Training::Name name, Scene& scene,
                                          StageStart start, TrainingOutputs* outputs) {
  JobMetrics metrics;
  Training training(job, std::move(name), metrics, outputs);
  RETURN_IF_ERROR(training.Plan(scene, std::move(start.mark), std::move(start.knobs)));
  RETURN_IF_ERROR(training.Commit(scene));
  ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
  metrics.seconds.Lap("wait_for_device");
  job.Info(absl::StrFormat("training %d steps on %d photos, up to %d Gaussians",
                           training.recipe().iterations, scene.train.size(),
                           training.recipe().max_gaussians));
  ASSIGN_OR_RETURN(std::unique_ptr<Trainer> trainer,
                   training.Run(*backend, scene, std::move(start.model), std::move(start.looks)));
  CheckpointFile trained = {.capture = training.mark()};
  ASSIGN_OR_RETURN(trained.state.values, trainer->ExportModel());
  trained.state.looks = trainer->looks();
  trained.seconds = metrics.seconds.Lap("train", training.earlier_seconds());
  trainer.reset();
  job.ReleaseDevice();
  job.Info(absl::StrFormat("trained for %.1f s", trained.seconds));
  return trained;
}

struct BlockStart {
  Scene scene;
  StageStart stage;
  Region<double> region;
};

absl::StatusOr<BlockStart> StartBlock(Job& job, const PreparedCapture& capture) {
  ASSIGN_OR_RETURN(BlockPlan plan, ReadBlockPlan(PlanFolder(job)));
  const Block& block = plan.blocks.at(job.split()->part());
  Checkpoint& coarse = plan.coarse.trained.state;
  BlockStart start = {.region = block.region};
  std::set<std::string> names;
  std::vector<ViewMark> planned;
  for (const int view : block.views) {
    names.insert(plan.photos.at(view));
    planned.push_back(plan.coarse.trained.capture.views.at(view));
    if (!coarse.looks.empty()) start.stage.looks.push_back(coarse.looks.at(view));
  }
  LoadOptions options = LoadOptionsOf(job, capture);
  options.eval = false;
  options.wanted = [&](const PosedPhoto& photo) { return names.contains(photo.name); };
  ASSIGN_OR_RETURN(start.scene, LoadPlannedScene(PlanFolder(job), capture, options));
  start.scene.focus = block.focus;
  start.stage.mark = MarkOf(start.scene);
  RETURN_IF_ERROR(CheckSameViews(std::move(planned), start.stage.mark));
  RETURN_IF_ERROR(AddJobDepths(job, capture, start.scene).status());

  ASSIGN_OR_RETURN(const Recipe whole, WholeRecipe(job, plan, start.scene));
  start.stage.knobs = BlockKnobs(KnobsOf(job.spec().options()), whole, plan.photos.size(), block);
  start.stage.model = BlockSeeds(std::move(coarse.values), whole, block, start.scene);
  return start;
}

absl::Status AddBlocks(Job& job, MergedBlocks& merged, StageResult& all_stages) {
  std::vector<Model> pieces;
  for (const v1::Lease& part : job.split()->results()) {
    RETURN_IF_ERROR(job.CheckStop());
    job.SetActivity("merging the blocks", int(pieces.size()), job.split()->results_size());
    ASSIGN_OR_RETURN(StageResult block, ReadStageResult(job.ResultFolderOf(part)));
    pieces.push_back(std::move(block.trained.state.values));
    merged.seconds += block.trained.seconds;
    std::ranges::move(block.warnings, std::back_inserter(all_stages.warnings));
    all_stages.peak_memory_bytes = std::max(all_stages.peak_memory_bytes, block.peak_memory_bytes);
  }
  merged.model = std::move(pieces.back());
  pieces.pop_back();
  AddPieces(std::move(pieces), merged.model);
  // A user's cap is strict, and blocks only aim at their shares.
  if (const int cap = job.spec().options().max_gaussians(); cap > 0)
    KeepStrongest(cap, merged.model);
  return absl::OkStatus();
}

absl::StatusOr<MergedBlocks> Merge(Job& job, const PreparedCapture& capture) {
  ASSIGN_OR_RETURN(BlockPlan plan, ReadBlockPlan(PlanFolder(job)));
  CheckpointFile& coarse = plan.coarse.trained;
  coarse.state.values = {};
  MergedBlocks merged = {.looks = std::move(coarse.state.looks),
                         .seconds = coarse.seconds,
                         .preparing = plan.preparing};
  LoadOptions options = LoadOptionsOf(job, capture);
  LeaveRoomToMerge(job, size_t(coarse.knobs["max_gaussians"]), int(coarse.knobs["sh_degree"]),
                   options);
  ASSIGN_OR_RETURN(merged.scene, LoadPlannedScene(PlanFolder(job), capture, options));
  merged.mark = MarkOf(merged.scene);
  RETURN_IF_ERROR(CheckSameViews(coarse.capture.views, merged.mark));
  RETURN_IF_ERROR(AddJobDepths(job, capture, merged.scene).status());
  ASSIGN_OR_RETURN(merged.poses, ReadPlannedPoses(PlanFolder(job)));
  ASSIGN_OR_RETURN(merged.whole, WholeRecipe(job, plan, merged.scene));
  RETURN_IF_ERROR(AddBlocks(job, merged, plan.coarse));
  merged.mending = MendKnobs(KnobsOf(job.spec().options()), merged.whole, plan.photos.size(),
                             plan.blocks, merged.model.size());

  for (const std::string& warning : plan.coarse.warnings) job.Warn(warning);
  job.SetProgress({}, plan.coarse.peak_memory_bytes);
  job.SetMetric("blocks", double(plan.blocks.size()));
  if (merged.poses) SetPosingMetrics(job, merged.poses.summary);
  return merged;
}

}  // namespace

absl::Status TrainCoarseAndSplit(Job& job, const SplitDecision& split, WholeStart start,
                                 TrainingOutputs& outputs) {
  const v1::JobOptions& options = job.spec().options();
  const Scene& scene = start.scene;
  StageStart coarse = {start.mark, CoarseKnobs(KnobsOf(options), split.whole, split.room),
                       CoarseSeeds(start.model, split.whole, split.room)};
  BlockPlan plan = {.preparing = std::move(start.preparing)};
  CheckpointFile& trained = plan.coarse.trained;
  ASSIGN_OR_RETURN(trained, TrainStage(job, {"training a coarse model", ".coarse"}, start.scene,
                                       std::move(coarse), &outputs));

  job.SetActivity("dividing the scene");
  plan.blocks = Partition(trained.state.values, scene, split.blocks);
  if (std::ssize(plan.blocks) < split.blocks) {
    job.Warn(absl::StrFormat("The photos cover only %d blocks, so it was not split into %d.",
                             plan.blocks.size(), split.blocks));
  }
  trained.state.values = std::move(start.model);
  trained.knobs = ListKnobs(PresetOf(options), split.whole);
  plan.coarse.warnings = job.warnings();
  plan.coarse.peak_memory_bytes = job.peak_memory_bytes();
  const std::vector<const PosedPhoto*> photos = scene.reconstruction.PhotosById();
  for (const View& view : scene.train) plan.photos.push_back(photos.at(view.photo_id)->name);
  RETURN_IF_ERROR(WriteBlockPlan(plan, start.poses, job.result_folder()));

  std::vector<int> steps(plan.blocks.size());
  std::ranges::transform(plan.blocks, steps.begin(), [&](const Block& block) {
    return BlockSteps(split.whole, scene.train.size(), block);
  });
  job.SplitInto(steps);
  return absl::OkStatus();
}

absl::Status TrainBlock(Job& job, const PreparedCapture& capture) {
  job.SetActivity("reading the scene");
  absl::StatusOr<BlockStart> start = StartBlock(job, capture);
  if (IsLostOrChanged(start.status())) {
    job.Info(std::string(start.status().message()));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(start.status());
  ASSIGN_OR_RETURN(CheckpointFile trained,
                   TrainStage(job, {}, start->scene, std::move(start->stage), nullptr));
  KeepWithin(start->region, trained.state.values);
  job.Info(absl::StrFormat("keeping %d Gaussians", trained.state.values.size()));
  return WriteStageResult({std::move(trained), job.warnings(), job.peak_memory_bytes()},
                          job.result_folder());
}

absl::StatusOr<std::optional<MergedBlocks>> MergeBlocks(Job& job, const PreparedCapture& capture) {
  job.SetActivity("reading the scene");
  absl::StatusOr<MergedBlocks> merged = Merge(job, capture);
  if (merged.ok()) return *std::move(merged);
  if (!IsLostOrChanged(merged.status())) return merged.status();
  job.Warn(absl::StrFormat(
      "The capture has changed since it was split into blocks, or their files were lost, so "
      "training started afresh: %s",
      merged.status().message()));
  return std::nullopt;
}

}  // namespace splatkiln
