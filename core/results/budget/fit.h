// Fits a model into a number of bytes: the Gaussians that add least go, and training makes up for
// them, and for the format's rounding.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "core/results/budget/tuner.h"

namespace splatkiln {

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
