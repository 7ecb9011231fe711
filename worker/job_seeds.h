#pragma once

#include "core/capture/scene.h"
#include "core/capture/sources/prepare_capture.h"
#include "core/model/model.h"
#include "core/recipe/recipe.h"
#include "worker/job.h"

namespace splatkiln {

// SeedModel, with more points from the job's depth maps if it has any. Leaves `scene` as it was.
absl::StatusOr<Model> SeedJobModel(Job& job, const PreparedCapture& capture, Scene& scene,
                                   const Recipe& recipe);

}  // namespace splatkiln
