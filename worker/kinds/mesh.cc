// Meshes a finished model.
#include <map>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/cpu/backend.h"
#include "core/model/placement.h"
#include "core/model/subject/subject.h"
#include "core/model/subject/up.h"
#include "core/results/cameras_json.h"
#include "core/train/lines_up.h"
#include "worker/arrangement.h"
#include "worker/job_mesh.h"
#include "worker/kinds/all_kinds.h"
#include "worker/kinds/model_jobs.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

// Loading took an upright model back into the capture's frame, and the mesh belongs in its own.
// Says whether it had been turned, and not only scaled.
absl::StatusOr<bool> ReturnToPlacement(Job& job, Model& model, Scene& scene) {
  ASSIGN_OR_RETURN(const InputPath input, FindJobModel(job));
  const std::filesystem::path path = FindBeside(input.path, kPlacementName);
  if (path.empty()) return false;
  ASSIGN_OR_RETURN(const Similarity placement, ReadPlacement(path));
  Transform(model, placement);
  for (View& view : scene.train) view.camera = placement.Apply(view.camera);
  return std::abs(placement.rotation.w) < 1;
}

// Keeps the views that the model was trained on, with the poses that they had then.
absl::Status TakeModelsPoses(Job& job, Vec3d offset, Scene& scene) {
  ASSIGN_OR_RETURN(const InputPath input, FindJobCameras(job));
  if (input.path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<NamedCamera> cameras, ReadCameras(input.path, offset));
  cameras = TrainedOn(std::move(cameras));
  std::multimap<std::string_view, const Camera*> by_name;
  for (const NamedCamera& named : cameras) by_name.emplace(named.name, &named.camera);
  const auto is_unknown = [&](const View& view) { return by_name.count(view.name) != 1; };
  if (std::ranges::all_of(scene.train, is_unknown)) return absl::OkStatus();
  std::erase_if(scene.train, is_unknown);
  for (View& view : scene.train) {
    const Camera& posed = *by_name.find(view.name)->second;
    view.camera = Placed(view.camera, posed.rotation, posed.Center());
  }
  return absl::OkStatus();
}

absl::Status MeshModel(Job& job) {
  ASSIGN_OR_RETURN(Model model, LoadJobModel(job));
  ASSIGN_OR_RETURN(const PreparedCapture capture, PrepareJobScene(job));
  ASSIGN_OR_RETURN(Scene scene, LoadJobScene(job, capture, LoadOptionsOf(job, capture)));
  ASSIGN_OR_RETURN(const bool was_turned, ReturnToPlacement(job, model, scene));
  RETURN_IF_ERROR(TakeModelsPoses(job, model.offset, scene));
  ASSIGN_OR_RETURN(const bool lines_up, LinesUp(*OpenCpuBackend(), model, scene));
  if (!lines_up) {
    return absl::InvalidArgumentError(
        "The model does not line up with the capture's photos: it is of another scene, in another "
        "frame, or barely trained. Give its result's folder, and the capture that it was trained "
        "on.");
  }
  const std::vector<NamedCamera> cameras = CamerasOf(scene);
  Subject whole = FindSubject(model, cameras);
  // The job that levelled a result knew better, and a solid must stand level in that frame.
  constexpr double kNearlyUpright = 0.95;  // A cosine.
  if ((was_turned || capture.bare) && Dot(whole.up, kViewersUp) > kNearlyUpright)
    whole = FindSubject(model, cameras, kViewersUp);
  const bool cut_out = job.spec().options().cut_out();
  // A second cut would take a part of the subject for the ground.
  if (cut_out && whole.setting != Setting::kAlone)
    RETURN_IF_ERROR(CutOutOfScene(scene, cameras, whole.up, model));
  if (const Vec3d offset = model.offset; Length(offset) > 0) {
    job.Warn(absl::StrFormat(
        "The capture is too far from its origin for floats. Add [%.17g,%.17g,%.17g] to the mesh's "
        "coordinates, as to the model's, to reach its frame.",
        offset.x, offset.y, offset.z));
  }
  JobMetrics metrics;
  return WriteJobMesh(job, {model, scene.train, cameras, whole.up, cut_out}, metrics).status();
}

const KindRegistration kMesh(v1::JobSpec::MESH, MeshModel);

}  // namespace
}  // namespace splatkiln
