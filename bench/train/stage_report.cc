#include "bench/train/stage_report.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"

namespace splatkiln {
namespace {

// An H200's ceilings: a measured copy, and 132 multiprocessors of four schedulers at 1.98 GHz.
constexpr double kBytesPerSecond = 4.3e12;
constexpr double kWarpInstructionsPerSecond = 132 * 4 * 1.98e9;

// The least that a stage must move and issue, as this design has it.
struct Work {
  const char* name;
  double bytes, warp_instructions;
};

}  // namespace

void PrintStages(const CudaProfile& profile, Optimizer optimizer) {
  const auto mean = [&](auto total) { return double(total) / double(profile.frames); };
  const double gaussians = mean(profile.gaussians), visible = mean(profile.visible);
  const double pairs = mean(profile.pairs), pixels = mean(profile.pixels);
  const bool compact = optimizer == Optimizer::kCompact;
  const double updated = optimizer == Optimizer::kDense ? gaussians : visible;
  const double block_pairs = 2 * pairs;  // A splat touches about two of a tile's four blocks.
  const std::array<Work, kStageCount> work = {{
      {"project", 48 * gaussians + (compact ? 136 : 232) * visible, 0},
      {"bin", 8 * pairs, 0},
      {"sort", 12 * pairs, 0},
      {"blend", 36 * pairs + 21 * pixels, 16 * block_pairs},
      {"loss", 24 * pixels, 3 * pixels * 70 / 32},
      {"blend backward", 84 * pairs + 6 * pixels, 19 * block_pairs},
      {"surface", 0, 0},  // Only some steps have it, so it has no floor.
      {"update", 352 * updated + (compact ? 288 : 1248) * visible, 0},
  }};

  absl::PrintF("  mean of %d frames: %.0f Gaussians, %.0f visible, %.0f pairs, %.0f pixels\n",
               profile.frames, gaussians, visible, pairs, pixels);
  for (size_t i = 0; i < work.size(); ++i) {
    if (profile.stage_seconds[i] == 0) continue;
    const double floor = std::max(work[i].bytes / kBytesPerSecond,
                                  work[i].warp_instructions / kWarpInstructionsPerSecond);
    absl::PrintF("  %-15s %7.1f us  floor %6.1f us\n", work[i].name,
                 1e6 * mean(profile.stage_seconds[i]), 1e6 * floor);
  }
  absl::PrintF("  %-15s %7.1f us\n", "all", 1e6 * mean(profile.seconds));
}

}  // namespace splatkiln
