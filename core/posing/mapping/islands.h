// Groups of photos that links have joined.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/backend/feature_device.h"

namespace splatkiln::posing {

class Islands {
 public:
  explicit Islands(int photos) : island_(photos) { std::iota(island_.begin(), island_.end(), 0); }

  // The lower first.
  std::pair<int, int> Of(PhotoPair photos) const {
    return std::minmax(island_[photos.first], island_[photos.second]);
  }

  int SizeOf(int island) const { return int(std::ranges::count(island_, island)); }

  // False if they were of one island already.
  bool Join(PhotoPair photos) {
    const auto [one, other] = Of(photos);
    if (one != other) std::ranges::replace(island_, other, one);
    return one != other;
  }

 private:
  std::vector<int> island_;
};

}  // namespace splatkiln::posing
