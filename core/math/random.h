// Random numbers as a stateless hash, so that they depend on neither threads nor order.
#pragma once

#include <cstdint>

#include "core/math/vec.h"

namespace splatkiln {

// The SplitMix64 finaliser.
GS_HOST_DEVICE uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Random(seed).Fork(step).Fork(index).Uniform() is the same number on every backend.
class Random {
 public:
  GS_HOST_DEVICE explicit Random(uint64_t seed) : state_(seed) {}

  GS_HOST_DEVICE Random Fork(uint64_t key) const { return Random(Mix(Bits() + key)); }
  GS_HOST_DEVICE uint64_t Bits() const { return Mix(state_ + 0x9e3779b97f4a7c15); }
  // Strictly between 0 and 1.
  GS_HOST_DEVICE float Uniform() const { return (float(Bits() >> 41) + 0.5F) * 0x1p-23F; }
  GS_HOST_DEVICE float Normal() const {
    constexpr float kTurn = 6.2831853F;
    return std::sqrt(-2 * std::log(Fork(0).Uniform())) * std::cos(kTurn * Fork(1).Uniform());
  }
  GS_HOST_DEVICE Vec3f Uniform3() const {
    return {Fork(0).Uniform(), Fork(1).Uniform(), Fork(2).Uniform()};
  }
  GS_HOST_DEVICE Vec3f Normal3() const {
    return {Fork(0).Normal(), Fork(1).Normal(), Fork(2).Normal()};
  }

 private:
  uint64_t state_;
};

}  // namespace splatkiln
