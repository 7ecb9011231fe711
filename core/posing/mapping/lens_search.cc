#include "core/posing/mapping/lens_search.h"

#include <algorithm>
#include <numeric>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/quantile.h"
#include "core/posing/geometry/relative_pose.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {
namespace {

constexpr size_t kPairs = 40, kMatchesInPair = 120, kLeastMatches = 30;
constexpr CauchyLoss kLoss = {0.8};

// Focal lengths, as shares of the long side.
constexpr std::array kPerspectiveFocals = {0.32, 0.45, 0.62, 0.85, 1.15, 1.6, 2.3, 3.5};
constexpr std::array kFisheyeFocals = {0.3, 0.42, 0.6};

// At most kPairs of those that `wanted` takes, spread over the capture and over the better half.
template <typename Wanted>
std::vector<MatchedPair> SamplePairs(const MatchedPhotos& matched, Wanted wanted) {
  std::vector<const MatchedPair*> pairs;
  for (const MatchedPair& pair : matched.pairs) {
    if (pair.matches.size() >= kLeastMatches && wanted(pair.photos)) pairs.push_back(&pair);
  }
  std::ranges::stable_sort(pairs, std::greater(), [](auto* pair) { return pair->matches.size(); });
  const size_t count = Min(kPairs, pairs.size()), range = Max(count, pairs.size() * 2 / 3);
  std::vector<MatchedPair> sample;
  for (size_t i = 0; i < count; ++i) {
    const MatchedPair& pair = *pairs[i * range / count];
    sample.push_back({pair.photos, Sampled(pair.matches, kMatchesInPair)});
  }
  return sample;
}

struct Trial {
  Optics optics;
  std::vector<std::optional<RelativePose>> poses;  // Of each pair. Nothing: search for it.
  std::vector<double> costs;
  double cost = 0;
};

class LensSearch {
 public:
  LensSearch(const MatchedPhotos& matched, const Cameras& cameras, int lens, LensSource source,
             std::vector<MatchedPair> pairs)
      : matched_(matched),
        cameras_(cameras),
        lens_(lens),
        source_(source),
        pairs_(std::move(pairs)) {}

  Optics Run() const {
    const Optics& guess = cameras_.lenses[lens_];
    std::vector<Trial> trials = {{guess}};
    const auto add = [&](Projection projection, double share) {
      trials.push_back(
          {Optics::Ideal(projection, guess.width, guess.height, share * guess.long_side())});
    };
    for (const double share : kPerspectiveFocals) add(Projection::kPerspective, share);
    for (const double share : kFisheyeFocals) add(Projection::kFisheye, share);
    if (std::abs(guess.width - 2 * guess.height) <= 1) add(Projection::kPanorama, 0);
    Score(trials);

    // A narrow fisheye and a bulging perspective lens look alike until both are refined.
    std::vector<Trial> finalists;
    for (const Projection projection :
         {Projection::kPerspective, Projection::kFisheye, Projection::kPanorama}) {
      const Trial* best = nullptr;
      for (const Trial& trial : trials) {
        if (trial.optics.projection == projection && (best == nullptr || trial.cost < best->cost))
          best = &trial;
      }
      if (best != nullptr)
        finalists.push_back(projection == Projection::kPanorama ? *best : Refined(*best));
    }
    return std::ranges::min(finalists, {}, &Trial::cost).optics;
  }

 private:
  // A pattern search in the focal length and the first radial term.
  Trial Refined(Trial best) const {
    constexpr int kMaxRounds = 14;
    constexpr double kFinest = 0.012;
    double stride = 0.16;
    for (int round = 0; round < kMaxRounds && stride > kFinest; ++round) {
      std::vector<Trial> trials(4, best);
      for (int i = 0; i < 2; ++i) {
        const double factor = std::exp(i == 0 ? stride : -stride);
        OpticsTerms& longer = trials[i].optics.terms;
        longer[kFocal] *= factor;
        longer[kRadial1] *= Square(factor);  // The same bulge, in pixels.
        trials[2 + i].optics.terms[kRadial1] +=
            std::log(factor) * Square(best.optics.terms[kFocal] / best.optics.long_side());
      }
      Score(trials);
      const Trial& leader = *std::ranges::min_element(trials, {}, &Trial::cost);
      if (leader.cost < 0.998 * best.cost) {
        best = leader;
      } else {
        stride /= 2;
      }
    }
    return best;
  }

  void Score(std::vector<Trial>& trials) const {
    for (Trial& trial : trials) {
      trial.poses.resize(pairs_.size());
      trial.costs.resize(pairs_.size());
    }
    ParallelFor(
        trials.size() * pairs_.size(),
        [&](size_t i) { ScorePair(i % pairs_.size(), trials[i / pairs_.size()]); }, /*grain=*/1);
    for (Trial& trial : trials) {
      trial.cost =
          std::accumulate(trial.costs.begin(), trial.costs.end(), 0.0) * Doubt(trial.optics);
    }
  }

  void ScorePair(size_t index, Trial& trial) const {
    const auto ray = [&](int photo, int feature) {
      const Spot& spot = matched_.keypoints[photo][feature].spot;
      return (cameras_.lens_of[photo] == lens_ ? trial.optics : cameras_.OpticsOf(photo))
          .RayThrough(spot.pixel(), spot.noise);
    };
    const auto& [photos, matches] = pairs_[index];
    std::vector<RayPair> rays;
    rays.reserve(matches.size());
    for (const Match match : matches) {
      rays.push_back({ray(photos.first, match.first), ray(photos.second, match.second)});
    }
    std::optional<RelativePose>& pose = trial.poses[index];
    if (pose) {
      // A change of lens moves all errors at once, out of the narrow loss's reach.
      RefineRelativePose(rays, {8 * kLoss.scale}, /*max_steps=*/2, *pose);
    } else {
      pose =
          FindRelativePose(rays, {3 * kLoss.scale, 8, 24, Random(index)}).value_or(RelativePose());
    }
    trial.costs[index] = RefineRelativePose(rays, kLoss, /*max_steps=*/4, *pose);
  }

  // Some motions fit any focal length. Then the guess should win, and the plainer lens.
  double Doubt(const Optics& optics) const {
    const double doublings = std::log2(optics.terms[kFocal] / cameras_.lenses[lens_].terms[kFocal]);
    const double doubt =
        source_ != LensSource::kGuess ? Min(0.25, 2 * Square(doublings)) : 0.02 * Square(doublings);
    return 1 + doubt + (optics.projection == Projection::kFisheye ? 0.1 : 0);
  }

  const MatchedPhotos& matched_;
  const Cameras& cameras_;
  const int lens_;
  const LensSource source_;
  const std::vector<MatchedPair> pairs_;
};

// The median distance, in pixels, by which a pair's matches miss the best turn without a move.
double MissOfTurn(const MatchedPhotos& matched, const MatchedPair& pair, const Optics& first,
                  const Optics& second) {
  std::vector<Vec3d> from, to;
  for (const Match match : pair.matches) {
    from.push_back(first.Unproject(matched.keypoints[pair.photos.first][match.first].spot.pixel()));
    to.push_back(
        second.Unproject(matched.keypoints[pair.photos.second][match.second].spot.pixel()));
  }
  // With each direction's opposite, both means are zero, and the fit is a rotation.
  for (size_t i = 0; i < pair.matches.size(); ++i) from.push_back(-from[i]), to.push_back(-to[i]);
  const Mat3d rotation = FitSimilarity(from, to).rotation;
  std::vector<double> misses(pair.matches.size());
  for (size_t i = 0; i < misses.size(); ++i) misses[i] = Length(rotation * from[i] - to[i]);
  return Quantile(std::move(misses), 0.5) * second.terms[kFocal];
}

}  // namespace

absl::Status SearchLenses(const MatchedPhotos& matched, absl::Span<const LensSource> sources,
                          Watch& watch, Cameras& cameras) {
  constexpr int kLeastPhotosAgainstExif = 8;
  constexpr size_t kLeastPairs = 3, kMaxSearches = 200;
  std::vector<int> uses(cameras.lenses.size()), order(cameras.lenses.size());
  for (const int lens : cameras.lens_of) ++uses[lens];
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int lens) { return uses[lens]; });
  std::vector<bool> settled(order.size());
  for (const int lens : order) {
    settled[lens] = sources[lens] == LensSource::kKnown ||
                    (sources[lens] == LensSource::kExif && uses[lens] < kLeastPhotosAgainstExif);
  }
  // Past these, each lens serves a photo or two, and is found when its photo is placed.
  order.resize(Min(order.size(), kMaxSearches));
  double searched = 0;
  for (const int lens : order) {
    RETURN_IF_ERROR(watch.Advance(searched++ / double(order.size())));
    if (settled[lens]) continue;
    settled[lens] = true;
    std::vector<MatchedPair> pairs = SamplePairs(matched, [&](PhotoPair pair) {
      const int first = cameras.lens_of[pair.first], second = cameras.lens_of[pair.second];
      return settled[first] && settled[second] && (first == lens || second == lens);
    });
    if (pairs.size() < kLeastPairs) continue;
    cameras.lenses[lens] =
        LensSearch(matched, cameras, lens, sources[lens], std::move(pairs)).Run();
  }
  return absl::OkStatus();
}

bool OnlyTurns(const MatchedPhotos& matched, const Cameras& cameras) {
  constexpr double kLargestMiss = 0.002;  // Of the long side.
  const std::vector<MatchedPair> pairs = SamplePairs(matched, [](PhotoPair) { return true; });
  if (pairs.empty()) return false;
  // A turn fits only the true focal length, which the search for poses cannot tell.
  for (int step = 0; step < 78; ++step) {
    const double share = 0.25 * std::pow(1.03, step);  // Up to 2.5 long sides.
    std::vector<double> misses;
    for (const MatchedPair& pair : pairs) {
      const auto lens = [&](int photo) {
        const Optics& found = cameras.OpticsOf(photo);
        return Optics::Ideal(found.projection, found.width, found.height,
                             share * found.long_side());
      };
      const Optics first = lens(pair.photos.first), second = lens(pair.photos.second);
      misses.push_back(MissOfTurn(matched, pair, first, second) / second.long_side());
    }
    if (Quantile(std::move(misses), 0.75) < kLargestMiss) return true;
  }
  return false;
}

}  // namespace splatkiln::posing
