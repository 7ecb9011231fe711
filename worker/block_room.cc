#include "worker/block_room.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/blocks/culling_renderer.h"
#include "core/blocks/stage_recipes.h"
#include "core/cpu/backend.h"
#include "core/train/session_renderer.h"
#include "core/train/surface_plan.h"

namespace splatkiln {
namespace {

// Copies of a model's values on the host: to draw it, to arrange it and to write it; or else the
// start and its upload, and then a checkpoint.
constexpr int kCopiesToMerge = 3, kCopiesToMend = 4;

uint64_t HostMemoryForModels() { return HostMemoryLimit() / 4 * 3; }
size_t MemoryLimitOf(const Recipe& recipe) { return size_t(recipe.memory_limit_mib) << 20; }

size_t BytesPerGaussian(int sh_degree) {
  return sizeof(Gaussian<float>) + (ShCount(sh_degree) - 1) * sizeof(Vec3f);
}

int64_t RoomOnHost(const Recipe& recipe, double copies) {
  return int64_t(double(HostMemoryForModels()) /
                 (copies * double(BytesPerGaussian(recipe.sh_degree))));
}

// Without `trains`, only to draw them.
absl::StatusOr<int64_t> RoomOnDevice(Backend& backend, const Scene& scene, const Recipe& recipe,
                                     bool trains = true) {
  const View& largest = *std::ranges::max_element(scene.train, {}, &View::PixelBytes);
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> empty,
                   backend.Open({.values = {.sh_degree = recipe.sh_degree}},
                                {.views = {&largest, trains ? 1U : 0U},
                                 .optimizer = trains ? OptimizerOf(recipe) : Optimizer::kCompact,
                                 .memory_limit = MemoryLimitOf(recipe),
                                 .fits_surfaces = trains && FitsSurfaces(recipe, scene)}));
  return empty->status().max_gaussians;
}

}  // namespace

absl::StatusOr<std::optional<SplitDecision>> DecideSplit(Job& job, Backend& backend,
                                                         const Scene& scene, const Recipe& recipe,
                                                         const Model& seeds) {
  const v1::JobOptions& options = job.spec().options();
  SplitDecision split = {.whole = recipe};
  const bool is_given = absl::SimpleAtoi(options.blocks(), &split.blocks);
  const bool has_known_size = recipe.by_error.target_gaussians > 0;
  const bool watches_whole = options.test_iterations_size() + options.save_iterations_size() > 0;
  if (is_given ? split.blocks == 1 : !has_known_size || watches_whole) return std::nullopt;
  ASSIGN_OR_RETURN(split.room, RoomOnDevice(backend, scene, recipe));
  split.whole.max_gaussians = int(std::min<int64_t>(
      recipe.max_gaussians, RoomOnHost(recipe, kCopiesToMerge * kMostExcessOfBlocks)));
  if (!is_given) split.blocks = BlocksNeeded(split.whole, split.room);
  if (split.blocks == 1) return std::nullopt;
  if (!is_given &&
      !PhotosKeepToBlocks(CoarseSeeds(seeds, split.whole, split.room), scene, split.blocks)) {
    job.Info("not splitting: the photos show so much of the scene that a smaller model is better");
    return std::nullopt;
  }
  job.Info(absl::StrFormat("splitting %d Gaussians into %d blocks; the device has room for %d",
                           split.whole.max_gaussians, split.blocks, split.room));
  if (split.whole.max_gaussians < recipe.max_gaussians) {
    job.Warn(
        absl::StrFormat("Host memory capped the merged model at %d Gaussians. For more detail, "
                        "give the workers more.",
                        split.whole.max_gaussians));
  }
  return split;
}

void LeaveRoomToMerge(Job& job, size_t gaussians, int sh_degree, LoadOptions& options) {
  const uint64_t model = gaussians * BytesPerGaussian(sh_degree) * kCopiesToMend;
  const uint64_t left = HostMemoryForModels() - std::min(HostMemoryForModels(), model);
  options.photo_memory = std::clamp(left, HostMemoryLimit() / 16, options.PhotoMemory());
  options.reserve_memory = [&job, model](uint64_t photos) {
    return job.ReserveMemory(photos + model);
  };
}

absl::StatusOr<bool> HasRoomToMend(Backend& backend, const Scene& scene, const Recipe& recipe,
                                   size_t gaussians) {
  ASSIGN_OR_RETURN(const int64_t room, RoomOnDevice(backend, scene, recipe));
  return int64_t(gaussians) <= std::min(room, RoomOnHost(recipe, kCopiesToMend));
}

absl::StatusOr<std::unique_ptr<Renderer>> OpenMergedRenderer(Backend& backend, const Scene& scene,
                                                             const Recipe& recipe,
                                                             const Model& model) {
  const TrainingFrame frame = TrainingFrame::Of(scene);
  ASSIGN_OR_RETURN(const int64_t room, RoomOnDevice(backend, scene, recipe, /*trains=*/false));
  if (std::ssize(model) > room) {
    return std::make_unique<CullingRenderer>(backend, MemoryLimitOf(recipe), OpenCpuBackend(),
                                             model, frame);
  }
  ASSIGN_OR_RETURN(auto session, backend.Open({.values = frame.Enter(model)},
                                              {.memory_limit = MemoryLimitOf(recipe)}));
  return std::make_unique<SessionRenderer>(std::move(session), frame, model.antialiased);
}

}  // namespace splatkiln
