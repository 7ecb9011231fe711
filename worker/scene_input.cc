#include "worker/scene_input.h"

#include <algorithm>

#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "worker/given_poses.h"

namespace splatkiln {

PrepareOptions PrepareOptionsOf(Job& job) {
  return {.cache = job.environment().cache_dir,
          .owner = job.owner(),
          .ignore_poses = job.spec().options().poses() == "find" || job.HasInput("poses"),
          .images = job.spec().options().images(),
          .progress =
              [&job](std::string_view step, double fraction) {
                job.SetActivity(std::string(step), static_cast<int>(100 * fraction), 100);
              },
          .cancelled = [&job] { return job.stop_requested(); }};
}

absl::StatusOr<PreparedCapture> PrepareJobScene(Job& job) {
  ASSIGN_OR_RETURN(const InputPath input, job.Input("scene"));
  PrepareOptions options = PrepareOptionsOf(job);
  options.root = input.root;
  ASSIGN_OR_RETURN(PreparedCapture capture, PrepareCapture(input.path, options));
  if (capture.bare && job.spec().options().poses() == "given") {
    return CaptureFiles(capture.root)
        .Invalid(
            capture.path,
            "--poses given finds no poses here. Give the folder that holds them, or leave it out.");
  }
  for (const std::string& note : capture.notes) job.Warn(note);
  return capture;
}

LoadOptions LoadOptionsOf(Job& job, const PreparedCapture& capture) {
  const v1::JobOptions& given = job.spec().options();
  LoadOptions options;
  options.eval = given.eval();
  options.resolution = std::max(given.resolution(), 0);
  options.images = given.images();
  if (given.has_white_background()) {
    const float level = given.white_background() ? 1 : 0;
    options.background = Vec3f{level, level, level};
  }
  if (given.masks() == "ignore") options.masks = MaskMeaning::kIgnore;
  if (given.masks() == "empty") options.masks = MaskMeaning::kEmpty;
  options.root = capture.root;
  options.cancelled = [&job] { return job.stop_requested(); };
  options.on_progress = [&job](int done, int all) {
    job.SetActivity("reading the scene", done, all);
  };
  options.reserve_memory = [&job](uint64_t bytes) { return job.ReserveMemory(bytes); };
  return options;
}

absl::StatusOr<Scene> LoadJobScene(Job& job, const PreparedCapture& capture,
                                   const LoadOptions& options, FoundPoses* found) {
  const auto load = [&]() -> absl::StatusOr<Scene> {
    job.SetActivity("reading the scene");
    if (!capture.bare && job.HasInput("model") && job.spec().options().poses() != "given")
      return LoadSceneForJobModel(job, capture, options, found);
    if (!capture.bare) return LoadScene(capture.path, options);
    ASSIGN_OR_RETURN(Capture posed, found != nullptr ? PoseJobPhotos(job, capture, *found)
                                                     : PoseForJobModel(job, capture));
    job.SetActivity("reading the scene");
    return SceneOfCapture(std::move(posed), options);
  };
  ASSIGN_OR_RETURN(Scene scene, load());
  for (const std::string& warning : scene.warnings) job.Warn(warning);
  return scene;
}

}  // namespace splatkiln
