#pragma once

// As CPU_KERNEL, and for AVX-512 too: for plain loops that gain from sixteen lanes.
#if defined(__x86_64__) && !defined(__clang__)
#define WIDE_CPU_KERNEL \
  [[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define WIDE_CPU_KERNEL [[gnu::flatten]]
#endif
