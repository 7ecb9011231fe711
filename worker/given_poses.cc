#include "worker/given_poses.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/backend/backend.h"
#include "core/capture/readers/read_capture.h"
#include "core/capture/views/measure_photos.h"
#include "core/math/quantile.h"
#include "core/posing/given_poses.h"
#include "core/posing/pose_check.h"
#include "core/posing/stored_poses.h"
#include "core/train/looks/look_learner.h"
#include "worker/job_recipe.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

absl::StatusOr<bool> PhotosDisagreeWithPoses(Job& job, const PreparedCapture& prepared,
                                             const Scene& scene) {
  job.SetActivity("checking the poses");
  ASSIGN_OR_RETURN(const std::vector<View> views,
                   posing::ViewsToCheck(scene, prepared.path, LoadOptionsOf(job, prepared)));
  posing::Watch watch([&] { return job.stop_requested(); });
  const size_t limit = size_t(job.spec().options().memory_limit_mib()) << 20;
  const size_t bytes =
      limit > 0 ? std::min(limit, posing::kPoseCheckBytes) : posing::kPoseCheckBytes;
  const auto measure =
      [&](absl::StatusOr<Backend*> backend) -> absl::StatusOr<std::optional<posing::PoseMiss>> {
    RETURN_IF_ERROR(backend.status());
    ASSIGN_OR_RETURN(const auto device, (*backend)->OpenFeatures(bytes));
    return posing::MeasurePoseMiss(*device, views, watch);
  };
  absl::StatusOr<std::optional<posing::PoseMiss>> miss = measure(job.ShareDevice());
  // Another job may have filled the device, and only its holder reports a fault.
  if (!miss.ok()) {
    RETURN_IF_ERROR(job.CheckStop());
    miss = measure(job.AcquireDevice());
  }
  if (absl::IsResourceExhausted(miss.status())) return false;
  RETURN_IF_ERROR(miss.status());
  const std::optional<posing::PoseMiss>& found = *miss;
  if (!found) return false;
  job.Info(absl::StrFormat("matches miss the given poses by %.2f pixels, and the best by %.2f",
                           found->given, found->least));
  return found->IsWorthAdjusting();
}

enum class Doubt { kNone, kUnchecked, kShown };

absl::StatusOr<Doubt> DoubtOfPoses(Job& job, const PreparedCapture& prepared, int iterations,
                                   const Scene& scene) {
  const v1::JobOptions& options = job.spec().options();
  // A model to go on from is true to the poses as they are.
  if (options.refine_poses() == "off" || job.HasInput("model")) return Doubt::kNone;
  if (options.refine_poses() == "on") return Doubt::kShown;
  const bool is_rendered = scene.subject_bounds.has_value();
  if (is_rendered || iterations < kFewestStepsForRemedies ||
      (!options.has_refine_poses() && PresetOf(options) == Preset::kPaper)) {
    return Doubt::kNone;
  }
  if (posing::IsCheapToPose(scene)) return Doubt::kUnchecked;
  ASSIGN_OR_RETURN(const bool disagree, PhotosDisagreeWithPoses(job, prepared, scene));
  return disagree ? Doubt::kShown : Doubt::kNone;
}

absl::StatusOr<posing::AdjustedCapture> Adjust(Job& job, const fs::path& path,
                                               const LoadOptions& options) {
  const CaptureFiles files(options.root);
  ASSIGN_OR_RETURN(Capture capture, ReadCapture(files, path, options.images));
  RETURN_IF_ERROR(MeasurePhotos(files, options.cancelled, capture));
  JobPosing posing(job);
  ASSIGN_OR_RETURN(std::optional<posing::AdjustedCapture> adjusted,
                   posing::AdjustGivenPoses(files, std::move(capture), options.eval, posing.options,
                                            posing.watch));
  if (adjusted) return *std::move(adjusted);
  return absl::InvalidArgumentError(
      "the photos' features bear out too little of them. If the model is blurred or doubled, try "
      "--poses find.");
}

std::future<absl::StatusOr<NamedFiles>> FilesOf(const Reconstruction& model) {
  return std::async(std::launch::async, [model] { return posing::ResultFiles(model, {}); });
}

}  // namespace

absl::StatusOr<bool> RefineJobPoses(Job& job, const PreparedCapture& prepared, int iterations,
                                    Scene& scene, FoundPoses& poses) {
  ASSIGN_OR_RETURN(const Doubt doubt, DoubtOfPoses(job, prepared, iterations, scene));
  if (doubt == Doubt::kNone) return false;
  const LoadOptions options = LoadOptionsOf(job, prepared);
  scene = {};  // Memory may have no room for the photos twice.
  absl::StatusOr<posing::AdjustedCapture> adjusted = Adjust(job, prepared.path, options);
  // Training may well get by where posing cannot.
  if (!adjusted.ok() && !absl::IsInvalidArgument(adjusted.status()) &&
      !absl::IsResourceExhausted(adjusted.status())) {
    return adjusted.status();
  }
  job.SetActivity("reading the scene");
  if (!adjusted.ok()) {
    ASSIGN_OR_RETURN(scene, LoadScene(prepared.path, options));
    ASSIGN_OR_RETURN(const bool are_off,
                     doubt == Doubt::kShown ? true : PhotosDisagreeWithPoses(job, prepared, scene));
    if (are_off)
      job.Warn(absl::StrCat("The poses were kept as given, since ", adjusted.status().message()));
    return false;
  }
  job.Info(absl::StrFormat("adjusting the poses leaves %.0f%% of the error of reprojection",
                           100 * adjusted->error_left));
  if (adjusted->IsBetter()) {
    job.Warn(absl::StrFormat(
        "The poses and lenses of %d photos were adjusted to their features, typically by %.2f "
        "degrees; sparse/0 and cameras.json have the new ones. --refine-poses off keeps the "
        "capture's.",
        adjusted->adjusted, Degrees(adjusted->typical_turn)));
    poses.files = FilesOf(adjusted->capture.reconstruction);
  }
  ASSIGN_OR_RETURN(scene, SceneOfCapture(std::move(adjusted->capture), options));
  return true;
}

absl::StatusOr<Capture> ReadWithPosesOf(const Capture& own, const PreparedCapture& prepared,
                                        const LoadOptions& options) {
  ASSIGN_OR_RETURN(Capture capture,
                   ReadCapture(CaptureFiles(options.root), prepared.path, options.images));
  std::map<std::string, const PosedPhoto*> by_name;
  for (const PosedPhoto& photo : own.photos()) by_name[photo.name] = &photo;
  const auto first_lens = LensId(capture.reconstruction.lenses.size());
  std::ranges::copy(own.reconstruction.lenses, std::back_inserter(capture.reconstruction.lenses));
  std::vector<double> moves, spans;
  const Vec3d first = capture.photos().front().Center();
  for (PosedPhoto& photo : capture.photos()) {
    const auto same = by_name.find(photo.name);
    if (same == by_name.end()) continue;
    const PosedPhoto& its = *same->second;
    moves.push_back(Length(its.Center() - photo.Center()));
    spans.push_back(Length(photo.Center() - first));
    photo = {photo.id, its.name, first_lens + its.lens, its.rotation, its.translation};
  }
  // Adjusting keeps the frame, so the capture's points and other photos still fit.
  constexpr double kLargestMove = 0.25;
  if (Quantile(moves, 0.5) <= kLargestMove * Quantile(spans, 1.0)) return capture;
  return absl::InvalidArgumentError(
      "The poses in the model's sparse/0 are in another frame than the capture's own. If the model "
      "was trained with --poses find, give that here too.");
}

absl::StatusOr<Scene> LoadSceneForJobModel(Job& job, const PreparedCapture& prepared,
                                           const LoadOptions& options, FoundPoses* poses) {
  ASSIGN_OR_RETURN(const std::optional<Capture> own, ReadPosesOfJobModel(job));
  if (!own) return LoadScene(prepared.path, options);
  ASSIGN_OR_RETURN(Capture capture, ReadWithPosesOf(*own, prepared, options));
  if (poses != nullptr) poses->files = FilesOf(capture.reconstruction);
  return SceneOfCapture(std::move(capture), options);
}

}  // namespace splatkiln
