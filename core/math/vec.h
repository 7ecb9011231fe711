// Small vectors and matrices for host and device code.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define GS_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GS_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define GS_UNROLL _Pragma("unroll")
#else
#define GS_UNROLL
#endif

namespace splatkiln {

template <typename T>
GS_HOST_DEVICE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
GS_HOST_DEVICE constexpr T Max(T a, T b) {
  return a < b ? b : a;
}
#ifdef __CUDA_ARCH__
// One instruction each, where the comparisons above take two.
__device__ __forceinline__ float Min(float a, float b) { return fminf(a, b); }
__device__ __forceinline__ float Max(float a, float b) { return fmaxf(a, b); }
#endif
template <typename T>
GS_HOST_DEVICE T Clamp(T value, T low, T high) {
  return Min(Max(value, low), high);
}
template <typename T>
GS_HOST_DEVICE constexpr T Square(T value) {
  return value * value;
}
template <typename T>
GS_HOST_DEVICE constexpr T CeilDiv(T a, T b) {
  return (a + b - 1) / b;
}

template <typename T>
struct Vec2 {
  T x, y;
};

template <typename T>
struct Vec3 {
  T x, y, z;

  GS_HOST_DEVICE T& operator[](int i) { return i == 0 ? x : i == 1 ? y : z; }
  GS_HOST_DEVICE T operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
  GS_HOST_DEVICE Vec3 operator+(Vec3 b) const { return {x + b.x, y + b.y, z + b.z}; }
  GS_HOST_DEVICE Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
  GS_HOST_DEVICE Vec3 operator-() const { return {-x, -y, -z}; }
  GS_HOST_DEVICE Vec3 operator*(T s) const { return {x * s, y * s, z * s}; }
  GS_HOST_DEVICE Vec3 operator*(Vec3 b) const { return {x * b.x, y * b.y, z * b.z}; }
  GS_HOST_DEVICE Vec3& operator+=(Vec3 b) { return *this = *this + b; }
  template <typename U>
  GS_HOST_DEVICE Vec3<U> As() const {
    return {U(x), U(y), U(z)};
  }
};

template <typename T>
GS_HOST_DEVICE T Dot(Vec3<T> a, Vec3<T> b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
template <typename T>
GS_HOST_DEVICE Vec3<T> Cross(Vec3<T> a, Vec3<T> b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <typename T>
GS_HOST_DEVICE T Length(Vec3<T> a) {
  return std::sqrt(Dot(a, a));
}
template <typename T>
GS_HOST_DEVICE Vec3<T> Normalized(Vec3<T> a) {
  return a * (1 / Length(a));
}
template <typename T>
GS_HOST_DEVICE T MaxComponent(Vec3<T> a) {
  return Max(a.x, Max(a.y, a.z));
}

// Row-major: x, y and z are the rows.
template <typename T>
struct Mat3 {
  Vec3<T> x, y, z;

  GS_HOST_DEVICE static Mat3 Identity() { return {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}; }
  GS_HOST_DEVICE Vec3<T>& operator[](int row) { return row == 0 ? x : row == 1 ? y : z; }
  GS_HOST_DEVICE Vec3<T> operator[](int row) const { return row == 0 ? x : row == 1 ? y : z; }
  GS_HOST_DEVICE Vec3<T> operator*(Vec3<T> v) const { return {Dot(x, v), Dot(y, v), Dot(z, v)}; }
  GS_HOST_DEVICE Vec3<T> TransposeTimes(Vec3<T> v) const { return x * v.x + y * v.y + z * v.z; }
  GS_HOST_DEVICE Mat3 operator*(const Mat3& b) const {
    return {b.TransposeTimes(x), b.TransposeTimes(y), b.TransposeTimes(z)};
  }
  GS_HOST_DEVICE Mat3 Transposed() const {
    return {{x.x, y.x, z.x}, {x.y, y.y, z.y}, {x.z, y.z, z.z}};
  }
  template <typename U>
  GS_HOST_DEVICE Mat3<U> As() const {
    return {x.template As<U>(), y.template As<U>(), z.template As<U>()};
  }
};

using Vec3f = Vec3<float>;
using Vec3d = Vec3<double>;
using Mat3f = Mat3<float>;
using Mat3d = Mat3<double>;

}  // namespace splatkiln
