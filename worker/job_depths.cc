#include "worker/job_depths.h"

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/capture_files.h"
#include "core/remedies/depth_maps.h"
#include "core/remedies/stereo_points.h"

namespace splatkiln {

absl::StatusOr<size_t> AddJobDepths(Job& job, const PreparedCapture& capture, Scene& scene) {
  const std::string& depths = job.spec().options().depths();
  if (depths.empty()) return 0;
  job.SetActivity("reading the depth maps");
  const fs::path folder =
      (IsFolder(capture.path) ? capture.path : capture.path.parent_path()) / depths;
  const auto map_of = [folder, root = capture.root](const MappedPhoto& photo) {
    return ReadDepthFile(photo, folder, root);
  };
  const auto cancelled = [&] { return job.stop_requested(); };
  RETURN_IF_ERROR(MatchStereoPoints(SIZE_MAX, scene, cancelled));
  ASSIGN_OR_RETURN(const size_t used, AddDepthMaps(map_of, scene, cancelled));
  job.Info(absl::StrFormat("%d views have depths", used));
  return used;
}

absl::Status AddAndCheckJobDepths(Job& job, const PreparedCapture& capture, Scene& scene) {
  if (job.spec().options().depths().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const size_t used, AddJobDepths(job, capture, scene));
  if (used == 0) {
    return absl::InvalidArgumentError(
        "No depth map agrees with the capture's points. --depths needs a capture with points or "
        "with photos that overlap, and maps of their depth or of its inverse, without a gamma "
        "curve.");
  }
  if (used < scene.train.size()) {
    job.Warn(
        absl::StrFormat("%d of %d depth maps disagree with the capture's points, or show too few, "
                        "and were not used.",
                        scene.train.size() - used, scene.train.size()));
  }
  return absl::OkStatus();
}

}  // namespace splatkiln
