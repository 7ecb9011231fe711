// The pinhole camera, the only kind that kernels see.
//
// Camera axes are x right, y down, z forward. The image's corner is (0, 0), so the first pixel's
// centre is (0.5, 0.5) and resizing only multiplies the intrinsics.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

template <typename T>
struct Pinhole {
  int width, height;
  T fx, fy, cx, cy;
  Mat3<T> rotation;  // camera point = rotation * world point + translation
  Vec3<T> translation;

  GS_HOST_DEVICE Vec3<T> ToCamera(Vec3<T> world) const { return rotation * world + translation; }
  GS_HOST_DEVICE Vec3<T> Center() const { return -rotation.TransposeTimes(translation); }
  // Requires p.z > 0.
  GS_HOST_DEVICE Vec2<T> ToPixel(Vec3<T> p) const {
    return {fx * p.x / p.z + cx, fy * p.y / p.z + cy};
  }
  // The same view on another pixel grid.
  GS_HOST_DEVICE Pinhole Resized(int new_width, int new_height) const {
    const T sx = T(new_width) / T(width);
    const T sy = T(new_height) / T(height);
    return {new_width, new_height, fx * sx, fy * sy, cx * sx, cy * sy, rotation, translation};
  }
  template <typename U>
  GS_HOST_DEVICE Pinhole<U> As() const {
    return {width,
            height,
            U(fx),
            U(fy),
            U(cx),
            U(cy),
            rotation.template As<U>(),
            translation.template As<U>()};
  }
};

using Camera = Pinhole<double>;

}  // namespace splatkiln
