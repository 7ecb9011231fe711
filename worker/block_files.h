// What the stages of a split job leave for one another, in their attempts' result folders.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/blocks/partition.h"
#include "core/capture/views/load_scene.h"
#include "core/train/checkpoint_file.h"
#include "worker/job_poses.h"
#include "worker/metrics_json.h"

namespace splatkiln {

// Of the coarse stage, or of a block.
struct StageResult {
  CheckpointFile trained;  // Its model is in the capture's frame, and has no optimiser.
  std::vector<std::string> warnings;
  size_t peak_memory_bytes = 0;
};

absl::Status WriteStageResult(const StageResult& result, const std::filesystem::path& folder);
absl::StatusOr<StageResult> ReadStageResult(const std::filesystem::path& folder);

struct BlockPlan {
  // With the knobs, the mark and the seeds of the whole. Blocks start from those: the coarse model
  // has lost the precision of the capture's points.
  StageResult coarse;
  std::vector<Block> blocks;
  std::vector<std::string> photos;  // The name of each training view's.
  PhaseSeconds preparing;           // What came before the coarse model, such as posing.
};

absl::Status WriteBlockPlan(const BlockPlan& plan, FoundPoses& poses,
                            const std::filesystem::path& folder);
absl::StatusOr<BlockPlan> ReadBlockPlan(const std::filesystem::path& folder);
// Loads with the poses that the coarse stage found or adjusted, if it did.
absl::StatusOr<Scene> LoadPlannedScene(const std::filesystem::path& folder,
                                       const PreparedCapture& capture, const LoadOptions& options);
// Those poses, for the job's result.
absl::StatusOr<FoundPoses> ReadPlannedPoses(const std::filesystem::path& folder);

}  // namespace splatkiln
