#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace splatkiln {

enum class Stage { kProject, kBin, kSort, kBlend, kLoss, kBlendBackward, kSurface, kUpdate };
inline constexpr int kStageCount = 8;

// What tests and benchmarks may set in the CUDA backend, and where its frames spend their time.
struct CudaProfile {
  // Timing each stage costs a few microseconds apiece, since it keeps launches from overlapping.
  bool times_stages = false;
  bool leaves_frames_on_device = false;  // Render then returns a frame without its pixels.
  size_t initial_pairs = 0;  // A new session's room for them, to force overflows. 0: its own guess.

  // Totals.
  std::array<double, kStageCount> stage_seconds{};
  double seconds = 0;  // From each frame's first kernel to its last.
  uint64_t frames = 0, pixels = 0, gaussians = 0, visible = 0, pairs = 0;
};

}  // namespace splatkiln
