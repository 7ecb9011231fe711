#include "worker/inspect.h"
#include "worker/job.h"
#include "worker/reconstruct.h"

namespace splatkiln {

JobKinds AllJobKinds() {
  return {
      {v1::JobSpec::RECONSTRUCT, Reconstruct},
      {v1::JobSpec::INSPECT, Inspect},
  };
}

}  // namespace splatkiln
