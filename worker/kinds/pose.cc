#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "core/posing/stand_ins.h"
#include "worker/job_poses.h"
#include "worker/kinds/all_kinds.h"
#include "worker/metrics_json.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

absl::Status Pose(Job& job) {
  JobMetrics metrics;
  ASSIGN_OR_RETURN(const PreparedCapture prepared, PrepareJobScene(job));
  if (!prepared.bare) {
    return CaptureFiles(prepared.root)
        .Invalid(prepared.path,
                 "this capture has poses already. Add --poses find to find them anew.");
  }
  metrics.seconds.Lap("load");
  FoundPoses found;
  ASSIGN_OR_RETURN(const Capture capture, PoseJobPhotos(job, prepared, found));
  metrics.seconds.Lap("pose");

  job.ReleaseDevice();
  ASSIGN_OR_RETURN(const NamedFiles transforms,
                   TransformsFiles(posing::WithGlobalShutters(capture.reconstruction), "images/"));
  RETURN_IF_ERROR(WriteFiles(job.result_folder(), transforms));
  RETURN_IF_ERROR(found.WriteInto(job.result_folder()));
  metrics.seconds.Lap("write");
  metrics.posing = std::move(found.summary);
  metrics.warnings = job.warnings();
  return WriteMetricsJson(metrics, job.result_folder() / "metrics.json");
}

const KindRegistration kPose(v1::JobSpec::POSE, Pose);

}  // namespace
}  // namespace splatkiln
