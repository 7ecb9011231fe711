#include "core/posing/mapping/lens_models.h"

#include <algorithm>
#include <numeric>

#include "common/parallel.h"
#include "core/posing/mapping/growth.h"

namespace splatkiln::posing {
namespace {

constexpr AdjustPlan kPlan = {{500, 10}, kAllTerms, 1, 12, 1e-3};

std::vector<std::vector<int>> MovingPhotosByLens(const SparseMap& map) {
  std::vector<std::vector<int>> photos(map.cameras.lenses.size());
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    if (map.IsMoving(photo)) photos[map.cameras.lens_of[photo]].push_back(photo);
  }
  return photos;
}

// The less the photos' focal lengths and centres prove to vary, the less slack they keep.
void DrawTogether(const std::vector<int>& photos, double slack_over_spread, SparseMap& map) {
  constexpr double kLeastSlack = 0.05;
  for (const int term : {kFocal, kCenterX, kCenterY}) {
    double variance = 0;
    for (const int photo : photos) {
      const Optics& parent = map.cameras.lenses[*map.priors[map.cameras.lens_of[photo]].parent];
      variance += Square(map.cameras.OpticsOf(photo).terms[term] - parent.terms[term]) /
                  double(photos.size());
    }
    for (const int photo : photos) {
      double& slack = map.priors[map.cameras.lens_of[photo]].slack[term];
      slack = Min(slack, kLeastSlack + slack_over_spread * std::sqrt(variance));
    }
  }
}

// A centre that is off by a hair tilts all cameras by it, and a faint bulge costs training time.
void HoldFaintTerms(Optics& optics, LensPrior& prior) {
  constexpr double kFaintShift = 0.003, kFaintBulge = 0.0004;  // Of the long side.
  const auto hold = [&](int term, double value) {
    optics.terms[term] = value, prior.slack[term] = 0;
  };
  const OpticsTerms& terms = optics.terms;
  const double half_width = optics.width / 2.0, half_height = optics.height / 2.0;
  if (std::hypot(terms[kCenterX] - half_width, terms[kCenterY] - half_height) <
      kFaintShift * optics.long_side()) {
    hold(kCenterX, half_width);
    hold(kCenterY, half_height);
  }
  double bulge = 0;
  for (const double share : {0.5, 0.75, 0.9}) {
    const double radius = share * std::hypot(half_width, half_height),
                 r2 = Square(radius / terms[kFocal]);
    bulge = Max(bulge, std::abs(radius * r2 * (terms[kRadial1] + r2 * terms[kRadial2])));
  }
  if (bulge < kFaintBulge * optics.long_side()) {
    hold(kRadial1, 0);
    hold(kRadial2, 0);
  }
}

// The map has bent to suit one lens, and has dropped the matches that would not follow.
void Unbend(SparseMap& map, absl::FunctionRef<void()> retrack) {
  constexpr int kMaxRounds = 6;
  for (size_t round = 0, followed = 0; round < kMaxRounds; ++round) {
    const double loss_scale = round == 0 ? 3 : 1;
    map.Triangulate(2 * kRoughThreshold * loss_scale);
    map.Adjust({kPlan.thinning, kAllTerms, loss_scale, /*max_steps=*/20, kPlan.settled});
    retrack();
    const size_t before = std::exchange(followed, std::ranges::count(map.fits, 1));
    if (followed < before + before / 200) break;
  }
}

}  // namespace

std::vector<LensPrior> PriorsOf(absl::Span<const Optics> lenses,
                                absl::Span<const LensSource> sources) {
  std::vector<LensPrior> priors;
  for (size_t lens = 0; lens < lenses.size(); ++lens) {
    const Optics& optics = lenses[lens];
    LensPrior& prior = priors.emplace_back(LensPrior{optics.terms});
    if (optics.projection == Projection::kPanorama) continue;
    prior.slack[kFocal] = optics.terms[kFocal] * (MayBeFarOff(sources[lens]) ? 0.3 : 0.05);
    prior.slack[kStretch] = 0.003;
    prior.slack[kCenterX] = prior.slack[kCenterY] = 0.02 * optics.long_side();
    prior.expected[kRadial1] = 0;
    prior.slack[kRadial1] = 0.3;
    prior.slack[kRadial2] = 0.2;
  }
  return priors;
}

void FreeLenses(SparseMap& map) {
  map.Adjust(kPlan);
  map.Triangulate(2 * kRoughThreshold);
}

double GainOfRefit(const SparseMap& map, const std::vector<int>& photos, Refit refit) {
  constexpr size_t kPoints = 400;
  std::vector<double> before(photos.size()), after(photos.size());
  ParallelFor(
      photos.size(),
      [&](size_t i) {
        const std::vector<SeenPoint> seen = map.PointsShownBy(photos[i], kPoints);
        PlacedPhoto photo = {map.cameras.poses[photos[i]], map.cameras.OpticsOf(photos[i])};
        before[i] = RefineAbsolutePose(seen, kNoTerms, {kPlan.loss_scale}, photo);
        after[i] = refit(seen, {kPlan.loss_scale}, photo);
      },
      /*grain=*/1);
  const auto sum = [](const std::vector<double>& costs) {
    return std::accumulate(costs.begin(), costs.end(), 1e-9);
  };
  return 1 - sum(after) / sum(before);
}

double GainOfOwnLenses(const SparseMap& map, const std::vector<int>& photos) {
  return GainOfRefit(map, photos,
                     [](absl::Span<const SeenPoint> seen, CauchyLoss loss, PlacedPhoto photo) {
                       return RefineAbsolutePose(seen, kFocalAndCenter, loss, photo);
                     });
}

void FitLensModels(SparseMap& map, absl::FunctionRef<void()> retrack) {
  // Focusing and stabilising give faint or clear gains; zooms and crops give gross ones.
  constexpr double kFaintGain = 0.025, kClearGain = 0.05, kGrossGain = 0.1;
  constexpr size_t kLeastPhotos = 4;
  std::vector<std::pair<std::vector<int>, double>> split;
  bool bent = false;
  for (const std::vector<int>& photos : MovingPhotosByLens(map)) {
    if (photos.size() < kLeastPhotos) continue;
    const int lens = map.cameras.lens_of[photos[0]];
    if (map.cameras.lenses[lens].projection == Projection::kPanorama) continue;
    const double gain = GainOfOwnLenses(map, photos);
    bent = bent || gain > kGrossGain;
    if (gain <= kGrossGain) HoldFaintTerms(map.cameras.lenses[lens], map.priors[lens]);
    if (gain < kFaintGain) continue;
    for (const int photo : photos) map.GiveOwnLens(photo, map.cameras.lenses[lens]);
    // Features are placed better than their nominal noise, so the spread earns twice its size. On
    // faint evidence, though, a pose and its lens trade off too freely.
    split.emplace_back(photos, gain < kClearGain ? 0.25 : 2);
  }
  if (bent) Unbend(map, retrack);
  map.Adjust({kPlan.thinning, kAllTerms, kPlan.loss_scale, /*max_steps=*/3, kPlan.settled});
  for (const auto& [photos, slack_over_spread] : split)
    DrawTogether(photos, slack_over_spread, map);
}

}  // namespace splatkiln::posing
