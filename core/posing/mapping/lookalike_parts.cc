#include "core/posing/mapping/lookalike_parts.h"

#include <algorithm>

#include "core/math/quantile.h"
#include "core/posing/mapping/islands.h"

namespace splatkiln::posing {
namespace {

double TurnOf(const Link& link) { return Length(RotationVector(link.pose.rotation)); }

}  // namespace

void Lookalikes::Mark(const SparseMap& map, const Suspects& suspects) {
  std::vector<bool> doubled(map.tracks.size());
  for (const size_t link : suspects.links) {
    const auto [first, second] = matched_.pairs[link].photos;
    for (const TrackEntry entry : map.entries[first]) {
      if (map.tracks.Has(entry.track, second)) doubled[entry.track] = true;
    }
  }
  optics_.clear();
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    const Optics& optics = optics_.emplace_back(map.cameras.OpticsOf(photo));
    std::array<int, Marks().size()> votes{};
    for (const auto [track, observation] : map.entries[photo]) {
      votes[CellOf(optics, map.tracks.observations[observation].spot, kCellsAcross)] +=
          doubled[track] ? 9 : -1;
    }
    for (size_t cell = 0; cell < votes.size(); ++cell) {
      if (votes[cell] > 0) marks_[photo].set(cell);
    }
  }
}

int Lookalikes::EvidenceOf(const Link& link) const {
  const auto is_marked = [&](int photo, int feature) {
    return marks_[photo].test(
        CellOf(optics_[photo], matched_.keypoints[photo][feature].spot, kCellsAcross));
  };
  return int(std::ranges::count_if(link.matches, [&](Match match) {
    return !is_marked(link.photos.first, match.first) &&
           !is_marked(link.photos.second, match.second);
  }));
}

int Lookalikes::StepsApart(PhotoPair photos) const {
  const std::vector<int>& turns = matched_.turns;
  return std::abs(turns.empty() ? photos.first - photos.second
                                : turns[photos.first] - turns[photos.second]);
}

std::vector<Link> Lookalikes::Without(std::vector<Link> links, Caution caution) const {
  constexpr double kLeastShareOfBest = 0.2, kLeastShareInOrder = 0.7;
  constexpr double kLeastWideTurn = 15 * kDegree;
  std::vector<std::pair<int, Link*>> by_evidence;
  by_evidence.reserve(links.size());
  for (Link& link : links) by_evidence.emplace_back(EvidenceOf(link), &link);
  std::ranges::stable_sort(by_evidence, std::greater(),
                           [](const auto& entry) { return entry.first; });
  std::vector<int> best(marks_.size());
  int with_evidence = 0;
  std::vector<double> usual_turns;
  for (const auto& [evidence, link] : by_evidence) {
    for (const int photo : {link->photos.first, link->photos.second}) {
      if (evidence < caution.least_evidence || best[photo] > 0) continue;
      best[photo] = evidence;
      ++with_evidence;
      if (StepsApart(link->photos) <= 2) usual_turns.push_back(TurnOf(*link));
    }
  }
  // Round a corner, even the next photo may have matched the wrong wall.
  const double widest_turn =
      caution.trusts_order && double(usual_turns.size()) > kLeastShareInOrder * with_evidence
          ? kLeastWideTurn + 2 * Quantile(usual_turns, 0.75)
          : -1;

  // A link with little evidence stays only if nothing better connects its photos.
  Islands islands(int(marks_.size()));
  for (const auto& [evidence, link] : by_evidence) {
    const auto [first, second] = link->photos;
    const bool is_evident = evidence >= caution.least_evidence &&
                            (islands.Join(link->photos) ||
                             evidence >= kLeastShareOfBest * Min(best[first], best[second]));
    const bool is_next = StepsApart(link->photos) == 1 && TurnOf(*link) <= widest_turn;
    if (!is_evident && !is_next) link->matches = {};
  }
  return links;
}

}  // namespace splatkiln::posing
