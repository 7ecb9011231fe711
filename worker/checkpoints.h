#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "core/train/checkpoint_file.h"
#include "worker/job.h"

namespace splatkiln {

// A job's checkpoints. An attempt writes into its own folder and reads those of earlier attempts,
// so a worker that has lost its lease cannot disturb the one that holds it.
class Checkpoints {
 public:
  // A job of several stages has a series for each, told apart by the files' `extension`.
  Checkpoints(Job& job, std::string extension) : job_(job), extension_(std::move(extension)) {}

  // Warns of damaged ones and passes over them, and gives none if the newest is of another capture
  // than `scene`, whose mark is `capture`.
  absl::StatusOr<std::optional<CheckpointFile>> LoadNewest(const Scene& scene,
                                                           const CaptureMark& capture);
  // If the last call found one of another capture.
  void WarnOfMisfit();

  // Whether the interval has passed since the last checkpoint, or since the first call.
  bool IsDue();
  // Writes on a thread while training goes on, then drops all but the two newest. Training may well
  // finish without it, so a failure is only a warning.
  void Save(CheckpointFile checkpoint);
  void Wait();

 private:
  std::vector<std::filesystem::path> NewestFirst() const;
  absl::StatusOr<bool> AdoptVersionOne(const Scene& scene, CheckpointFile& checkpoint) const;

  Job& job_;
  const std::string extension_;
  std::optional<absl::Time> last_time_;
  std::optional<int> misfit_step_;
  bool warned_ = false;
  std::future<void> writing_;
};

}  // namespace splatkiln
