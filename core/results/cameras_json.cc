#include "core/results/cameras_json.h"

namespace splatkiln {

std::vector<NamedCamera> CamerasOf(const Scene& scene) {
  std::vector<NamedCamera> cameras;
  for (const auto* views : {&scene.test, &scene.train}) {
    for (const View& view : *views)
      cameras.push_back({view.name, view.camera, view.orientation, views == &scene.test});
  }
  return cameras;
}

}  // namespace splatkiln
