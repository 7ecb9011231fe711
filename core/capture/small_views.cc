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

std::vector<size_t> SpreadViews(const std::vector<PhotoId>& photo_ids, size_t most) {
  std::vector<size_t> chosen(std::min(most, photo_ids.size()));
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t even = i * photo_ids.size() / chosen.size();
    size_t first = even, end = even + 1;
    while (first > 0 && photo_ids[first - 1] == photo_ids[even]) --first;
    while (end < photo_ids.size() && photo_ids[end] == photo_ids[even]) ++end;
    const size_t faces = end - first;
    chosen[i] = first + (i + faces - first % faces) % faces;  // With every view kept, `even`.
  }
  return chosen;
}

Scene Reduce(const Scene& scene, double pixels, size_t photos) {
  std::vector<PhotoId> photo_ids(scene.train.size());
  std::ranges::transform(scene.train, photo_ids.begin(), &View::photo_id);
  const std::vector<size_t> chosen = SpreadViews(photo_ids, photos);
  Scene small = {.train = std::vector<View>(chosen.size()),
                 .points = scene.points,
                 .subject_bounds = scene.subject_bounds,
                 .background = scene.background,
                 .stereo_points = scene.stereo_points};
  ParallelFor(
      small.train.size(),
      [&](size_t i) { small.train[i] = ReduceView(scene.train[chosen[i]], pixels); }, 1);
  return small;
}

}  // namespace splatkiln
