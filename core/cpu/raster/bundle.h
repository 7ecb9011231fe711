// Gaussians are stored sixteen to a bundle, each float beside the same float of the others. A plain
// loop over a bundle's lanes, with core/math's formulas in it, then compiles to vector code.
// GCC's -fopt-info-vec tells whether it did.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/math/vec.h"

namespace splatkiln::cpu {

inline constexpr size_t kBundleLanes = 16;
using LaneSet = uint16_t;
using LaneFloats = std::array<float, kBundleLanes>;
using LaneMasks = std::array<uint32_t, kBundleLanes>;  // All bits, or none.

// Calls work(lane) for each, in vector code. No lane may touch what another writes.
void EachLane(const auto& work) {
#pragma omp simd
  for (size_t lane = 0; lane < kBundleLanes; ++lane) work(lane);
}

// Calls work(lane) for those of the set, one after another.
void VisitLanes(LaneSet lanes, const auto& work) {
  for (unsigned left = lanes; left != 0; left &= left - 1) work(size_t(std::countr_zero(left)));
}

constexpr uint32_t MaskOf(bool condition) { return -uint32_t{condition}; }

// By bits, since GCC makes a branch of a choice whether to store.
inline float Choose(uint32_t mask, float yes, float no) {
  return std::bit_cast<float>((mask & std::bit_cast<uint32_t>(yes)) |
                              (~mask & std::bit_cast<uint32_t>(no)));
}

inline LaneSet LanesOf(const LaneMasks& masks) {
  uint32_t lanes = 0;
  EachLane([&](size_t lane) { lanes |= masks[lane] & 1U << uint32_t(lane); });
  return LaneSet(lanes);
}

inline LaneMasks MasksOf(LaneSet lanes) {
  LaneMasks masks;
  EachLane([&](size_t lane) { masks[lane] = -(uint32_t{lanes} >> uint32_t(lane) & 1); });
  return masks;
}

// `T` is made of floats.
template <typename T>
struct alignas(sizeof(LaneFloats)) Bundle {
  static constexpr size_t kFloats = sizeof(T) / 4;

  T operator[](size_t lane) const {
    T value;
    EachFloat([&](size_t i) {
      const float part = rows[i][lane];
      std::memcpy(reinterpret_cast<char*>(&value) + i * sizeof(float), &part, sizeof(float));
    });
    return value;
  }
  void Set(size_t lane, const T& value) {
    EachFloat([&](size_t i) { rows[i][lane] = PartOf(value, i); });
  }
  void SetIf(uint32_t mask, size_t lane, const T& value) {
    EachFloat([&](size_t i) { rows[i][lane] = Choose(mask, PartOf(value, i), rows[i][lane]); });
  }

  std::array<LaneFloats, kFloats> rows;

 private:
  // Spelt out float by float, a `T` dissolves into registers.
  static void EachFloat(const auto& work) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) { (work(kIndex), ...); }
    (std::make_index_sequence<kFloats>());
  }
  static float PartOf(const T& value, size_t i) {
    float part;
    std::memcpy(&part, reinterpret_cast<const char*>(&value) + i * sizeof(float), sizeof(float));
    return part;
  }
};

// An array, in bundles.
template <typename T>
class Bundled {
 public:
  // To all zeros.
  void Reset(size_t size) {
    size_ = size;
    bundles_.assign(CeilDiv(size, kBundleLanes), {});
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T operator[](size_t i) const { return bundles_[i / kBundleLanes][i % kBundleLanes]; }
  void Set(size_t i, const T& value) { bundles_[i / kBundleLanes].Set(i % kBundleLanes, value); }

  size_t bundle_count() const { return bundles_.size(); }
  const Bundle<T>& bundle(size_t number) const { return bundles_[number]; }
  Bundle<T>& bundle(size_t number) { return bundles_[number]; }
  // All of them, but in the last bundle.
  LaneSet LanesInUse(size_t number) const {
    return LaneSet((1U << Min(kBundleLanes, size_ - number * kBundleLanes)) - 1);
  }

 private:
  size_t size_ = 0;
  std::vector<Bundle<T>> bundles_;
};

}  // namespace splatkiln::cpu
