#pragma once

#include <cmath>

// The C library has vector forms of these, but admits to them only under -ffast-math. They round
// differently, so a loop that uses them must have the same length whichever thread runs it.
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
extern "C" {
[[gnu::simd("notinbranch")]] float expf(float) noexcept;
[[gnu::simd("notinbranch")]] float logf(float) noexcept;
[[gnu::simd("notinbranch")]] float log2f(float) noexcept;
[[gnu::simd("notinbranch")]] float powf(float, float) noexcept;
}
#endif
