// A job's input "poses": the result that it extends.
#pragma once

#include "core/posing/earlier_poses.h"
#include "worker/job.h"

namespace splatkiln {

struct ExtendedResult {
  posing::EarlierPoses poses;
  std::string key;  // Of their content, for the cache.
};

// Nothing if the job extends none. Warns of the result's photos that are not among `bare`.
absl::StatusOr<std::optional<ExtendedResult>> ReadExtendedResult(Job& job, const BarePhotos& bare);

}  // namespace splatkiln
