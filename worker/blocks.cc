#include "worker/blocks.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/blocks/culling_renderer.h"
#include "core/blocks/pieces.h"
#include "core/blocks/stage_recipes.h"
#include "core/cpu/backend.h"
#include "core/model/edits.h"
#include "core/model/layout.h"
#include "worker/job_recipe.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

// Copies of a model's values on the host: to draw it, to arrange it and to write it; or else the
// start and its upload, and then a checkpoint.
constexpr int kCopiesToMerge = 3, kCopiesToMend = 4;

int64_t RoomOnHost(const Recipe& recipe, int copies) {
  const size_t bytes = sizeof(Gaussian<float>) + (ShCount(recipe.sh_degree) - 1) * sizeof(Vec3f);
  return int64_t(HostMemoryLimit() / 4 * 3 / (copies * bytes));
}

absl::StatusOr<int64_t> RoomOnDevice(Backend& backend, const Scene& scene, const Recipe& recipe) {
  const View& largest = *std::ranges::max_element(scene.train, {}, &View::PixelBytes);
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> empty,
                   backend.Open({.values = {.sh_degree = recipe.sh_degree}},
                                {.views = {&largest, 1},
                                 .optimizer = OptimizerOf(recipe),
                                 .memory_limit = size_t(recipe.memory_limit_mib) << 20}));
  return empty->status().max_gaussians;
}

bool IsLostOrChanged(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsDataLoss(status) || absl::IsInvalidArgument(status);
}

absl::Status CheckSameCapture(const CaptureMark& planned, const CaptureMark& now) {
  if (IsSameCapture(planned, now)) return absl::OkStatus();
  return absl::DataLossError("the capture's photos or poses have changed");
}

}  // namespace

absl::StatusOr<std::optional<Blocks::Start>> Blocks::Continue(const PreparedCapture& capture) {
  const v1::Split* split = job_.split();
  if (split == nullptr) return std::nullopt;
  stage_ = split->has_part() ? Stage::kBlock : Stage::kMend;
  job_.SetActivity("reading the scene");
  absl::StatusOr<Start> start = [&]() -> absl::StatusOr<Start> {
    ASSIGN_OR_RETURN(BlockPlan plan, ReadBlockPlan(job_.ResultFolderOf(split->origin())));
    ASSIGN_OR_RETURN(Start begun,
                     split->has_part() ? StartBlock(capture, plan) : StartMend(capture, plan));
    ASSIGN_OR_RETURN(whole_, MakeRecipe(PresetOf(job_.spec().options()), begun.scene,
                                        plan.coarse.trained.knobs));
    return begun;
  }();
  if (start.ok()) return *std::move(start);
  if (!IsLostOrChanged(start.status())) return start.status();
  job_.Info(std::string(start.status().message()));
  if (stage_ == Stage::kBlock) return std::nullopt;
  job_.Warn(
      "The capture has changed since it was split into blocks, or their files were lost, so "
      "training started afresh.");
  stage_ = Stage::kWhole;
  return std::nullopt;
}

absl::StatusOr<Blocks::Start> Blocks::StartBlock(const PreparedCapture& capture, BlockPlan& plan) {
  block_ = plan.blocks.at(job_.split()->part());
  whole_views_ = plan.photos.size();
  CheckpointFile& coarse = plan.coarse.trained;
  std::set<std::string> names;
  CaptureMark planned;
  for (const int view : block_.views) {
    names.insert(plan.photos.at(view));
    planned.views.push_back(coarse.capture.views.at(view));
  }
  LoadOptions options = LoadOptionsOf(job_, capture);
  options.eval = false;
  options.wanted = [&](const PosedPhoto& photo) { return names.contains(photo.name); };
  Start start;
  ASSIGN_OR_RETURN(start.scene, LoadPlannedScene(job_.ResultFolderOf(job_.split()->origin()),
                                                 capture, options, nullptr));
  start.scene.focus = block_.focus;
  start.mark = MarkOf(start.scene);
  planned.unit = start.mark.unit;
  RETURN_IF_ERROR(CheckSameCapture(planned, start.mark));

  start.model = std::move(coarse.state.values);
  KeepInView(start.scene.train, start.model);
  if (getenv("FROMCOARSE")) {
    for (size_t i = 0; i < start.model.size(); ++i)
      surroundings_ += block_.focus.Contains(PositionOf(start.model, i)) ? 0 : 1;
    return start;
  }
  // The coarse model has lost the precision of the capture's points, so it only surrounds them.
  KeepIf(start.model, [&](size_t i) { return !block_.focus.Contains(PositionOf(start.model, i)); });
  surroundings_ = start.model.size();
  KeepWithin(block_.focus, plan.start);
  LowerShDegree(start.model, plan.start.sh_degree);
  LowerShDegree(plan.start, start.model.sh_degree);
  AddPieces({std::move(plan.start)}, start.model);
  return start;
}

absl::StatusOr<Blocks::Start> Blocks::StartMend(const PreparedCapture& capture, BlockPlan& plan) {
  Start start;
  LoadOptions options = LoadOptionsOf(job_, capture);
  options.photo_memory = HostMemoryLimit() / 8;  // The model needs the rest.
  options.reserve_memory = [&](uint64_t bytes) {
    const size_t gaussians = size_t(plan.coarse.trained.knobs["max_gaussians"]);
    return job_.ReserveMemory(bytes + gaussians * sizeof(Vec3f) * kMaxShCount * kCopiesToMerge);
  };
  ASSIGN_OR_RETURN(start.scene, LoadPlannedScene(job_.ResultFolderOf(job_.split()->origin()),
                                                 capture, options, &start.poses));
  start.mark = MarkOf(start.scene);
  RETURN_IF_ERROR(CheckSameCapture(plan.coarse.trained.capture, start.mark));
  ASSIGN_OR_RETURN(start.model, Merge(plan, start.seconds));
  merged_ = start.model.size();
  job_.SetMetric("blocks", double(plan.blocks.size()));
  if (start.poses) {
    job_.SetMetric("photos", start.poses.summary.photos);
    job_.SetMetric("posed", start.poses.summary.posed);
    job_.SetMetric("points", double(start.poses.summary.points));
  }
  return start;
}

absl::StatusOr<Model> Blocks::Merge(const BlockPlan& plan, double& seconds) {
  const Model& coarse = plan.coarse.trained.state.values;
  Model merged = {
      .sh_degree = coarse.sh_degree, .antialiased = coarse.antialiased, .offset = coarse.offset};
  seconds = plan.coarse.trained.seconds;
  std::vector<std::string> warnings = plan.coarse.warnings;
  std::vector<Model> pieces;
  for (const v1::Lease& part : job_.split()->results()) {
    RETURN_IF_ERROR(job_.CheckStop());
    job_.SetActivity("merging the blocks", int(pieces.size()), job_.split()->results_size());
    ASSIGN_OR_RETURN(StageResult block, ReadStageResult(job_.ResultFolderOf(part)));
    pieces.push_back(std::move(block.trained.state.values));
    seconds += block.trained.seconds;
    for (const std::string& warning : block.warnings) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
  AddPieces(std::move(pieces), merged);
  if (const int cap = job_.spec().options().max_gaussians(); cap > 0) KeepStrongest(cap, merged);
  for (const std::string& warning : warnings) job_.Warn(warning);
  return merged;
}

absl::Status Blocks::FitToDevice(Backend& backend, const Scene& scene, const Recipe& recipe,
                                 Model& start) {
  if (stage_ == Stage::kMend) {
    ASSIGN_OR_RETURN(room_, RoomOnDevice(backend, scene, recipe));
    if (getenv("NOMEND") || int64_t(merged_) > std::min(room_, RoomOnHost(recipe, kCopiesToMend)))
      stage_ = Stage::kMerge;
  } else if (stage_ == Stage::kWhole && start.size() > 0) {  // Else it resumes as it began.
    RETURN_IF_ERROR(Decide(backend, scene, recipe));
    if (stage_ != Stage::kCoarse) return absl::OkStatus();
    start_ = start;
    KeepStrongest(CoarseSeeds(whole_, room_), start);
  }
  return absl::OkStatus();
}

absl::Status Blocks::Decide(Backend& backend, const Scene& scene, const Recipe& recipe) {
  const v1::JobOptions& options = job_.spec().options();
  const bool is_given = absl::SimpleAtoi(options.blocks(), &count_);
  // Such a job has no known size, or wants to see the whole model as it trains.
  if (is_given ? count_ == 1
               : recipe.by_error.target_gaussians == 0 || !options.test_iterations().empty() ||
                     !options.save_iterations().empty()) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(room_, RoomOnDevice(backend, scene, recipe));
  whole_ = recipe;
  whole_.max_gaussians =
      int(std::min<int64_t>(recipe.max_gaussians, RoomOnHost(recipe, kCopiesToMerge)));
  if (!is_given) count_ = BlocksNeeded(whole_, room_);
  if (count_ == 1) return absl::OkStatus();
  stage_ = Stage::kCoarse;
  job_.Info(absl::StrFormat("splitting %d Gaussians into %d blocks; the device has room for %d",
                            whole_.max_gaussians, count_, room_));
  if (whole_.max_gaussians < recipe.max_gaussians) {
    job_.Warn(
        absl::StrFormat("Host memory capped the merged model at %d Gaussians. For more detail, "
                        "give the workers more.",
                        whole_.max_gaussians));
  }
  return absl::OkStatus();
}

const char* Blocks::activity() const {
  if (stage_ == Stage::kCoarse) return "training a coarse model";
  return stage_ == Stage::kMend ? "mending the seams" : "training";
}

std::string Blocks::checkpoint_extension() const {
  if (stage_ == Stage::kCoarse) return ".coarse";
  if (stage_ == Stage::kMend) return absl::StrCat(".mend-", job_.split()->origin().attempt());
  return ".checkpoint";
}

Knobs Blocks::StageKnobs(const Knobs& given) const {
  switch (stage_) {
    case Stage::kWhole:
      return given;
    case Stage::kCoarse:
      return CoarseKnobs(given, whole_, room_);
    case Stage::kBlock:
      return BlockKnobs(given, whole_, whole_views_, block_, surroundings_);
    default:
      return MendKnobs(given, whole_, merged_);
  }
}

std::unique_ptr<Renderer> Blocks::OpenRenderer(Backend& backend, const Scene& scene,
                                               const Model& model) {
  host_ = OpenCpuBackend();
  return std::make_unique<CullingRenderer>(std::vector{&backend, host_.get()},
                                           size_t(whole_.memory_limit_mib) << 20, model,
                                           TrainingFrame::Of(scene));
}

absl::Status Blocks::HandOn(CheckpointFile trained, const Scene& scene, FoundPoses& poses) {
  if (stage_ == Stage::kBlock) {
    KeepWithin(block_.region, trained.state.values);
    job_.Info(absl::StrCat("keeping ", trained.state.values.size(), " Gaussians"));
    return WriteStageResult({std::move(trained), job_.warnings()}, job_.result_folder());
  }
  job_.SetActivity("dividing the scene");
  BlockPlan plan = {.start = std::move(start_),
                    .blocks = Partition(trained.state.values, scene, count_)};
  if (std::ssize(plan.blocks) < count_) {
    job_.Warn(absl::StrFormat("The photos cover only %d blocks, so it was not split into %d.",
                              plan.blocks.size(), count_));
  }
  trained.knobs = ListKnobs(PresetOf(job_.spec().options()), whole_);
  plan.coarse = {std::move(trained), job_.warnings()};
  const std::vector<const PosedPhoto*> photos = scene.reconstruction.PhotosById();
  for (const View& view : scene.train) plan.photos.push_back(photos.at(view.photo_id)->name);
  RETURN_IF_ERROR(WriteBlockPlan(plan, poses, job_.result_folder()));

  std::vector<int> steps(plan.blocks.size());
  std::ranges::transform(plan.blocks, steps.begin(), [&](const Block& block) {
    return BlockSteps(whole_, scene.train.size(), block);
  });
  job_.SplitInto(steps);
  return absl::OkStatus();
}

}  // namespace splatkiln
