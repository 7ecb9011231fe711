// One suite that holds every backend to the brute-force reference. The CUDA half is skipped where
// there is no card, unless SPLATKILN_REQUIRE_CUDA is set:
//
//   SPLATKILN_REQUIRE_CUDA=1 backend_test --gtest_filter='*/cuda'
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string_view>
#include <vector>

#include "core/backend/backend.h"
#include "tests/math/reference.h"

namespace splatkiln {

using Gaussians = std::vector<reference::Parameters>;

struct Tolerances {
  double worst_pixel, rms_pixel;
  double loss;      // Relative.
  double gradient;  // In relative L2 norm, as is the next.
  double repeat;    // Between two runs of the same steps.
};

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  // Prints the error even when it passes, to show how much room the tolerance leaves.
  static void ExpectAtMost(std::string_view what, double error, double tolerance);
  // Compares each kind of parameter in relative L2 norm.
  static void ExpectClose(std::string_view what, const Gaussians& actual, const Gaussians& expected,
                          double tolerance);

  std::unique_ptr<Session> Open(const Checkpoint& state, const SessionOptions& options = {});
  // With room for only a few pairs of splat and tile, where the backend sets any aside.
  std::unique_ptr<Session> OpenCramped(const Checkpoint& state, const SessionOptions& options = {});

  Backend* backend_ = nullptr;
  Tolerances tolerances_{};
};

// Ends the test, with the error's message, unless there is a value.
template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// |actual - expected| / |expected|, and zero where they are equal.
double RelativeError(const std::vector<double>& actual, const std::vector<double>& expected);

Gaussians SomeGaussians(const Viewpoint<double>& view, int count, double pixels, int seed = 0);
// Smooth colours with a little noise. `masked` adds alpha and weights that span their range.
Photo SomePhoto(int width, int height, bool masked);
std::vector<PhotoSample> Samples(const Photo& photo, const reference::Shot& shot);

Gaussian<float> ToFloat(const Gaussian<double>& gaussian);
Gaussian<double> ToDouble(const Gaussian<float>& gaussian);
Viewpoint<float> ToFloat(const Viewpoint<double>& view);
Model ToModel(const Gaussians& gaussians, int sh_degree = kMaxShDegree);
Gaussians FromModel(const Model& model);
Gaussians Difference(Gaussians a, const Gaussians& b);

// Gaussians before one photo, and a step that trains them on it.
struct Problem {
  // Some of the Gaussians are out of sight.
  static Problem Of(int width, int height, int count, double pixels);

  void ShiftPixels();  // Each at random, in the photo and the shot alike.

  Step MakeStep() const;
  SessionOptions Options(Optimizer optimizer) const {
    return {.views = views, .optimizer = optimizer, .smoothing_views = smoothing_views};
  }
  // With moments of about the gradients' size, so that an update varies smoothly with them.
  Checkpoint WarmState(Optimizer optimizer) const;
  reference::Loss ExpectedLoss() const;
  reference::Gradients ExpectedGradients() const;

  reference::Shot shot;
  Gaussians gaussians;
  std::vector<View> views;  // The step uses the last.
  std::vector<Viewpoint<float>> smoothing_views;
  float ssim_weight = 0.2F;
  std::optional<Look> look;
};

inline constexpr Optimizer kOptimizers[] = {Optimizer::kDense, Optimizer::kSparse,
                                            Optimizer::kCompact};
std::string NameOf(Optimizer optimizer);

}  // namespace splatkiln
