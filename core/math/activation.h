// From stored parameters (logits, logarithms) to the values that they stand for.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

template <typename T>
GS_HOST_DEVICE T Sigmoid(T logit) {
  return 1 / (1 + std::exp(-logit));
}
template <typename T>
GS_HOST_DEVICE T Logit(T probability) {
  return std::log(probability / (1 - probability));
}
template <typename T>
GS_HOST_DEVICE Vec3<T> Exp(Vec3<T> v) {
  return {std::exp(v.x), std::exp(v.y), std::exp(v.z)};
}

}  // namespace splatkiln
