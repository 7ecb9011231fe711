// The gate on whole trainings. It takes a minute on a CPU core, so scripts/gpu-check runs it
// and CTest does not:
//
//   backend_test --gtest_also_run_disabled_tests --gtest_filter='*KeepsItsQuality*'
#include "absl/strings/str_format.h"
#include "core/example/example_scene.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "tests/backend/conformance.h"

namespace splatkiln {
namespace {

// The CPU backend's mean. Set it anew, from what the test prints, when `fast` is changed on
// purpose.
constexpr double kReferencePsnr = 34.67;
// Halfway to the loss of 0.3 dB that must not pass.
constexpr double kAllowedLoss = 0.15;
constexpr int kSeeds = 16;

double HeldOutPsnr(Backend& backend, const Scene& scene, int seed) {
  const Recipe recipe = ValueOf(MakeRecipe(
      Preset::kFast, scene, {{"iterations", 1000}, {"max_gaussians", 3000}, {"seed", seed}}));
  const auto trainer = ValueOf(Trainer::Start(backend, scene, recipe, SeedModel(scene, recipe)));
  while (!trainer->done()) ValueOf(trainer->Advance());
  double total = 0;
  for (const View& view : scene.test)
    total += ValueOf(trainer->renderer().Compare(view, scene.background)).psnr;
  return total / double(scene.test.size());
}

TEST_P(Conformance, DISABLED_KeepsItsQuality) {
  const Scene scene = MakeExampleScene({.width = 160, .height = 120, .photos = 64});
  double mean = 0, mean_square = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const double psnr = HeldOutPsnr(*backend_, scene, seed);
    mean += psnr / kSeeds;
    mean_square += Square(psnr) / kSeeds;
  }
  const double standard_error = std::sqrt((mean_square - Square(mean)) / (kSeeds - 1));
  absl::PrintF("  %.3f dB, with a standard error of %.3f\n", mean, standard_error);
  EXPECT_GT(mean, kReferencePsnr - kAllowedLoss);
  EXPECT_LT(standard_error, kAllowedLoss / 3) << "Too noisy to tell.";
}

}  // namespace
}  // namespace splatkiln
