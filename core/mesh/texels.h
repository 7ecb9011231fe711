#pragma once

#include <algorithm>
#include <array>

#include "core/math/vec.h"

namespace splatkiln::meshing {

using FlatTriangle = std::array<Vec2<float>, 3>;

// Calls visit(x, y, shares, outside) for each texel whose centre lies at most `margin` outside the
// edges. `shares` are the corners' weights, and `outside` is negative within. The corners run from
// x towards y.
template <typename Visit>
void ForTexels(const FlatTriangle& corners, float margin, const Visit& visit) {
  // An edge's function is twice the area that a point spans with it.
  Vec3f per_x{}, per_y{}, lengths{};
  for (int k = 0; k < 3; ++k) {
    const Vec2<float> from = corners[(k + 1) % 3], to = corners[(k + 2) % 3];
    per_x[k] = from.y - to.y;
    per_y[k] = to.x - from.x;
    lengths[k] = std::sqrt(Square(per_x[k]) + Square(per_y[k]));
  }
  const float whole = per_x.y * per_y.z - per_x.z * per_y.y;
  if (!(whole > 0)) return;
  const Vec3f inverse = {1 / lengths.x, 1 / lengths.y, 1 / lengths.z};
  const auto [left, right] = std::minmax({corners[0].x, corners[1].x, corners[2].x});
  const auto [top, bottom] = std::minmax({corners[0].y, corners[1].y, corners[2].y});
  for (int y = int(std::ceil(top - margin - 0.5F)); float(y) + 0.5F <= bottom + margin; ++y) {
    // In this row, at the first corner's x.
    const Vec3f row = Vec3f{whole, 0, 0} + per_y * (float(y) + 0.5F - corners[0].y);
    float first = left - margin, last = right + margin;
    for (int k = 0; k < 3; ++k) {
      const float limit = corners[0].x - (row[k] + margin * lengths[k]) / per_x[k];
      if (per_x[k] > 0) first = Clamp(limit, first, right + margin + 1);
      if (per_x[k] < 0) last = Min(last, limit);
    }
    for (int x = int(std::ceil(first - 0.5F)); float(x) + 0.5F <= last; ++x) {
      const Vec3f areas = row + per_x * (float(x) + 0.5F - corners[0].x);
      visit(x, y, areas * (1 / whole), MaxComponent(-areas * inverse));
    }
  }
}

}  // namespace splatkiln::meshing
