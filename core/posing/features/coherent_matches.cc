#include "core/posing/features/coherent_matches.h"

#include <algorithm>

namespace splatkiln::posing {
namespace {

using Complex = std::complex<float>;

constexpr int kNeighbours = 8;  // On each side, along the curve.
constexpr int kLeastSupport = 2;

struct Motion {
  Complex from, to;
  Complex warp;  // The turn and growth.
  Match match;
};

// The place along Morton's curve, on which neighbours are mostly near each other in the photo.
uint32_t CurvePlace(const Spot& spot) {
  const auto spread = [](uint32_t bits) {
    bits = (bits | bits << 8) & 0x00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
  };
  return spread(uint16_t(spot.x)) | spread(uint16_t(spot.y)) << 1;
}

bool Agree(const Motion& a, const Motion& b) {
  constexpr float kWarpSlack = 0.6F, kPlaceSlack = 0.45F;
  const Complex warp = (a.warp + b.warp) / 2.0F;
  const Complex expected = (b.from - a.from) * warp;
  return std::norm(a.warp - b.warp) < Square(kWarpSlack) * std::norm(warp) &&
         std::norm(b.to - a.to - expected) < Square(kPlaceSlack) * std::norm(expected);
}

}  // namespace

std::vector<Match> KeepCoherent(absl::Span<const Keypoint> first, absl::Span<const Keypoint> second,
                                absl::Span<const Match> matches, float least_motion) {
  std::vector<uint64_t> order;
  order.reserve(matches.size());
  for (const Match match : matches) {
    order.push_back(uint64_t{CurvePlace(first[match.first].spot)} << 32 |
                    uint32_t{match.first} << 16 | match.second);
  }
  std::ranges::sort(order);

  std::vector<Motion> motions;
  motions.reserve(order.size());
  for (const uint64_t key : order) {
    const auto i = uint16_t(key >> 16), j = uint16_t(key);
    const Keypoint &a = first[i], &b = second[j];
    const Motion motion = {{a.spot.x, a.spot.y},
                           {b.spot.x, b.spot.y},
                           b.axis * std::conj(a.axis) / std::norm(a.axis),
                           {uint16_t(i - a.repeats), uint16_t(j - b.repeats)}};
    if (!motions.empty() && motions.back().match.first == motion.match.first) continue;
    if (std::norm(motion.to - motion.from) >= Square(least_motion)) motions.push_back(motion);
  }

  const int count = int(motions.size());
  std::vector<Match> coherent;
  for (int i = 0; i < count; ++i) {
    int support = 0;
    for (int apart = 1; apart <= kNeighbours && support < kLeastSupport; ++apart) {
      support += i >= apart && Agree(motions[i], motions[i - apart]);
      support += i + apart < count && Agree(motions[i], motions[i + apart]);
    }
    if (support >= kLeastSupport) coherent.push_back(motions[i].match);
  }
  return coherent;
}

}  // namespace splatkiln::posing
