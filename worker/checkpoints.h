#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "core/train/checkpoint_file.h"
#include "worker/job.h"

namespace splatkiln {

// A job's checkpoints. An attempt writes into its own folder and reads those of earlier attempts,
// so a worker that has lost its lease cannot disturb the one that holds it.
class Checkpoints {
 public:
  explicit Checkpoints(Job& job) : job_(job) {}

  // Passes over damaged ones with a warning.
  absl::StatusOr<std::optional<CheckpointFile>> LoadNewest();

  // Whether the interval has passed since the last checkpoint, or since the first call.
  bool IsDue();
  // Writes on a thread while training goes on, then drops all but the two newest. A failure comes
  // back from the next call.
  absl::Status Save(CheckpointFile checkpoint);
  absl::Status Wait();

 private:
  std::vector<std::filesystem::path> NewestFirst() const;

  Job& job_;
  std::optional<absl::Time> last_time_;
  std::future<absl::Status> writing_;
};

}  // namespace splatkiln
