#include "core/capture/neighbors.h"

#include <algorithm>
#include <utility>

#include "common/parallel.h"

namespace splatkiln {
namespace {

double RadiusOf(absl::Span<const Stance> stances) {
  Vec3d middle{};
  for (const Stance& stance : stances) middle += stance.center * (1 / double(stances.size()));
  double radius = 0;
  for (const Stance& stance : stances) radius = Max(radius, Length(stance.center - middle));
  return radius > 0 ? radius : 1;
}

}  // namespace

Neighbors FindNeighbors(absl::Span<const Stance> stances, size_t count, size_t among) {
  const absl::Span<const Stance> candidates = stances.subspan(0, among);
  const double radius = RadiusOf(candidates);
  Neighbors neighbors(stances.size());
  const auto find = [&](size_t i) {
    std::vector<std::pair<double, int>> others;
    for (size_t j = 0; j < candidates.size(); ++j) {
      if (j == i) continue;
      others.emplace_back(Length(stances[j].center - stances[i].center) / radius +
                              Length(stances[j].forward - stances[i].forward),
                          int(j));
    }
    const size_t kept = std::min(count, others.size());
    std::partial_sort(others.begin(), others.begin() + ptrdiff_t(kept), others.end());
    for (size_t n = 0; n < kept; ++n) neighbors[i].push_back(others[n].second);
  };
  ParallelFor(stances.size(), find, /*grain=*/16);
  return neighbors;
}

Neighbors FindNeighbors(const std::vector<View>& views, size_t count) {
  std::vector<Stance> stances;
  stances.reserve(views.size());
  for (const View& view : views) stances.push_back({view.camera.Center(), view.camera.rotation.z});
  return FindNeighbors(stances, count);
}

}  // namespace splatkiln
