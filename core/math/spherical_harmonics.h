// View-dependent colour: real spherical harmonics (SH) to degree 3, in the order and with the
// signs that 3DGS viewers use.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

inline constexpr int kMaxShDegree = 3;
GS_HOST_DEVICE constexpr int ShCount(int degree) { return (degree + 1) * (degree + 1); }
inline constexpr int kMaxShCount = ShCount(kMaxShDegree);

// Normalising factors, named by band.
inline constexpr double kSh0 = 0.28209479177387814;   // sqrt(1 / 4pi)
inline constexpr double kSh1 = 0.4886025119029199;    // sqrt(3 / 4pi)
inline constexpr double kSh2a = 1.0925484305920792;   // sqrt(15 / 4pi)
inline constexpr double kSh2b = 0.31539156525252005;  // sqrt(5 / 16pi)
inline constexpr double kSh3a = 0.5900435899266435;   // sqrt(35 / 32pi)
inline constexpr double kSh3b = 2.890611442640554;    // sqrt(105 / 4pi)
inline constexpr double kSh3c = 0.4570457994644658;   // sqrt(21 / 32pi)
inline constexpr double kSh3d = 0.3731763325901154;   // sqrt(7 / 16pi)
// A colour is max(0, kColorOffset + the sum of basis times coefficient).
inline constexpr double kColorOffset = 0.5;

template <typename T>
GS_HOST_DEVICE T ColorFromDc(T dc) {
  return T(kColorOffset) + T(kSh0) * dc;
}
template <typename T>
GS_HOST_DEVICE T DcFromColor(T color) {
  return (color - T(kColorOffset)) / T(kSh0);
}

// Takes dLoss/dcolor back through the clamp at zero. The true derivative leaves a channel that has
// once gone black without any gradient; with `escapes`, one that would brighten it passes.
template <typename T>
GS_HOST_DEVICE Vec3<T> ColorClampBackward(Vec3<T> color, Vec3<T> d_color, bool escapes) {
  GS_UNROLL
  for (int c = 0; c < 3; ++c)
    d_color[c] = color[c] > 0 || (escapes && d_color[c] < 0) ? d_color[c] : 0;
  return d_color;
}

// One number for each basis function.
template <typename T>
struct ShValues {
  T values[kMaxShCount];

  GS_HOST_DEVICE T& operator[](int i) { return values[i]; }
  GS_HOST_DEVICE T operator[](int i) const { return values[i]; }
};

// The basis along the unit vector `d`, which points from the camera to the Gaussian.
template <typename T>
GS_HOST_DEVICE ShValues<T> ShBasis(Vec3<T> d) {
  const T xx = d.x * d.x, yy = d.y * d.y, zz = d.z * d.z;
  const T planar = xx - yy;
  const T polar = 5 * zz - 1;
  return {{T(kSh0), T(-kSh1) * d.y, T(kSh1) * d.z, T(-kSh1) * d.x, T(kSh2a) * d.x * d.y,
           T(-kSh2a) * d.y * d.z, T(kSh2b) * (3 * zz - 1), T(-kSh2a) * d.x * d.z,
           T(kSh2a / 2) * planar, T(-kSh3a) * d.y * (3 * xx - yy), T(kSh3b) * d.x * d.y * d.z,
           T(-kSh3c) * d.y * polar, T(kSh3d) * d.z * (polar - 2), T(-kSh3c) * d.x * polar,
           T(kSh3b / 2) * d.z * planar, T(-kSh3a) * d.x * (xx - 3 * yy)}};
}

// Returns dLoss/dray for ShBasis(Normalized(ray)), given g = dLoss/dbasis.
template <typename T>
GS_HOST_DEVICE Vec3<T> ShBasisBackward(Vec3<T> ray, const ShValues<T>& g) {
  const T inverse_length = 1 / Length(ray);
  const Vec3<T> d = ray * inverse_length;
  const T xy = d.x * d.y, yz = d.y * d.z, xz = d.x * d.z;
  const T planar = d.x * d.x - d.y * d.y;
  const T polar = 5 * d.z * d.z - 1;
  const Vec3<T> slope = {
      T(-kSh1) * g[3] + T(kSh2a) * (d.y * g[4] - d.z * g[7] + d.x * g[8]) -
          T(3 * kSh3a) * (2 * xy * g[9] + planar * g[15]) + T(kSh3b) * (yz * g[10] + xz * g[14]) -
          T(kSh3c) * polar * g[13],
      T(-kSh1) * g[1] + T(kSh2a) * (d.x * g[4] - d.z * g[5] - d.y * g[8]) -
          T(3 * kSh3a) * (planar * g[9] - 2 * xy * g[15]) + T(kSh3b) * (xz * g[10] - yz * g[14]) -
          T(kSh3c) * polar * g[11],
      T(kSh1) * g[2] - T(kSh2a) * (d.y * g[5] + d.x * g[7]) + T(6 * kSh2b) * d.z * g[6] +
          T(kSh3b) * (xy * g[10] + planar * g[14] / 2) - T(10 * kSh3c) * (yz * g[11] + xz * g[13]) +
          T(3 * kSh3d) * polar * g[12]};
  return (slope - d * Dot(slope, d)) * inverse_length;
}

}  // namespace splatkiln
