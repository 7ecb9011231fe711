// Facets against their definition, and each surface term's gradient against finite differences.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/math/pixel_order.h"
#include "tests/math/slope.h"
#include "tests/math/surface_reference.h"

namespace splatkiln {
namespace {

using reference::Parameters;

TEST(Facet, LiesWhereRaysFindTheGaussianDensest) {
  const Viewpoint<double> view = reference::SomeViewpoint(4000, 3000);
  for (int i = 0; i < 20; ++i) {
    const Gaussian<double> gaussian = reference::SomeGaussian(view, 8, Random(i)).base;
    const Vec2<double> mean = view.camera.ToPixel(view.camera.ToCamera(gaussian.position));
    const Vec2<double> pixel = {mean.x + 7, mean.y - 5};
    const auto in_deviations = [&](Vec3d world) {
      return RotationMatrix(gaussian.rotation).TransposeTimes(world) * Exp(-gaussian.log_scale);
    };
    const Vec3d ray = in_deviations(reference::PointBehind(view, pixel, 1) - view.center);
    const double densest = Dot(ray, in_deviations(gaussian.position - view.center)) / Dot(ray, ray);
    const Facet<double> facet = FacetProjection(view, gaussian).facet();
    // The centre's depth is about 2e-3 off.
    EXPECT_NEAR(1 / facet.InverseDepthAlong(RayThrough(view.camera, pixel)), densest, 6e-5);
  }
}

TEST(Facet, OfADiscIsItsPlaneAndStopsShortOfTheHorizon) {
  const Viewpoint<double> view = {{100, 100, 1000, 1000, 50, 50, Mat3d::Identity(), {}}};
  // Turned by 45 degrees about y: the plane x + z = 2.
  const Gaussian<double> disc = {
      .position = {0, 0, 2}, .rotation = {1, 0, std::sqrt(2.0) - 1, 0}, .log_scale = {0, 0, -12}};
  const Facet<double> facet = FacetProjection(view, disc).facet();
  EXPECT_NEAR(1 / facet.InverseDepthAlong({0.25, 0.5, 1}), 1.6, 1e-6);
  EXPECT_EQ(1 / facet.InverseDepthAlong({-3, 0, 1}), 2 * kMaxDepthRatio);
}

TEST(SurfacePixel, HasTheDepthAtWhichItBecomesHalfOpaque) {
  SurfacePixel<double> pixel;
  pixel.Add(0.4, 1, {0, 0, 1});
  EXPECT_EQ(pixel.SurfaceDepth(), 0);
  pixel.Add(0.2, 0.5, {0, 0, 1});
  pixel.Add(0.9, 0.25, {0, 0, 1});
  EXPECT_EQ(pixel.SurfaceDepth(), 2);
  EXPECT_EQ(pixel.FacingNormal().z, -1);
}

TEST(PixelWindow, RestoresTheOrderOfSplatsThatComeAWindowLate) {
  // Runs of kSlots, each from far to near.
  std::vector<int> expected(size_t{3} * PixelWindow::kSlots), found;
  std::iota(expected.begin(), expected.end(), 1);
  std::vector<int> depths = expected;
  for (auto run = depths.begin(); run != depths.end(); run += PixelWindow::kSlots)
    std::reverse(run, run + PixelWindow::kSlots);
  PixelWindow window;
  std::array<int, PixelWindow::kSlots> slots{};
  const auto take = [&](int slot) {
    if (slot != PixelWindow::kNone) found.push_back(slots.at(slot));
    return true;
  };
  for (const int depth : depths) {
    slots.at(window.free_slot()) = depth;
    take(window.Push(1 / float(depth)));
  }
  window.Drain(take);
  EXPECT_EQ(found, expected);
}

// The photos are larger than the shot, and partly masked.
void ExpectTrueGradients(SurfaceRule rule, double smoothing = 0) {
  constexpr int kWidth = 21, kHeight = 15;
  const reference::Shot shot = {reference::SomeViewpoint(14, 10), {}, 0};
  std::vector<Parameters> wall = reference::SomeWall(shot.view, 12, 3.5);
  for (Parameters& gaussian : wall) gaussian.smoothing = smoothing;
  const std::vector<uint8_t> own = reference::SomeWaves(kWidth, kHeight, 0);
  const std::vector<uint8_t> other = reference::SomeWaves(kWidth, kHeight, 2.5);
  std::vector<uint8_t> weights(own.size() / 3, 200);
  std::fill_n(weights.begin(), 3 * kWidth, 0);
  rule.reach = 0.05;
  rule.neighbor_camera = reference::NeighborOf(shot.view, kWidth, kHeight);
  const reference::SurfaceTerms terms = {rule,
                                         {kWidth, kHeight, own.data(), nullptr, weights.data()},
                                         {kWidth, kHeight, other.data()}};

  const std::vector<Parameters> gradients = reference::SurfaceBackward(wall, shot, terms);
  std::vector<Parameters> moved = wall;
  double largest = 0;
  for (size_t i = 0; i < wall.size(); ++i) {
    for (int p = 0; p < reference::kBaseParameters; ++p) {
      const double expected = Slope(
          moved[i][p], [&] { return reference::MeasureSurface(moved, wall, shot, terms); }, 1e-7);
      EXPECT_NEAR(gradients[i][p], expected, 1e-7 + 1e-5 * std::abs(expected))
          << "Gaussian " << i << ", parameter " << p;
      largest = std::max(largest, std::abs(expected));
    }
  }
  EXPECT_GT(largest, 0.01) << "The term does not apply";
}

TEST(SurfaceGradients, OfFlattening) { ExpectTrueGradients({.flatten = 1}); }
TEST(SurfaceGradients, OfDistortion) { ExpectTrueGradients({.distortion = 1}); }
TEST(SurfaceGradients, OfNormals) { ExpectTrueGradients({.normal = 1}); }
TEST(SurfaceGradients, OfPatches) { ExpectTrueGradients({.patch = 1, .phase = 1}); }
TEST(SurfaceGradients, OfAllWithThe3dFilter) {
  ExpectTrueGradients({.flatten = 1, .distortion = 1, .normal = 1, .patch = 1}, 0.002);
}

}  // namespace
}  // namespace splatkiln
