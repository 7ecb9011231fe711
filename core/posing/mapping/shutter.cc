#include "core/posing/mapping/shutter.h"

#include <algorithm>

#include "common/parallel.h"
#include "core/posing/geometry/readout.h"
#include "core/posing/mapping/growth.h"
#include "core/posing/mapping/lens_models.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {
namespace {

constexpr int kUnknowns = PoseStep().size() + 3;

struct TurningPose {
  Pose pose;
  Vec3d turn;
};

// As RefineAbsolutePose, with the readout's turn free.
double CostWithTurn(absl::Span<const SeenPoint> seen, CauchyLoss loss, const PlacedPhoto& photo) {
  constexpr int kMaxSteps = 4;
  const auto linearise = [&](const TurningPose& here) {
    NormalEquations<kUnknowns> equations;
    for (const auto& [point, spot] : seen) {
      const auto found = LineariseReadout(photo.optics, here.pose, here.turn, point, spot);
      const double squared = found ? SquaredError(found->rows) : loss.reach2();
      equations.cost += loss.Cost(Min(squared, loss.reach2()));
      for (int axis = 0; axis < 2 && squared < loss.reach2(); ++axis) {
        const PoseStep& p = found->rows[axis].by_pose;
        const Vec3d t = found->by_turn[axis];
        equations.Add({p[0], p[1], p[2], p[3], p[4], p[5], t.x, t.y, t.z}, found->rows[axis].error,
                      loss.Weight(squared));
      }
    }
    return equations;
  };
  TurningPose fitted = {photo.pose, {}};
  return Minimise(fitted, kMaxSteps, linearise, [](const TurningPose& here, const auto& step) {
    return TurningPose{Moved(here.pose, step.data()), here.turn + Vec3d{step[6], step[7], step[8]}};
  });
}

}  // namespace

bool ShowsRollingShutter(const SparseMap& map) {
  constexpr size_t kPhotos = 48, kLeastPhotos = 4;
  // Each has three unknowns, so by chance they gain alike.
  constexpr double kLeastGain = 0.05, kLeadOverLenses = 1.5;
  std::vector<int> photos;
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    if (!map.IsMoving(photo)) continue;
    if (map.cameras.OpticsOf(photo).projection == Projection::kPanorama) return false;
    photos.push_back(photo);
  }
  if (photos.size() < kLeastPhotos) return false;
  photos = Sampled(photos, kPhotos);
  const double gain = GainOfRefit(map, photos, CostWithTurn);
  return gain > kLeastGain && gain > kLeadOverLenses * GainOfOwnLenses(map, photos);
}

void FitReadouts(const MatchedPhotos& matched, absl::FunctionRef<void()> retrack,
                 MatchedPhotos& straightened, SparseMap& map) {
  map.readout_turns.assign(map.posed.size(), {});
  // The first round reaches for the features that the skew has put far from their points.
  map.Triangulate(4 * kRoughThreshold);
  for (const double loss_scale : {2.0, 1.0}) {
    map.AdjustReadouts({{400, 8}, kAllTerms, loss_scale, /*max_steps=*/8, /*settled=*/2e-3});
    ParallelFor(
        matched.keypoints.size(),
        [&](size_t photo) {
          if (!map.IsMoving(int(photo))) return;
          for (size_t i = 0; i < matched.keypoints[photo].size(); ++i) {
            straightened.keypoints[photo][i].spot =
                Straightened(map.cameras.OpticsOf(int(photo)), map.readout_turns[photo],
                             matched.keypoints[photo][i].spot);
          }
        },
        /*grain=*/1);
    retrack();
  }
}

}  // namespace splatkiln::posing
