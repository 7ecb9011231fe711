#include "core/posing/mapping/mapper.h"

#include "common/status_macros.h"
#include "core/posing/adjust/rotations.h"
#include "core/posing/mapping/growth.h"
#include "core/posing/mapping/join_tracks.h"
#include "core/posing/mapping/lens_models.h"
#include "core/posing/mapping/lookalike_parts.h"
#include "core/posing/mapping/shutter.h"

namespace splatkiln::posing {
namespace {

constexpr Thinning kForPositions = {160, 12};

using Attempt = MappedPhotos;

int Merit(const Attempt& attempt) {
  return attempt.strong_links.agreeing - 2 * attempt.strong_links.contradicted;
}

bool IsDoubtful(const Attempt& attempt) {
  return Merit(attempt) < 0.9 * attempt.strong_links.total;
}

size_t ExplainedMatches(const Attempt& attempt) {
  size_t count = 0;
  for (const Link& link : attempt.under_poses) {
    if (BothPosed(link.photos, attempt.map.posed)) count += link.matches.size();
  }
  return count;
}

// Maps by one set of links, and judges by the same.
class Mapper {
 public:
  Mapper(const MatchedPhotos& matched, std::vector<Link> links, SparseMap empty, Watch& watch)
      : matched_(matched), links_(std::move(links)), empty_(std::move(empty)), watch_(watch) {}

  absl::StatusOr<Attempt> Run() {
    const bool extends = !empty_.held.empty();
    ASSIGN_OR_RETURN(Attempt best, extends ? FromHeld() : AllAtOnce());
    RETURN_IF_ERROR(Repair(best));
    if (!extends) RETURN_IF_ERROR(TryFromSeeds(best));
    best.suspects = FindSuspects(best.map, best.under_poses);
    return best;
  }

  const std::vector<Link>& links() const { return links_; }

  std::unique_ptr<Mapper> Trusting(std::vector<Link> links) const {
    return std::make_unique<Mapper>(matched_, std::move(links), empty_, watch_);
  }

  absl::Status Refine(Attempt& attempt) {
    SparseMap& map = attempt.map;
    if (map.PosedCount() == 0) return absl::OkStatus();
    RETURN_IF_ERROR(watch_.Begin(Stage::kRefining));
    const auto retrack = [&] {
      Check(attempt);
      Retrack(attempt);
    };
    FreeLenses(map);
    if (ShowsRollingShutter(map))
      FitReadouts(matched_, retrack, straightened_.emplace(matched_), map);
    FitLensModels(map, retrack);
    RETURN_IF_ERROR(watch_.Advance(0.3));
    map.Triangulate(kFineThreshold);
    map.Adjust(kFinePlan);
    RETURN_IF_ERROR(watch_.Advance(0.9));
    map.Triangulate(kFineThreshold);
    Check(attempt);
    if (KeepSoundPart(links_, attempt.under_poses, map) > 0) {
      map.Triangulate(kFineThreshold);
      Check(attempt);
    }
    return absl::OkStatus();
  }

 private:
  const MatchedPhotos& features() const { return straightened_ ? *straightened_ : matched_; }

  absl::StatusOr<Attempt> FromHeld() {
    Attempt attempt = {empty_};
    attempt.map.posed = attempt.map.held;
    RETURN_IF_ERROR(watch_.Begin(Stage::kTracks));
    Check(attempt);
    Retrack(attempt);
    RETURN_IF_ERROR(watch_.Begin(Stage::kRepairing));
    RETURN_IF_ERROR(Grow(attempt.map, watch_));
    attempt.map.Adjust(kRoughPlan);
    attempt.map.Triangulate(kRoughThreshold);
    return attempt;
  }

  absl::StatusOr<Attempt> AllAtOnce() {
    Attempt attempt = {empty_};
    SparseMap& map = attempt.map;
    RETURN_IF_ERROR(watch_.Begin(Stage::kRotations));
    const std::vector<Link> agreeing = TurnCameras(map);
    RETURN_IF_ERROR(watch_.Begin(Stage::kTracks));
    map.SetTracks(JoinTracks(matched_, agreeing));
    RETURN_IF_ERROR(watch_.Begin(Stage::kPositions));
    map.FindCenters(kForPositions);
    RETURN_IF_ERROR(watch_.Begin(Stage::kAdjusting));
    for (const double threshold : {6 * kRoughThreshold, 2 * kRoughThreshold}) {
      map.Triangulate(threshold);
      AdjustPlan plan = kRoughPlan;
      plan.loss_scale = threshold / 6;
      map.Adjust(plan);
    }
    map.Triangulate(kRoughThreshold);
    return attempt;
  }

  // Returns the links that agree with the rotations.
  std::vector<Link> TurnCameras(SparseMap& map) const {
    constexpr double kLargestMiss = 5 * kDegree;
    const auto turn_of = [](const Link& link) {
      return RotationLink{link.photos.first, link.photos.second, link.pose.rotation,
                          double(link.matches.size())};
    };
    std::vector<RotationLink> turns;
    for (const Link& link : links_) {
      if (!link.matches.empty()) turns.push_back(turn_of(link));
    }
    const std::vector<std::optional<Mat3d>> rotations =
        AverageRotations(map.cameras.photos(), turns);
    std::vector<Link> agreeing;
    for (const Link& link : links_) {
      const auto [first, second] = link.photos;
      if (link.matches.empty() || !rotations[first] ||
          Length(Disagreement(turn_of(link), *rotations[first], *rotations[second])) >
              kLargestMiss) {
        continue;
      }
      agreeing.push_back(link);
      for (const int photo : {first, second}) {
        map.posed[photo] = true;
        map.cameras.poses[photo].rotation = *rotations[photo];
      }
    }
    return agreeing;
  }

  void Check(Attempt& attempt) const {
    const SparseMap& map = attempt.map;
    attempt.under_poses =
        LinksUnderPoses(features(), links_, map.cameras, map.posed, kRoughThreshold);
    attempt.strong_links = CountStrongLinks(links_, attempt.under_poses, map.posed);
  }

  // Follows the features anew, by the matches that the poses allow. That also finds those of pairs
  // that were too weak for a link.
  void Retrack(Attempt& attempt) const {
    attempt.map.SetTracks(JoinTracks(features(), attempt.under_poses));
    attempt.map.Triangulate(kRoughThreshold);
  }

  absl::Status Repair(Attempt& attempt) {
    SparseMap& map = attempt.map;
    RETURN_IF_ERROR(watch_.Begin(Stage::kRepairing));
    Check(attempt);
    if (KeepSoundPart(links_, attempt.under_poses, map) > 0) Check(attempt);
    Retrack(attempt);
    const int sound = map.PosedCount();
    RETURN_IF_ERROR(Grow(map, watch_));
    if (map.PosedCount() == sound) return absl::OkStatus();
    map.Adjust(kRoughPlan);
    Check(attempt);
    Retrack(attempt);
    return absl::OkStatus();
  }

  // Growing from one pair is slower and drifts, but is harder to fool.
  absl::Status TryFromSeeds(Attempt& best) {
    constexpr int kMaxSeeds = 3;
    std::vector<bool> tried(empty_.posed.size());
    std::optional<Tracks> tracks;
    for (int i = 0; i < kMaxSeeds && IsDoubtful(best); ++i) {
      const Link* seed = ChooseSeed(links_, tried);
      if (seed == nullptr) break;
      if (!tracks) tracks = JoinTracks(matched_, links_);
      Attempt attempt = {empty_};
      attempt.map.SetTracks(*tracks);
      Plant(*seed, attempt.map);
      RETURN_IF_ERROR(Grow(attempt.map, watch_));
      for (size_t photo = 0; photo < tried.size(); ++photo) {
        tried[photo] = tried[photo] || attempt.map.posed[photo];
      }
      if (2 * attempt.map.PosedCount() < best.map.PosedCount()) continue;
      RETURN_IF_ERROR(Repair(attempt));
      if (Merit(attempt) > Merit(best)) best = std::move(attempt);
    }
    return absl::OkStatus();
  }

  const MatchedPhotos& matched_;
  std::optional<MatchedPhotos> straightened_;  // Once a rolling shutter is found.
  const std::vector<Link> links_;
  const SparseMap empty_;
  Watch& watch_;
};

// The best map so far, and the mapper that made it.
struct Leader {
  std::unique_ptr<Mapper> mapper;
  Attempt attempt;
};

absl::StatusOr<Leader> Run(std::unique_ptr<Mapper> mapper) {
  ASSIGN_OR_RETURN(Attempt attempt, mapper->Run());
  return Leader{std::move(mapper), std::move(attempt)};
}

// Whether most of these links of `folded` have poses in `rival`, and lie apart.
bool Separates(const Attempt& rival, const Attempt& folded, const std::vector<size_t>& links) {
  const auto lies_apart = [&](size_t i) {
    const Link& before = folded.under_poses[i];
    return BothPosed(before.photos, rival.map.posed) &&
           2 * rival.under_poses[i].matches.size() < before.matches.size();
  };
  return 2 * std::ranges::count_if(links, lies_apart) > std::ssize(links);
}

// Weak joins are believed, unless the other links put the photos of some elsewhere. Then the
// subject is symmetric, and none is.
absl::Status TryWithoutWeakJoins(Leader& leader) {
  constexpr int kMaxRounds = 4;
  std::optional<Leader> rival;
  bool is_symmetric = false;
  for (int round = 0; round < kMaxRounds; ++round) {
    const Leader& last = rival ? *rival : leader;
    const std::vector<size_t>& joins = last.attempt.suspects.weak_joins;
    if (joins.empty()) break;
    std::vector<Link> links = last.mapper->links();
    for (const size_t i : joins) links[i].matches = {};
    ASSIGN_OR_RETURN(Leader next, Run(last.mapper->Trusting(std::move(links))));
    is_symmetric = is_symmetric || Separates(next.attempt, last.attempt, joins);
    rival = std::move(next);
  }
  if (is_symmetric && 2 * rival->attempt.map.PosedCount() >= leader.attempt.map.PosedCount()) {
    leader = *std::move(rival);
    leader.attempt.had_lookalikes = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<Leader> MapFrom(const MatchedPhotos& matched, SparseMap empty, Watch& watch) {
  RETURN_IF_ERROR(watch.Begin(Stage::kTwoViews));
  std::vector<Link> links = FindLinks(matched, empty.cameras, watch);
  ASSIGN_OR_RETURN(Leader leader, Run(std::make_unique<Mapper>(matched, std::move(links),
                                                               std::move(empty), watch)));
  RETURN_IF_ERROR(TryWithoutWeakJoins(leader));
  return leader;
}

// Pairs of an orbit round one spot fit almost any focal length, and only the map tells which. Links
// that were found under a wrong one are bent, so the map is then made again.
absl::StatusOr<Leader> MapUntilFocalsHold(const MatchedPhotos& matched, SparseMap empty,
                                          absl::Span<const LensSource> sources, Watch& watch) {
  constexpr int kMaxRemakes = 6;
  constexpr double kFirstChange = 1.15, kLaterChange = 1.05;
  constexpr double kPincushion = 0.15, kStride = 1.25;
  ASSIGN_OR_RETURN(Leader leader, MapFrom(matched, empty, watch));
  for (int round = 0; round < kMaxRemakes; ++round) {
    const SparseMap& map = leader.attempt.map;
    std::vector<int> users(map.cameras.lenses.size());
    for (int photo = 0; photo < map.cameras.photos(); ++photo)
      users[map.cameras.lens_of[photo]] += map.posed[photo];
    bool changed = false;
    for (size_t lens = 0; lens < sources.size(); ++lens) {
      OpticsTerms& terms = empty.cameras.lenses[lens].terms;
      const OpticsTerms& found = map.cameras.lenses[lens].terms;
      // From far too short a focal length, the adjustment ends in a pincushion instead.
      const bool is_stuck = found[kRadial1] > Max(0.0, terms[kRadial1]) + kPincushion;
      const double ratio = Max(found[kFocal] / terms[kFocal], is_stuck ? kStride : 0);
      if (!MayBeFarOff(sources[lens]) || 4 * users[lens] < map.PosedCount() ||
          !(ratio > 0 && Max(ratio, 1 / ratio) > (round == 0 ? kFirstChange : kLaterChange))) {
        continue;
      }
      terms[kFocal] *= ratio;
      terms[kRadial1] = Min(0.0, terms[kRadial1] * Square(ratio));
      empty.priors[lens] = PriorsOf({empty.cameras.lenses[lens]}, {sources[lens]})[0];
      changed = true;
    }
    if (!changed) break;
    ASSIGN_OR_RETURN(Leader rival, MapFrom(matched, empty, watch));
    if (3 * rival.attempt.map.PosedCount() < 2 * map.PosedCount()) break;
    leader = std::move(rival);
  }
  return leader;
}

// Photos without tags may have been zoomed, and then mislead the search for their one lens.
absl::Status TryOwnLenses(const MatchedPhotos& matched, const Cameras& guess,
                          absl::Span<const LensSource> sources, Watch& watch, Leader& leader) {
  SparseMap empty(guess, PriorsOf(guess.lenses, sources), watch.stopped());
  for (int photo = 0; photo < guess.photos(); ++photo) {
    if (MayBeFarOff(sources[guess.lens_of[photo]])) empty.GiveOwnLens(photo, guess.OpticsOf(photo));
  }
  if (empty.cameras.lenses.size() == guess.lenses.size()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Leader rival, MapFrom(matched, std::move(empty), watch));
  if (10 * ExplainedMatches(rival.attempt) > 11 * ExplainedMatches(leader.attempt))
    leader = std::move(rival);
  return absl::OkStatus();
}

// Each round trusts fewer links, until a map has no suspects. That one may have far fewer photos.
absl::Status TryUnfolding(const MatchedPhotos& matched, Leader& leader) {
  constexpr int kMostFolds = 6;
  const Attempt& folded = leader.attempt;
  if (folded.suspects.links.empty()) return absl::OkStatus();
  Lookalikes lookalikes(matched);
  lookalikes.Mark(folded.map, folded.suspects);
  for (const Caution caution : {Caution{20, true}, Caution{40, false}}) {
    ASSIGN_OR_RETURN(
        Leader rival,
        Run(leader.mapper->Trusting(lookalikes.Without(leader.mapper->links(), caution))));
    const Attempt& attempt = rival.attempt;
    const int posed = attempt.map.PosedCount();
    const bool separates = Separates(attempt, folded, folded.suspects.links);
    if (attempt.suspects.links.empty()) {
      const bool is_sound_part = folded.suspects.are_many && posed >= kLeastPosed &&
                                 kMostFolds * posed >= folded.map.PosedCount();
      if (!separates && !is_sound_part) break;
      leader = std::move(rival);
      leader.attempt.had_lookalikes = true;
      break;
    }
    // If the other links give the same map, it is the scene that has changed.
    if (!separates && 10 * posed > 9 * folded.map.PosedCount()) break;
    lookalikes.Mark(attempt.map, attempt.suspects);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MappedPhotos> MapPhotos(const MatchedPhotos& matched, Cameras guess,
                                       absl::Span<const LensSource> sources, Watch& watch,
                                       std::vector<bool> held) {
  guess.poses.resize(guess.lens_of.size());
  RETURN_IF_ERROR(watch.Begin(Stage::kLenses));
  Cameras searched = guess;
  RETURN_IF_ERROR(SearchLenses(matched, sources, watch, searched));
  SparseMap empty(searched, PriorsOf(searched.lenses, sources), watch.stopped());
  empty.held = std::move(held);
  for (int photo = 0; photo < guess.photos(); ++photo) {
    if (empty.IsHeld(photo)) empty.priors[guess.lens_of[photo]].slack = {};
  }
  ASSIGN_OR_RETURN(Leader leader, MapUntilFocalsHold(matched, std::move(empty), sources, watch));
  const StrongLinks& strong = leader.attempt.strong_links;
  if (leader.attempt.map.held.empty() &&
      (strong.AreOftenContradicted() || 2 * strong.agreeing < strong.total)) {
    RETURN_IF_ERROR(TryOwnLenses(matched, guess, sources, watch, leader));
  }
  RETURN_IF_ERROR(TryUnfolding(matched, leader));
  RETURN_IF_ERROR(leader.mapper->Refine(leader.attempt));
  return std::move(leader.attempt);
}

}  // namespace splatkiln::posing
