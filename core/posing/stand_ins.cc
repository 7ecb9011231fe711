#include "core/posing/stand_ins.h"

#include <algorithm>

#include "common/parallel.h"
#include "core/posing/geometry/absolute_pose.h"
#include "core/posing/lens_guess.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {

Reconstruction WithGlobalShutters(Reconstruction found) {
  constexpr size_t kLeastPoints = 30, kPoints = 1000;
  constexpr TermSet kFree = 1 << kFocal | 1 << kStretch;
  if (std::ranges::none_of(found.lenses, &Lens::IsRolling)) return found;
  std::vector<std::vector<SeenPoint>> seen(found.PhotosById().size());
  for (size_t point = 0; point < found.points.size(); ++point) {
    for (const auto& [photo, pixel] : found.tracks.Of(point))
      seen[photo].push_back({found.points[point].position, {pixel.x, pixel.y, 1}});
  }
  ParallelFor(
      found.photos.size(),
      [&](size_t i) {
        PosedPhoto& photo = found.photos[i];
        Lens& lens = found.lenses[photo.lens];
        if (!lens.IsRolling()) return;
        const auto [x, y, z] = std::exchange(lens.readout_turn, {});
        if (seen[photo.id].size() < kLeastPoints) return;
        PlacedPhoto fitted = {{photo.rotation, photo.Center()}, NearestOptics(lens)};
        const CauchyLoss loss = {1 + lens.fx * std::hypot(x, y, z)};
        RefineAbsolutePose(Sampled(seen[photo.id], kPoints), kFree, loss, fitted);
        photo.rotation = fitted.pose.rotation;
        photo.translation = fitted.pose.ToCamera({});
        lens.fx = fitted.optics.terms[kFocal];
        lens.fy = lens.fx * (1 + fitted.optics.terms[kStretch]);
      },
      /*grain=*/1);
  return found;
}

}  // namespace splatkiln::posing
