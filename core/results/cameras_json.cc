#include "core/results/cameras_json.h"

namespace splatkiln {

std::vector<NamedCamera> CamerasOf(const Scene& scene) {
  std::vector<NamedCamera> cameras;
  for (const auto* views : {&scene.test, &scene.train}) {
    for (const View& view : *views) cameras.push_back({view.name, view.camera});
  }
  return cameras;
}

absl::Status WriteCamerasJson(const Scene& scene, Vec3d offset, const std::filesystem::path& path) {
  return WriteCameras(CamerasOf(scene), offset, path);
}

}  // namespace splatkiln
