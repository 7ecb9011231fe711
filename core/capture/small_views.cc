#include "core/capture/small_views.h"

#include <algorithm>
#include <cmath>

#include "common/parallel.h"

namespace splatkiln {

View ReduceView(const View& view, double pixels) {
  const double scale = std::min(1.0, std::sqrt(pixels / view.camera.width / view.camera.height));
  return ResizeView(view, int(std::ceil(view.camera.width * scale)),
                    int(std::ceil(view.camera.height * scale)));
}

Scene Reduce(const Scene& scene, double pixels, size_t photos) {
  Scene small = {.train = std::vector<View>(std::min(photos, scene.train.size())),
                 .points = scene.points,
                 .subject_bounds = scene.subject_bounds,
                 .background = scene.background,
                 .stereo_points = scene.stereo_points};
  ParallelFor(
      small.train.size(),
      [&](size_t i) {
        // Takes a cube's faces in turn, where an even stride might hit the same one each time.
        const size_t even = i * scene.train.size() / small.train.size();
        const auto is_face = [&](size_t view) {
          return scene.train[view].photo_id == scene.train[even].photo_id;
        };
        size_t first = even, end = even + 1;
        while (first > 0 && is_face(first - 1)) --first;
        while (end < scene.train.size() && is_face(end)) ++end;
        const size_t faces = end - first;
        const size_t face = (i + faces - first % faces) % faces;  // With every view kept, `even`.
        small.train[i] = ReduceView(scene.train[first + face], pixels);
      },
      1);
  return small;
}

}  // namespace splatkiln
