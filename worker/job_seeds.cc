#include "worker/job_seeds.h"

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/capture_files.h"
#include "core/remedies/depth_seeds.h"
#include "core/train/seed_model.h"

namespace splatkiln {

absl::StatusOr<Model> SeedJobModel(Job& job, const PreparedCapture& capture, Scene& scene,
                                   const Recipe& recipe) {
  const std::string& depths = job.spec().options().depths();
  if (depths.empty()) return SeedModel(scene, recipe);
  const fs::path folder =
      (IsFolder(capture.path) ? capture.path : capture.path.parent_path()) / depths;
  const auto map_of = [&](const View& view) -> absl::StatusOr<Photo> {
    RETURN_IF_ERROR(job.CheckStop());
    return ReadDepthMap(view, folder, capture.root);
  };
  const size_t own_points = scene.points.size();
  ASSIGN_OR_RETURN(const size_t used, SeedFromDepth(scene, map_of, recipe));
  if (used < scene.train.size()) {
    job.Warn(
        absl::StrFormat("%d of %d depth maps disagree with the capture's points, or show too few, "
                        "and were not used.",
                        scene.train.size() - used, scene.train.size()));
  }
  Model model = SeedModel(scene, recipe);
  scene.points.resize(own_points);  // The training frame follows them, also on resuming.
  return model;
}

}  // namespace splatkiln
