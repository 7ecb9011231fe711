// The conformance suite sees only this processor's fastest kernels. This holds the others to those.
#include "core/cpu/raster/blending.h"
#include "tests/backend/conformance.h"

namespace splatkiln::cpu {
namespace {

constexpr size_t kSums = sizeof(SplatGradient<float>) / sizeof(float);

struct Outcome {
  std::vector<double> pixels;
  std::array<std::vector<double>, kSums> gradients;
};

Outcome BlendBothWays(const TileKernels* kernels, const Problem& problem) {
  const Step step = problem.MakeStep();
  const Parameters parameters =
      LoadParameters({.values = splatkiln::ToModel(problem.gaussians)}, {});
  Bins bins;
  bins.Project(parameters, step.viewpoint, step.sh_degree);
  bins.Fill();
  Blender blender(kernels);
  const Pinhole<float>& camera = step.viewpoint.camera;
  const BlendedImage image =
      blender.Forward(bins, camera.width, camera.height,
                      {.background = step.background, .depth_and_alpha = true}, {});
  Outcome outcome;
  for (const Plane& plane :
       {image.color[0], image.color[1], image.color[2], image.alpha, image.depth}) {
    for (int y = 0; y < camera.height; ++y)
      outcome.pixels.insert(outcome.pixels.end(), plane[y], plane[y] + camera.width);
  }
  blender.Backward(bins, step.background, /*pixels=*/image.color);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!bins.Lists(i)) continue;
    const auto sums = std::bit_cast<std::array<float, kSums>>(blender.GradientOf(bins.splat(i)));
    for (size_t k = 0; k < sums.size(); ++k) outcome.gradients[k].push_back(sums[k]);
  }
  return outcome;
}

TEST(CpuBackend, BlendsAlikeWithEveryInstructionSet) {
  const std::vector<const TileKernels*> all = SupportedTileKernels();
  if (all.size() == 1) GTEST_SKIP() << "this processor has only the plain kernels";
  for (const Problem& problem : {Problem::Of(67, 41, 200, 2.5), Problem::Of(150, 110, 12, 100),
                                 Problem::Of(19, 17, 5000, 1.5)}) {
    const Outcome expected = BlendBothWays(all.front(), problem);
    ASSERT_FALSE(expected.gradients[0].empty());
    for (const TileKernels* kernels : std::span(all).subspan(1)) {
      const Outcome actual = BlendBothWays(kernels, problem);
      EXPECT_LT(RelativeError(actual.pixels, expected.pixels), 1e-5);
      for (size_t k = 0; k < expected.gradients.size(); ++k)
        EXPECT_LT(RelativeError(actual.gradients[k], expected.gradients[k]), 1e-4) << k;
    }
  }
}

}  // namespace
}  // namespace splatkiln::cpu
