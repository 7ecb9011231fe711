#include "worker/inspect.h"
#include "worker/job.h"
#include "worker/model_jobs.h"
#include "worker/reconstruct.h"

namespace splatkiln {

JobKinds AllJobKinds() {
  return {
      {v1::JobSpec::RECONSTRUCT, Reconstruct},
      {v1::JobSpec::INSPECT, Inspect},
      {v1::JobSpec::EVALUATE, EvaluateModel},
      {v1::JobSpec::RENDER, RenderModel},
  };
}

}  // namespace splatkiln
