#include "core/capture/views/build_scene.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/views/diagnosis.h"
#include "core/capture/views/measure_photos.h"

namespace splatkiln {
namespace {

absl::Status CheckSplit(const CaptureFiles& files, const Capture& capture) {
  const auto held_out = std::ranges::count_if(
      capture.photos(), [&](const PosedPhoto& photo) { return capture.InputOf(photo).held_out; });
  if (held_out > 0 && held_out < std::ssize(capture.photos())) return absl::OkStatus();
  return files.Invalid(
      capture.source,
      absl::StrFormat("%d of its %d photos are held out, which leaves none to %s on. Correct the "
                      "test list, add "
                      "photos, or leave out --eval.",
                      held_out, capture.photos().size(), held_out == 0 ? "test" : "train"));
}

PhotoFile FileOf(const PhotoInput& input) {
  PhotoFile file = {input.size.width, input.size.height, input.tags};
  if (!input.turned) return file;
  file.tags.orientation = 1;
  if (std::optional<Vec3d>& gravity = file.tags.gravity) {
    const Vec3d down = ShownDown(input.orientation), ahead = {0, 0, 1};
    gravity = Mat3d{Cross(down, ahead), down, ahead} * *gravity;
  }
  return file;
}

}  // namespace

absl::StatusOr<BuiltScene> BuildScene(const CaptureFiles& files, const LoadOptions& options,
                                      PixelUse use, Capture& capture) {
  if (use == PixelUse::kNone) {
    MeasureWhatIsThere(files, capture);
  } else if (options.wanted) {
    capture.reconstruction.ErasePhotos(std::not_fn(options.wanted));
    if (capture.photos().empty()) return files.Invalid(capture.source, "its photos have changed.");
    RETURN_IF_ERROR(MeasurePhotos(files, options.cancelled, capture));
  } else {
    Append(capture.warnings, DiagnosePoses(capture, FindUnposedPhotos(files, capture)));
    RETURN_IF_ERROR(MeasurePhotos(files, options.cancelled, capture));
    RETURN_IF_ERROR(CheckPoses(files, capture));
  }
  if (options.eval) RETURN_IF_ERROR(CheckSplit(files, capture));
  ASSIGN_OR_RETURN(const std::vector<ViewBatch> batches,
                   PlanViews(files, options.resolution, capture));
  const uint64_t photo_bytes = PhotoBytes(capture, batches);
  if (use == PixelUse::kKeep && options.reserve_memory)
    RETURN_IF_ERROR(options.reserve_memory(std::min(photo_bytes, options.PhotoMemory())));
  ASSIGN_OR_RETURN(auto views, MakeViews(files, batches, options, use, capture));

  Reconstruction& reconstruction = capture.reconstruction;
  Scene scene{.points = reconstruction.tracks.empty() ? std::exchange(reconstruction.points, {})
                                                      : reconstruction.points,
              .subject_bounds = capture.subject_bounds,
              .background = options.background.value_or(capture.background),
              .warnings = capture.warnings};
  double training_photos = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    const bool held_out = options.eval && capture.InputOf(capture.photos()[i]).held_out;
    if (!held_out && !views[i].empty()) ++training_photos;
    std::ranges::move(views[i], std::back_inserter(held_out ? scene.test : scene.train));
  }
  // Blender's files also hold whole rooms, whose photos are opaque and whose extent is unknown.
  const auto is_cut_out = [](const View& view) {
    return !view.photo.alpha.empty() || !view.photo.weight.empty();
  };
  if (use == PixelUse::kKeep && std::ranges::none_of(scene.train, is_cut_out))
    scene.subject_bounds.reset();
  if (scene.train.empty()) {
    return files.Invalid(capture.photo_folder,
                         "the masks hide every pixel. White must mark what to keep.");
  }
  scene.views_per_photo = static_cast<double>(scene.train.size()) / training_photos;
  scene.reconstruction = {reconstruction.lenses, reconstruction.photos,
                          std::move(reconstruction.points),
                          std::exchange(reconstruction.tracks, {})};
  std::ranges::transform(capture.inputs, std::back_inserter(scene.files), FileOf);
  return BuiltScene{std::move(scene), photo_bytes};
}

}  // namespace splatkiln
