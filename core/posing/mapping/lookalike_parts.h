// Which parts of the photos look like other places, and which links rest on more than those.
#pragma once

#include "core/posing/mapping/folds.h"

namespace splatkiln::posing {

struct Caution {
  int least_evidence;  // Matches outside the lookalikes.
  // Photos that were taken one after the other need none, where most photos bear that order out.
  bool trusts_order;
};

class Lookalikes {
 public:
  explicit Lookalikes(const MatchedPhotos& matched)
      : matched_(matched), marks_(matched.keypoints.size()) {}

  // Adds what the suspect pairs have in common, in every photo that shows it.
  void Mark(const SparseMap& map, const Suspects& suspects);

  // Empties the links that rest only on what is marked.
  std::vector<Link> Without(std::vector<Link> links, Caution caution) const;

 private:
  static constexpr int kCellsAcross = 12;
  using Marks = std::bitset<kCellsAcross * kCellsAcross>;

  int EvidenceOf(const Link& link) const;
  int StepsApart(PhotoPair photos) const;

  const MatchedPhotos& matched_;
  std::vector<Optics> optics_;  // For each photo, as are the marks.
  std::vector<Marks> marks_;
};

}  // namespace splatkiln::posing
