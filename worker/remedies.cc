#include "worker/remedies.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/capture_files.h"
#include "core/remedies/calibrate.h"
#include "core/remedies/depth_seeds.h"
#include "core/train/seed_model.h"
#include "worker/job_recipe.h"

namespace splatkiln {
namespace {

RemedyOptions RemedyOptionsOf(Job& job) {
  const v1::JobOptions& given = job.spec().options();
  const auto use = [&](const std::string& choice) {
    if (choice.empty()) return PresetOf(given) == Preset::kPaper ? Use::kOff : Use::kIfNeeded;
    if (choice == "auto") return Use::kIfNeeded;
    return choice == "off" ? Use::kOff : Use::kAlways;
  };
  return {.exposure = use(given.exposure()),
          .exposure_grid = given.exposure() == "grid",
          .poses = use(given.refine_poses()),
          .transients = use(given.mask_transients()),
          .on_progress = [&job](int steps) {
            job.SetActivity("comparing the photos", steps);
            return job.CheckStop();
          }};
}

}  // namespace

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

absl::StatusOr<Calibration> CalibrateJobScene(Job& job, Backend& backend, const Scene& scene,
                                              const Recipe& recipe,
                                              const std::function<absl::Status()>& hold_device) {
  RemedyOptions options = RemedyOptionsOf(job);
  options.before_correcting = hold_device;
  return Calibrate(backend, scene, recipe, options);
}

}  // namespace splatkiln
