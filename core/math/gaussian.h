#pragma once

#include "core/math/quaternion.h"
#include "core/math/vec.h"

namespace splatkiln {

// One Gaussian's parameters but for its higher SH bands. Gradients and Adam's moments have the
// same shape.
template <typename T>
struct Gaussian {
  Vec3<T> position;
  T opacity_logit;
  Quat<T> rotation;
  Vec3<T> log_scale;
  Vec3<T> dc;  // The constant SH band.
};

}  // namespace splatkiln
