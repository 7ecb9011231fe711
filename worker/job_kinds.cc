#include "worker/job.h"
#include "worker/reconstruct.h"

namespace splatkiln {

JobKinds AllJobKinds() {
  return {
      {v1::JobSpec::RECONSTRUCT, Reconstruct},
  };
}

}  // namespace splatkiln
