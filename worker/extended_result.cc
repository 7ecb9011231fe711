#include "worker/extended_result.h"

#include "common/status_macros.h"
#include "core/capture/sources/prepared_cache.h"
#include "worker/scene_input.h"

namespace splatkiln {

absl::StatusOr<std::optional<ExtendedResult>> ReadExtendedResult(Job& job, const BarePhotos& bare) {
  if (!job.HasInput("poses")) return std::nullopt;
  ASSIGN_OR_RETURN(const InputPath input, job.Input("poses"));
  const CaptureFiles files(input.root);
  ExtendedResult result;
  ASSIGN_OR_RETURN(result.poses, posing::ReadEarlierPoses(files, input.path, bare));
  ASSIGN_OR_RETURN(result.key,
                   ContentKey(files, input.path, posing::FilesOfEarlierPoses(input.path),
                              PrepareOptionsOf(job)));
  if (!result.poses.missing.empty()) {
    job.Warn("The scene lacks these photos of the result to extend, so they are left out: " +
             ListSome(result.poses.missing) + ".");
  }
  return result;
}

}  // namespace splatkiln
