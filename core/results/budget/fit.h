// Fits a model into a number of bytes: the Gaussians that add least go, and training makes up for
// them, and for the format's rounding.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "core/results/budget/tuner.h"

namespace splatkiln {

struct FitKnobs {
  double tolerance = 0.003, grade_ratio = 4, per_entry = 40, entry_step = 4, degree = 3, rounds = 4,
         round_share = 0.05, main_share = 0.5, pace = 1, sh_share = 0.15, sh_pace = 0.5,
         color_share = 0.05, color_pace = 0.3, by = 0, repalette = 0, sh_power = 1;
  std::function<void(const char*, const Model&)> note = [](const char*, const Model&) {};
};
inline thread_local FitKnobs g_knobs;

struct FittedFile {
  std::string bytes;
  size_t gaussians;
};

// Both are OUT_OF_RANGE if nothing fits. `cameras` are in the model's frame.
absl::StatusOr<FittedFile> FitSog(Tuner& tuner, Model model,
                                  const std::vector<NamedCamera>& cameras, size_t bytes);
// For a format whose precision is fixed.
absl::StatusOr<FittedFile> FitByCount(
    Tuner& tuner, Model model, size_t bytes,
    absl::FunctionRef<absl::StatusOr<std::string>(const Model&)> encode);

}  // namespace splatkiln
