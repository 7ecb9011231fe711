// Rotations as quaternions, w first. They need not have unit length: each use normalises.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

template <typename T>
struct Quat {
  T w, x, y, z;

  GS_HOST_DEVICE T& operator[](int i) { return i == 0 ? w : i == 1 ? x : i == 2 ? y : z; }
  GS_HOST_DEVICE T operator[](int i) const { return i == 0 ? w : i == 1 ? x : i == 2 ? y : z; }
  GS_HOST_DEVICE Quat operator*(T s) const { return {w * s, x * s, y * s, z * s}; }
  // The rotation that applies `b` first, then this one.
  GS_HOST_DEVICE Quat operator*(Quat b) const {
    return {w * b.w - x * b.x - y * b.y - z * b.z, w * b.x + x * b.w + y * b.z - z * b.y,
            w * b.y - x * b.z + y * b.w + z * b.x, w * b.z + x * b.y - y * b.x + z * b.w};
  }
};

template <typename T>
GS_HOST_DEVICE T Dot(Quat<T> a, Quat<T> b) {
  return a.w * b.w + a.x * b.x + a.y * b.y + a.z * b.z;
}
template <typename T>
GS_HOST_DEVICE Quat<T> Normalized(Quat<T> q) {
  return q * (1 / std::sqrt(Dot(q, q)));
}

template <typename T>
GS_HOST_DEVICE Mat3<T> RotationMatrix(Quat<T> q) {
  const T s = 2 / Dot(q, q);
  return {
      {1 - s * (q.y * q.y + q.z * q.z), s * (q.x * q.y - q.w * q.z), s * (q.x * q.z + q.w * q.y)},
      {s * (q.x * q.y + q.w * q.z), 1 - s * (q.x * q.x + q.z * q.z), s * (q.y * q.z - q.w * q.x)},
      {s * (q.x * q.z - q.w * q.y), s * (q.y * q.z + q.w * q.x), 1 - s * (q.x * q.x + q.y * q.y)}};
}

// Returns dLoss/dq, given `torque`: the loss's derivative for a small turn about each of the
// rotated frame's own axes. Such a turn by w takes q to q * (1, w / 2).
template <typename T>
GS_HOST_DEVICE Quat<T> RotationBackward(Quat<T> q, Vec3<T> torque) {
  return q * Quat<T>{0, torque.x, torque.y, torque.z} * (2 / Dot(q, q));
}

// The inverse of RotationMatrix, with unit length.
template <typename T>
GS_HOST_DEVICE Quat<T> RotationQuaternion(const Mat3<T>& m) {
  // Each candidate is the answer times 4 of its own component; the largest is best conditioned.
  const T trace = m.x.x + m.y.y + m.z.z;
  const T largest = Max(trace, Max(m.x.x, Max(m.y.y, m.z.z)));
  const Vec3<T> skew = {m.z.y - m.y.z, m.x.z - m.z.x, m.y.x - m.x.y};
  const Vec3<T> sum = {m.z.y + m.y.z, m.x.z + m.z.x, m.y.x + m.x.y};
  if (largest == trace) return Normalized(Quat<T>{1 + trace, skew.x, skew.y, skew.z});
  const T own = 1 + 2 * largest - trace;
  if (largest == m.x.x) return Normalized(Quat<T>{skew.x, own, sum.z, sum.y});
  if (largest == m.y.y) return Normalized(Quat<T>{skew.y, sum.z, own, sum.x});
  return Normalized(Quat<T>{skew.z, sum.y, sum.x, own});
}

using Quatf = Quat<float>;
using Quatd = Quat<double>;

}  // namespace splatkiln
