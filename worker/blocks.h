// The stages of a reconstruction in blocks, each of which is an attempt of its own:
//
//   TrainCoarseAndSplit --> TrainBlock, for each part --> MergeBlocks
//
// docs/large-captures.md describes the method.
#pragma once

#include <optional>
#include <vector>

#include "core/capture/sources/prepare_capture.h"
#include "core/train/capture_mark.h"
#include "worker/block_room.h"
#include "worker/job.h"
#include "worker/job_poses.h"
#include "worker/metrics_json.h"

namespace splatkiln {

class TrainingOutputs;

// What training the whole at once would have begun with.
struct WholeStart {
  Scene& scene;
  const CaptureMark& mark;
  FoundPoses& poses;
  Model model;
  PhaseSeconds preparing;
};

// `outputs` shows previews meanwhile.
absl::Status TrainCoarseAndSplit(Job& job, const SplitDecision& split, WholeStart start,
                                 TrainingOutputs& outputs);

// Succeeds without a result if the capture has changed since the split, or the coarse stage's files
// are lost. MergeBlocks then finds the same.
absl::Status TrainBlock(Job& job, const PreparedCapture& capture);

struct MergedBlocks {
  Scene scene;
  CaptureMark mark;
  FoundPoses poses;
  Model model;
  std::vector<Look> looks;
  Recipe whole;
  Knobs mending;       // For a short run in which the blocks settle against one another.
  double seconds = 0;  // That the earlier stages trained for.
  PhaseSeconds preparing;
};

// None, with a warning, if the job must start afresh.
absl::StatusOr<std::optional<MergedBlocks>> MergeBlocks(Job& job, const PreparedCapture& capture);

}  // namespace splatkiln
