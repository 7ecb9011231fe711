// Facets against their definition, and each surface term's gradient against finite differences.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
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

TEST(DepthBytes, InterpolatesButNotAcrossEdgesOrHoles) {
  const DepthPlane plane = DepthPlane::Of(5, {1, 1.04, 2, 2, 0});
  const auto at = [&](float x) { return BytesOf(plane).InverseDepthAt({x / 5, 0.5}); };
  EXPECT_FLOAT_EQ(at(0), 1);
  EXPECT_FLOAT_EQ(at(0.75), 1.01);
  EXPECT_EQ(at(2), 0);
  EXPECT_EQ(at(3), 2);
  EXPECT_EQ(at(4), 0);
  EXPECT_EQ(at(5), 0);
}

// A network that sorts every sequence of zeros and ones sorts anything (Knuth, volume 3, 5.3.4).
TEST(SortingNetwork, SortsEverySequenceOfZerosAndOnes) {
  constexpr int kCount = 11;  // Its halves are of every kind: even, odd and unequal.
  for (uint32_t bits = 0; bits < 1U << kCount; ++bits) {
    Keys<kCount> keys{};
    for (int i = 0; i < kCount; ++i) keys.at[i] = bits >> i & 1;
    const Keys<kCount> sorted = Sorted(keys);
    for (int i = 0; i < kCount; ++i) ASSERT_EQ(sorted.at[i], i < std::popcount(bits) ? 1 : 0);
  }
}

TEST(PixelWindow, RestoresTheOrderOfSplatsThatComeAWindowLate) {
  constexpr int kRun = PixelWindow::kSize + 1;
  std::vector<int> expected(size_t{PixelWindow::kBatch} * kRun), found;
  std::iota(expected.begin(), expected.end(), 1);
  // Each run goes from far to near, and a vacancy, as a zero, follows every fifth splat.
  std::vector<int> depths;
  for (int i = 0; i < std::ssize(expected); ++i) {
    depths.push_back(i / kRun * kRun + kRun - i % kRun);
    if (i % 5 == 0) depths.push_back(0);
  }
  depths.resize(CeilDiv<size_t>(depths.size(), PixelWindow::kBatch) * PixelWindow::kBatch);
  PixelWindow window;
  std::array<int, PixelWindow::kSlots> slots{};
  const auto take_leavers = [&] {
    for (int place = 0; place < PixelWindow::kBatch; ++place) {
      if (const int depth = slots.at(window.SlotAt(place)); depth != 0) found.push_back(depth);
    }
  };
  for (int i = 0; i < std::ssize(depths); ++i) {
    const int place = i % PixelWindow::kBatch;
    slots.at(window.SlotAt(place)) = depths[i];
    window.Put(place, 1 / float(Max(depths[i], 1)), depths[i] == 0);
    if (place < PixelWindow::kBatch - 1) continue;
    window.Exchange();
    take_leavers();
  }
  for (int i = 0; i < PixelWindow::kSize; i += PixelWindow::kBatch) {
    window.Release();
    take_leavers();
  }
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
  const DepthPlane depths = reference::SomeDepths();
  rule.reach = rule.depth_reach = 0.05;
  rule.frame_unit = 2;
  rule.neighbor_camera = reference::NeighborOf(shot.view, kWidth, kHeight);
  const reference::SurfaceTerms terms = {
      rule,
      {kWidth, kHeight, own.data(), nullptr, weights.data(), nullptr, BytesOf(depths)},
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
TEST(SurfaceGradients, OfDepths) { ExpectTrueGradients({.depth = 1}); }
TEST(SurfaceGradients, OfAllWithThe3dFilter) {
  ExpectTrueGradients({.flatten = 1, .distortion = 1, .normal = 1, .patch = 1, .depth = 1}, 0.002);
}

}  // namespace
}  // namespace splatkiln
