// A job's --max-megabytes.
#pragma once

#include <set>
#include <string>

#include "core/capture/scene.h"
#include "core/math/look.h"
#include "core/results/viewer/page.h"
#include "worker/arrangement.h"
#include "worker/job.h"

namespace splatkiln {

// Those of --export, and sog if there is a budget but nothing for it to apply to.
std::set<std::string> ExportsOf(const v1::JobOptions& options);

// Before any work: refuses a budget that an export cannot meet.
absl::Status CheckBudgets(const v1::JobOptions& options);

bool HasBudget(const v1::JobOptions& options, const std::string& format);

struct TrainedWith {
  const Scene& scene;
  const std::vector<Look>& looks;
  int steps;
};

// Takes the device, and leaves the job holding it.
absl::Status ExportWithinBudget(Job& job, const TrainedWith& training,
                                const Arrangement& arrangement, const Model& model,
                                const Presentation& presentation, const std::string& format);

}  // namespace splatkiln
