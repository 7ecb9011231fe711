// Batcher's odd-even merges. They compare in a fixed pattern, so a few keys can be sorted in
// registers and without a branch. Every order here is descending.
#pragma once

#include <cstdint>

#include "core/math/vec.h"

namespace splatkiln {

template <int kCount>
struct Keys {
  uint32_t at[kCount > 0 ? kCount : 1];

  template <int kTaken>
  GS_HOST_DEVICE Keys<kTaken> Take(int first, int stride = 1) const {
    Keys<kTaken> taken{};
    GS_UNROLL
    for (int i = 0; i < kTaken; ++i) taken.at[i] = at[first + i * stride];
    return taken;
  }
  GS_HOST_DEVICE Keys<(kCount + 1) / 2> Evens() const { return Take<(kCount + 1) / 2>(0, 2); }
  GS_HOST_DEVICE Keys<kCount / 2> Odds() const { return Take<kCount / 2>(1, 2); }
};

template <int kA, int kB>
GS_HOST_DEVICE Keys<kA + kB> Merge(const Keys<kA>& a, const Keys<kB>& b) {
  if constexpr (kA == 0) {
    return b;
  } else if constexpr (kB == 0) {
    return a;
  } else if constexpr (kA + kB == 2) {
    return {{Max(a.at[0], b.at[0]), Min(a.at[0], b.at[0])}};
  } else {
    const auto evens = Merge(a.Evens(), b.Evens());
    const auto odds = Merge(a.Odds(), b.Odds());
    // There are as many evens as odds, or one or two more. The last key may thus have no rival.
    constexpr int kOdds = kA / 2 + kB / 2, kEvens = kA + kB - kOdds, kPairs = (kA + kB - 1) / 2;
    Keys<kA + kB> merged = {{evens.at[0]}};
    merged.at[kA + kB - 1] = kEvens > kOdds ? evens.at[kEvens - 1] : odds.at[Max(kOdds - 1, 0)];
    GS_UNROLL
    for (int i = 0; i < kPairs; ++i) {
      merged.at[2 * i + 1] = Max(odds.at[i], evens.at[i + 1]);
      merged.at[2 * i + 2] = Min(odds.at[i], evens.at[i + 1]);
    }
    return merged;
  }
}

template <int kCount>
GS_HOST_DEVICE Keys<kCount> Sorted(const Keys<kCount>& keys) {
  if constexpr (kCount < 2) {
    return keys;
  } else {
    return Merge(Sorted(keys.Evens()), Sorted(keys.Odds()));
  }
}

}  // namespace splatkiln
