// The widest vectors of the instruction set that this is compiled for, in the compiler's portable
// types. Only blend_tile.cc may include it.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

namespace splatkiln::cpu {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif
using Floats [[gnu::vector_size(4 * kLanes)]] = float;
// A comparison gives 0 or -1 in each lane.
using Ints [[gnu::vector_size(4 * kLanes)]] = int32_t;

inline constexpr std::make_integer_sequence<int, kLanes> kEachLane;
inline constexpr Ints kLaneIndex = []<int... kLane>(std::integer_sequence<int, kLane...>) {
  return Ints{kLane...};
}
(kEachLane);

inline Floats Broadcast(float value) { return value - Floats{}; }
inline Floats ToFloats(Ints values) { return __builtin_convertvector(values, Floats); }
inline Ints Truncate(Floats values) { return __builtin_convertvector(values, Ints); }
inline Floats Abs(Floats values) { return Floats(Ints(values) & INT32_MAX); }

// GCC 12 makes a comparison and a choice of `a < b ? a : b`.
#if defined(__AVX512F__)
inline Floats Least(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
inline Floats Most(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
inline uint32_t LaneBits(Ints comparison) { return _mm512_movepi32_mask(__m512i(comparison)); }
#elif defined(__AVX2__)
inline Floats Least(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats Most(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline uint32_t LaneBits(Ints comparison) { return _mm256_movemask_ps(Floats(comparison)); }
#else
inline Floats Least(Floats a, Floats b) { return a < b ? a : b; }
inline Floats Most(Floats a, Floats b) { return a > b ? a : b; }
inline uint32_t LaneBits(Ints comparison) {
  const Ints bits = comparison & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
}
#endif

inline Floats Sqrt(Floats values) {
  Floats roots{};
#pragma GCC unroll 1  // Left as a loop, it becomes one instruction.
  for (int i = 0; i < kLanes; ++i) roots[i] = std::sqrt(values[i]);
  return roots;
}

// Within 5e-6 of the true value, relatively. Zero where the exponent is below `least`, which is
// -126 or more.
inline Floats Exp2From(float least, Floats exponent) {
  const auto near_zero = [](Floats x) {
    return 1 + x * (0.69312420F + x * (0.24022349F + x * (0.05590643F + x * 0.00967100F)));
  };
#ifdef __AVX512F__
  const Floats whole = _mm512_maskz_roundscale_ps(0xFFFF, exponent, _MM_FROUND_NO_EXC);
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(exponent, Broadcast(least), _CMP_GE_OQ),
                                near_zero(exponent - whole), whole);
#else
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats rounded = exponent + kRounder;
  const Floats power = near_zero(exponent - (rounded - kRounder));
  return Floats((exponent >= least) & (Ints(power) + (Ints(rounded) << 23)));
#endif
}

// The sums of neighbouring lanes of `a`, and then of `b`.
inline Floats Fold(Floats a, Floats b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, 2 * kLane...) +
           __builtin_shufflevector(a, b, 2 * kLane + 1 ...);
  }
  (kEachLane);
}

// Stores the sum of each vector's lanes. Folding them together takes a third of the shuffles.
template <size_t Count, int Rounds = std::countr_zero(unsigned{kLanes})>
void StoreSumsOfLanes(const Floats (&vectors)[Count], float* sums, size_t count = Count) {
  if constexpr (Rounds == 0) {
    std::memcpy(sums, vectors, count * sizeof(float));
  } else {
    Floats folded[(Count + 1) / 2];
#pragma GCC unroll 8
    for (size_t i = 0; i < Count; i += 2)
      folded[i / 2] = Fold(vectors[i], vectors[i + 1 < Count ? i + 1 : i]);
    StoreSumsOfLanes<(Count + 1) / 2, Rounds - 1>(folded, sums, count);
  }
}

}  // namespace splatkiln::cpu
