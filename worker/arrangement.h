// Where a job puts its model: --upright, --distance and --cut-out.
#pragma once

#include <optional>

#include "core/capture/scene.h"
#include "core/model/cameras.h"
#include "core/model/edits.h"
#include "core/posing/summary.h"
#include "worker/job.h"

namespace splatkiln {

struct Arrangement {
  Similarity placement;     // From the capture's frame to the model's.
  std::optional<Vec3d> up;  // The model's, where that is known.
  bool cut_out = false;
  std::optional<posing::Georeference> georeference;  // Of a capture that came with poses.
};

// Before training: refuses marks of --distance that cannot be right.
absl::Status CheckMarks(const Job& job, const Scene& scene);

// Keeps only the subject: what the scene's masks show, and what `cameras` circle. It fails, and
// changes nothing, if neither finds one.
absl::Status CutOutOfScene(const Scene& scene, const std::vector<NamedCamera>& cameras, Vec3d up,
                           Model& model);

// Cuts and moves `model`. What cannot be done costs a warning.
absl::StatusOr<Arrangement> ArrangeModel(Job& job, const Scene& scene, bool poses_were_found,
                                         Model& model);

// Brings the poses that are in the result's folder into the model's frame, and writes what says
// where that is.
absl::Status WriteArrangement(Job& job, const Arrangement& arrangement);

}  // namespace splatkiln
