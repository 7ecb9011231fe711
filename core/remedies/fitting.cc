#include "core/remedies/fitting.h"

#include <algorithm>
#include <utility>

#include "core/model/parallel.h"
#include "core/train/training_frame.h"

namespace splatkiln {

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
