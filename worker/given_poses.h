// A posed capture's cameras, where they are not simply taken as given.
#pragma once

#include "core/capture/views/load_scene.h"
#include "worker/job_poses.h"

namespace splatkiln {

// Follows --refine-poses, and returns whether `scene` has new points. If it has new poses too,
// `poses` gets the result's files. `iterations` are those that the job will train for.
absl::StatusOr<bool> RefineJobPoses(Job& job, const PreparedCapture& prepared, int iterations,
                                    Scene& scene, FoundPoses& poses);

// Reads the posed capture, and gives its photos the poses and lenses that their names have in
// `own`.
absl::StatusOr<Capture> ReadWithPosesOf(const Capture& own, const PreparedCapture& prepared,
                                        const LoadOptions& options);

// The scene, with the poses and lenses of the result that the input "model" is part of, if that
// has any. A job that adjusted them made a model that is true to those alone. `poses` may be null.
absl::StatusOr<Scene> LoadSceneForJobModel(Job& job, const PreparedCapture& prepared,
                                           const LoadOptions& options, FoundPoses* poses);

}  // namespace splatkiln
