#include "core/remedies/fitting.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/parallel.h"
#include "core/image/photo_ops.h"
#include "core/train/training_frame.h"

namespace splatkiln {

View ReduceView(const View& view, double pixels) {
  const double scale = std::min(1.0, std::sqrt(pixels / view.photo.width / view.photo.height));
  return ResizeView(view, int(std::ceil(view.photo.width * scale)),
                    int(std::ceil(view.photo.height * scale)));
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

Neighbors FindNeighbors(const Scene& scene, size_t count) {
  const std::vector<View>& views = scene.train;
  const double extent = TrainingFrame::Of(scene).unit();
  Neighbors neighbors(views.size());
  ParallelFor(
      views.size(),
      [&](size_t i) {
        const Camera& camera = views[i].camera;
        std::vector<std::pair<double, int>> others;
        for (size_t j = 0; j < views.size(); ++j) {
          if (j == i) continue;
          const Camera& other = views[j].camera;
          others.emplace_back(Length(other.Center() - camera.Center()) / extent +
                                  Length(other.rotation.z - camera.rotation.z),
                              int(j));
        }
        const size_t kept = std::min(count, others.size());
        std::partial_sort(others.begin(), others.begin() + ptrdiff_t(kept), others.end());
        for (size_t n = 0; n < kept; ++n) neighbors[i].push_back(others[n].second);
      },
      16);
  return neighbors;
}

}  // namespace splatkiln
