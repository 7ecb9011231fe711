// Finding the poses of a job's bare photos.
#pragma once

#include <future>

#include "core/capture/sources/prepare_capture.h"
#include "core/capture/writers/pose_files.h"
#include "core/posing/pose_capture.h"
#include "worker/job.h"

namespace splatkiln {

// Gives posing the job's device, memory, progress and stop.
class JobPosing {
 public:
  explicit JobPosing(Job& job);
  JobPosing(const JobPosing&) = delete;

  posing::PosingOptions options;
  posing::Watch watch;

 private:
  std::unique_ptr<FeatureDevice> device_;
};

struct FoundPoses {
  posing::Summary summary;
  double seconds = 0;
  // For the result's folder, also where given poses were changed. They are made on a thread, while
  // the job goes on.
  std::future<absl::StatusOr<NamedFiles>> files;

  explicit operator bool() const { return summary.posed > 0; }
  absl::Status WriteInto(const std::filesystem::path& folder);
};

void SetPosingMetrics(Job& job, const posing::Summary& summary);

// `prepared` must have bare photos. Takes poses from the cache where it can, and otherwise holds
// the device while it finds and matches features. What it left out becomes the job's warnings.
absl::StatusOr<Capture> PoseJobPhotos(Job& job, const PreparedCapture& prepared, FoundPoses& found);

// Those of the result that the input "model" is part of, if it has any. Seeks no photo.
absl::StatusOr<std::optional<Capture>> ReadPosesOfJobModel(Job& job);

// PoseJobPhotos for a job that draws the input "model", whose frame the poses must have. They are
// those of the model's own result, where that is at hand.
absl::StatusOr<Capture> PoseForJobModel(Job& job, const PreparedCapture& prepared);

}  // namespace splatkiln
