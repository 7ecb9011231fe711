#include "core/results/cameras_json.h"

#include <nlohmann/json.hpp>

#include "common/atomic_file.h"

namespace splatkiln {

absl::Status WriteCamerasJson(const Scene& scene, Vec3d offset, const std::filesystem::path& path) {
  using Json = nlohmann::json;
  const auto list = [](Vec3d v) { return Json{v.x, v.y, v.z}; };
  Json cameras = Json::array();
  for (const auto* views : {&scene.test, &scene.train}) {
    for (const View& view : *views) {
      const Camera& camera = view.camera;
      const Mat3d to_world = camera.rotation.Transposed();
      cameras.push_back({{"id", cameras.size()},
                         {"img_name", view.name},
                         {"width", camera.width},
                         {"height", camera.height},
                         {"position", list(camera.Center() - offset)},
                         {"rotation", {list(to_world.x), list(to_world.y), list(to_world.z)}},
                         {"fx", camera.fx},
                         {"fy", camera.fy},
                         {"cx", camera.cx},
                         {"cy", camera.cy}});
    }
  }
  return WriteFileAtomically(path,
                             {cameras.dump(-1, ' ', false, Json::error_handler_t::replace), "\n"});
}

}  // namespace splatkiln
