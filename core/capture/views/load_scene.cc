#include "core/capture/views/load_scene.h"

#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/capture/readers/read_capture.h"
#include "core/capture/tidy_capture.h"
#include "core/capture/views/build_scene.h"

namespace splatkiln {
namespace {

absl::StatusOr<Scene> Build(const CaptureFiles& files, const LoadOptions& options,
                            Capture& capture) {
  const PixelUse use = options.poses_only ? PixelUse::kNone : PixelUse::kKeep;
  ASSIGN_OR_RETURN(BuiltScene built, BuildScene(files, options, use, capture));
  return std::move(built.scene);
}

}  // namespace

uint64_t LoadOptions::PhotoMemory() const {
  return photo_memory > 0 ? photo_memory : HostMemoryLimit() / 2;
}

absl::StatusOr<Scene> LoadScene(const fs::path& path, const LoadOptions& options) {
  const CaptureFiles files(options.root);
  ASSIGN_OR_RETURN(Capture capture, ReadCapture(files, path, options.images, options.keep_tracks));
  return Build(files, options, capture);
}

absl::StatusOr<Scene> SceneOfCapture(Capture capture, const LoadOptions& options) {
  const CaptureFiles files(options.root);
  RETURN_IF_ERROR(TidyCapture(files, capture));
  return Build(files, options, capture);
}

}  // namespace splatkiln
