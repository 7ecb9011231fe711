// All fixes together weigh as much as a few dozen features that are off by their noise. So they
// move the map only in ways to which its features are all but blind.
#include "core/posing/gps_prior.h"

#include <algorithm>

#include "common/parallel.h"
#include "core/math/quantile.h"
#include "core/posing/mapping/growth.h"
#include "core/posing/mapping/lens_models.h"

namespace splatkiln::posing {
namespace {

class Fixes {
 public:
  Fixes(const Places& places, const SparseMap& map) {
    for (int photo = 0; photo < map.cameras.photos(); ++photo) {
      if (!map.posed[photo] || !places.of_photos()[photo]) continue;
      photos_.push_back(photo);
      places_.push_back(*places.of_photos()[photo]);
      if (!places.have_heights()) places_.back().y = map.cameras.poses[photo].center.y;
    }
    FitTo(map);
  }

  // Lays the places onto the cameras, so that only a difference of shape is left.
  void FitTo(const SparseMap& map) {
    constexpr int kRounds = 4;
    constexpr double kStray = 3;  // Times the median miss.
    misses_.resize(photos_.size());
    for (int round = 0; round <= kRounds; ++round) {
      std::vector<Vec3d> from, to;
      for (size_t i = 0; i < photos_.size(); ++i) {
        const Vec3d center = map.cameras.poses[photos_[i]].center;
        misses_[i] = fit_(places_[i]) - center;
      }
      std::vector<double> lengths(misses_.size());
      std::ranges::transform(misses_, lengths.begin(), [](Vec3d miss) { return Length(miss); });
      miss_ = Quantile(lengths, 0.5);
      for (size_t i = 0; i < photos_.size(); ++i) {
        if (lengths[i] > kStray * miss_) continue;
        from.push_back(places_[i]);
        to.push_back(map.cameras.poses[photos_[i]].center);
      }
      if (round < kRounds) fit_ = FitSimilarity(from, to);
    }
  }

  double miss() const { return miss_; }  // The median.

  // What no bending can take from that: a map errs alike at cameras that are near each other.
  double OwnScatter(const SparseMap& map) const {
    std::vector<double> differences(photos_.size());
    ParallelFor(
        photos_.size(),
        [&](size_t i) {
          double nearest = HUGE_VAL;
          for (size_t j = 0; j < photos_.size(); ++j) {
            const Vec3d apart =
                map.cameras.poses[photos_[i]].center - map.cameras.poses[photos_[j]].center;
            if (j == i || Dot(apart, apart) >= nearest) continue;
            nearest = Dot(apart, apart);
            differences[i] = Length(misses_[i] - misses_[j]) / std::sqrt(2);
          }
        },
        /*grain=*/64);
    return Quantile(differences, 0.5);
  }

  std::vector<Anchor> Anchors(double scatter) const {
    const double slack =
        scatter * std::sqrt(Max(1.0, double(photos_.size()) / kMaxIndependentFixes));
    std::vector<Anchor> anchors;
    anchors.reserve(photos_.size());
    for (size_t i = 0; i < photos_.size(); ++i)
      anchors.push_back({photos_[i], fit_(places_[i]), slack, 2 * scatter});
    return anchors;
  }

 private:
  std::vector<int> photos_;
  std::vector<Vec3d> places_, misses_;
  Similarity fit_;
  double miss_ = 0;
};

// A dome in the land can stand in for a lens's bulge, which then seemed too faint to keep.
void ReleaseBulges(SparseMap& map) {
  const std::vector<LensPrior> loose =
      PriorsOf(map.cameras.lenses, std::vector(map.priors.size(), LensSource::kKnown));
  for (size_t lens = 0; lens < loose.size(); ++lens) {
    LensPrior& prior = map.priors[lens];
    for (const int term : {kRadial1, kRadial2}) {
      prior.slack[term] = Min(loose[lens].slack[term], prior.parent ? kOwnBulgeSlack : HUGE_VAL);
    }
  }
}

}  // namespace

bool BendToPlaces(const Places& places, SparseMap& map) {
  constexpr int kMaxRounds = 8;
  constexpr double kLeastScatter = 0.02;  // Metres, as with RTK.
  constexpr double kClearGain = 1.5, kProgress = 0.85;
  constexpr AdjustPlan kPlan = {{500, 10}, kAllTerms, 1, 6, 1e-5};
  Fixes fixes(places, map);
  const double first_miss = fixes.miss(), scatter = Max(fixes.OwnScatter(map), kLeastScatter);
  if (!(first_miss > kClearGain * scatter)) return false;

  // The fixes are trusted only as far as the map has borne them out so far.
  SparseMap bent = map;
  ReleaseBulges(bent);
  for (int round = 0; round < kMaxRounds; ++round) {
    const double miss = fixes.miss();
    bent.Adjust(kPlan, fixes.Anchors(Max(miss, scatter)));
    fixes.FitTo(bent);
    if (round == 0 && !(fixes.miss() < kProgress * miss)) return false;
    bent.Triangulate(kRoughThreshold);
    if (!(fixes.miss() < kProgress * miss)) break;
  }
  if (!(kClearGain * fixes.miss() < first_miss)) return false;
  bent.Adjust(kFinePlan, fixes.Anchors(Max(fixes.miss(), scatter)));
  bent.Triangulate(kFineThreshold);
  map = std::move(bent);
  return true;
}

}  // namespace splatkiln::posing
