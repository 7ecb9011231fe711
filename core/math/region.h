#pragma once

#include "core/math/vec.h"

namespace splatkiln {

// A box along any three axes, which may be open on any side. By default it is all of space.
template <typename T>
struct Region {
  static constexpr T kOpen = T(1e30);

  Mat3<T> axes = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  Vec3<T> min = {-kOpen, -kOpen, -kOpen}, max = {kOpen, kOpen, kOpen};

  // Of two regions that share a side, a point on it is in one.
  GS_HOST_DEVICE bool Contains(Vec3<T> point) const {
    const Vec3<T> at = axes * point;
    return at.x >= min.x && at.y >= min.y && at.z >= min.z && at.x < max.x && at.y < max.y &&
           at.z < max.z;
  }
};

}  // namespace splatkiln
