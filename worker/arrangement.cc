#include "worker/arrangement.h"

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/status_macros.h"
#include "core/cpu/backend.h"
#include "core/model/placement.h"
#include "core/model/subject/subject.h"
#include "core/model/subject/up.h"
#include "core/posing/frame.h"
#include "core/posing/stored_poses.h"
#include "core/results/cameras_json.h"
#include "core/results/masks.h"
#include "core/results/scale/spot.h"
#include "core/train/training_frame.h"
#include "worker/extras.h"

namespace splatkiln {
namespace {

// What the capture's lengths must be multiplied by.
absl::StatusOr<double> MeasureScale(Job& job, const Scene& scene, const Model& model) {
  ASSIGN_OR_RETURN(const KnownLength known, ParseKnownLength(job.spec().options().distance()));
  ASSIGN_OR_RETURN(const auto sights, FindSights(scene, known));
  std::array<Vec3d, 2> ends{};
  double pixel = 0;  // The length that one covers there.
  for (size_t i = 0; i < ends.size(); ++i) {
    ASSIGN_OR_RETURN(const std::optional<Spot> spot,
                     FindSpot(*OpenCpuBackend(), model, scene, sights[i]));
    const auto& [photo, x, y] = known.marks[i];
    const std::string name = absl::StrFormat("pixel %g,%g of %s", x, y, photo);
    if (!spot)
      return absl::FailedPreconditionError("the model has nothing at " + name +
                                           ". Mark a spot on the subject.");
    if (!spot->confirmed) {
      job.Warn("The scale may be far off, since no other photo confirms how far " + name +
               " is. Mark a spot with some pattern, which several photos show.");
    }
    const Camera& camera = sights[i].view->camera;
    ends[i] = spot->position;
    pixel = Max(pixel, Length(ends[i] - camera.Center()) / camera.fx);
  }
  const double length = Length(ends[1] - ends[0]);
  if (length < 4 * pixel)
    return absl::FailedPreconditionError(
        "both marks are on one spot. Mark the two ends of the length.");
  job.Info(absl::StrFormat(
      "--distance scales by %.6g; a mark that is one pixel off changes that by %.2f%%",
      known.length / length, 100 * pixel / length));
  return known.length / length;
}

}  // namespace

absl::Status CheckMarks(const Job& job, const Scene& scene) {
  if (!job.spec().options().has_distance()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const KnownLength known, ParseKnownLength(job.spec().options().distance()));
  return FindSights(scene, known).status();
}

absl::Status CutOutOfScene(const Scene& scene, const std::vector<NamedCamera>& cameras, Vec3d up,
                           Model& model) {
  const bool by_masks = KeepWithinMasks(scene, model);
  const absl::Status by_shape = CutOut(model, cameras, up);
  return by_masks ? absl::OkStatus() : by_shape;
}

absl::StatusOr<Arrangement> ArrangeModel(Job& job, const Scene& scene, bool poses_were_found,
                                         Model& model) {
  const v1::JobOptions& options = job.spec().options();
  std::optional<double> scale;
  if (options.has_distance()) {
    RETURN_IF_ERROR(TryExtra(job, "Not scaled by --distance", [&]() -> absl::Status {
      ASSIGN_OR_RETURN(scale, MeasureScale(job, scene, model));
      return absl::OkStatus();
    }));
  }
  Arrangement result;
  if (poses_were_found) result.up = kViewersUp;  // They are centred too.
  const bool stands_up = options.upright() && !poses_were_found;
  posing::GivenFrame frame;
  if (stands_up || (options.cut_out() && !result.up)) {
    frame = posing::FrameOfGivenPoses(scene, model);  // While the ground is there to have a say.
    result.up = Normalized(frame.turn.Inverse().Apply(kViewersUp));
  }
  const std::vector<NamedCamera> cameras = TrainedOn(CamerasOf(scene));
  if (options.cut_out()) {
    RETURN_IF_ERROR(TryExtra(job, "Not cut out", [&] {
      absl::Status cut = CutOutOfScene(scene, cameras, result.up.value_or(kViewersUp), model);
      result.cut_out = cut.ok();
      return cut;
    }));
  }
  if (stands_up) {
    const Vec3d center = FindSubject(model, cameras, result.up).center;
    result.placement = Similarity{.translation = -center}.Then(frame.turn);
    result.up = kViewersUp;
    if (frame.georeference) result.georeference = frame.georeference(center);
  }
  if (scale) result.placement = result.placement.Then({.scale = *scale / result.placement.scale});
  if (TrainingFrame::Of(scene).TooSmallForViewers(result.placement.scale)) {
    job.Warn(
        absl::StrFormat("The model's unit is so large that viewers which clip at %g units will "
                        "cut into the scene. Scale the model up with `splatkiln convert`.",
                        kViewerNearPlane));
  }
  Transform(model, result.placement);
  return result;
}

absl::Status WriteArrangement(Job& job, const Arrangement& arrangement) {
  const v1::JobOptions& options = job.spec().options();
  if (!options.upright() && !options.has_distance()) return absl::OkStatus();
  const fs::path folder = job.result_folder();
  RETURN_IF_ERROR(WritePlacement(arrangement.placement, folder / kPlacementName));
  if (const auto& where = arrangement.georeference)
    RETURN_IF_ERROR(
        WriteFileAtomically(folder / posing::kGeoreferenceFile, {posing::ToJson(*where)}));
  if (arrangement.placement.IsIdentity()) return absl::OkStatus();
  return posing::MovePosesOfResult(folder, arrangement.placement);
}

}  // namespace splatkiln
