// A small change of a camera's pose, in the camera's own axes.
#pragma once

#include <numbers>

#include "core/math/camera.h"
#include "core/math/quaternion.h"

namespace splatkiln {

inline constexpr double kDegree = std::numbers::pi / 180;

template <typename T>
GS_HOST_DEVICE T Degrees(T radians) {
  return radians * T(57.29577951308232);
}

// Takes a camera point p to Rotation() * p + shift.
template <typename T>
struct PoseChange {
  Vec3<T> turn;  // The axis, times the angle in radians (to second order).
  Vec3<T> shift;

  GS_HOST_DEVICE Mat3<T> Rotation() const {
    return RotationMatrix(Quat<T>{2, turn.x, turn.y, turn.z});
  }
};

template <typename T>
GS_HOST_DEVICE Pinhole<T> ChangePose(Pinhole<T> camera, const PoseChange<T>& change) {
  const Mat3<T> rotation = change.Rotation();
  camera.rotation = rotation * camera.rotation;
  camera.translation = rotation * camera.translation + change.shift;
  return camera;
}

// The camera point at `depth` behind `pixel`.
template <typename T>
GS_HOST_DEVICE Vec3<T> Unproject(const Pinhole<T>& camera, Vec2<T> pixel, T depth) {
  return Vec3<T>{(pixel.x - camera.cx) / camera.fx, (pixel.y - camera.cy) / camera.fy, 1} * depth;
}

}  // namespace splatkiln
