// The forward formulas against their textbook forms, and every derivative against finite
// differences.
#include <gtest/gtest.h>

#include <numbers>

#include "core/math/activation.h"
#include "core/math/loss.h"
#include "core/math/smoothing.h"
#include "tests/math/reference.h"
#include "tests/math/slope.h"

namespace splatkiln {
namespace {

using reference::Parameters;

// Rounding leaves central differences good to about 1e-9 of the function's value.
double Tolerance(double expected) { return 1e-8 + 1e-5 * std::abs(expected); }

std::vector<PhotoSample> NoisePhoto(int pixels, bool weighted) {
  std::vector<PhotoSample> photo(pixels);
  for (int i = 0; i < pixels; ++i) {
    const Random random = Random(7).Fork(i);
    photo[i] = {random.Uniform3(), weighted ? Clamp(3 * random.Uniform() - 1, 0.F, 1.F) : 1};
  }
  return photo;
}

std::vector<Vec3d> NoiseRender(int pixels, double brightest) {
  std::vector<Vec3d> render(pixels);
  for (int i = 0; i < pixels; ++i) render[i] = Random(i).Uniform3().As<double>() * brightest;
  return render;
}

// Checks every parameter's gradient, from the loss back through blending, colour and projection.
void ExpectTrueGradients(std::vector<Parameters> model, const reference::Shot& shot) {
  const Camera& camera = shot.view.camera;
  const std::vector<PhotoSample> photo = NoisePhoto(camera.width * camera.height, true);
  const auto loss = [&] {
    return reference::MeasureLoss(reference::Render(model, shot).color, photo, camera.width, 0.2);
  };
  const reference::Gradients gradients = reference::Backward(model, shot, loss());
  for (size_t i = 0; i < model.size(); ++i) {
    ASSERT_GT(gradients.splats[i].weight, 0) << "Gaussian " << i << " is out of sight";
    for (int p = 0; p < reference::kParameters; ++p) {
      const double expected = Slope(model[i][p], [&] { return loss().value; });
      EXPECT_NEAR(gradients.parameters[i][p], expected, Tolerance(expected))
          << "Gaussian " << i << ", parameter " << p;
    }
  }
}

reference::Shot SmallShot() { return {reference::SomeViewpoint(9, 7), {0.2, 0.5, 0.9}, 3}; }

std::vector<Parameters> FewGaussians(const reference::Shot& shot, double pixels) {
  std::vector<Parameters> model(4);
  for (size_t i = 0; i < model.size(); ++i) {
    model[i] = reference::SomeGaussian(shot.view, pixels, Random(i));
  }
  return model;
}

TEST(Gradients, OfOverlappingGaussians) {
  const reference::Shot shot = SmallShot();
  ExpectTrueGradients(FewGaussians(shot, 2), shot);
}

TEST(Gradients, WithAntialiasing) {
  reference::Shot shot = SmallShot();
  shot.view.antialiased = true;
  ExpectTrueGradients(FewGaussians(shot, 0.7), shot);
}

TEST(Gradients, WithThe3dFilter) {
  reference::Shot shot = SmallShot();
  shot.view.antialiased = true;
  std::vector<Parameters> model = FewGaussians(shot, 1.5);
  for (Parameters& gaussian : model) gaussian.smoothing = 0.02;
  ExpectTrueGradients(model, shot);
}

TEST(Smoothing, AddsItsVarianceAndKeepsTheGaussiansMass) {
  const Gaussian<double> sharp = {.opacity_logit = 0.7, .log_scale = {-1, -2, -6}};
  const Gaussian<double> smooth = Smoothed(sharp, 0.01);
  for (int i = 0; i < 3; ++i)
    EXPECT_NEAR(std::exp(2 * smooth.log_scale[i]), std::exp(2 * sharp.log_scale[i]) + 0.01, 1e-12);
  const auto mass = [](const Gaussian<double>& g) {
    return Sigmoid(g.opacity_logit) * std::exp(Dot(g.log_scale, {1, 1, 1}));
  };
  EXPECT_NEAR(mass(smooth) / mass(sharp), 1, 1e-12);
  EXPECT_TRUE(std::isfinite(Smoothed<float>({.opacity_logit = 200}, 1e-20F).opacity_logit));
}

TEST(Smoothing, FollowsTheFinestViewThatSeesThePoint) {
  const auto view = [](float focal, float distance) {
    return Viewpoint<float>{{100, 100, focal, focal, 50, 50, Mat3f::Identity(), {0, 0, distance}}};
  };
  const std::array views = {view(100, 4), view(400, 2), view(900, -1)};
  const auto variance = [&](float x) { return SmoothingVariance(views.data(), 3, {x, 0, 0}); };
  EXPECT_FLOAT_EQ(variance(0), 0.2F * Square(2.F / 400));
  EXPECT_FLOAT_EQ(variance(1), 0.2F * Square(4.F / 100));
  EXPECT_EQ(variance(9), 0);
}

TEST(Gradients, WithAntialiasingAtItsFloor) {
  reference::Shot shot = SmallShot();
  shot.view.antialiased = true;
  Parameters speck = reference::SomeGaussian(shot.view, 1e-3, Random(1));
  speck.base.opacity_logit = 4;
  speck.base.position = reference::PointBehind(shot.view, {4.6, 3.4}, 1);
  ExpectTrueGradients({speck}, shot);
}

TEST(Gradients, WhereTheSlopeIsClamped) {
  const reference::Shot shot = SmallShot();
  std::vector<Parameters> model = FewGaussians(shot, 8);
  const Vec2<double> outside[] = {{-6, 3}, {4, 13}, {16, -5}, {-4, 12}};
  for (size_t i = 0; i < model.size(); ++i) {
    model[i].base.position = reference::PointBehind(shot.view, outside[i], 1 + 0.1 * double(i));
  }
  ExpectTrueGradients(model, shot);
}

TEST(Gradients, WithClampedColorsAndFewerBands) {
  reference::Shot shot = SmallShot();
  shot.sh_degree = 1;
  std::vector<Parameters> model = FewGaussians(shot, 2);
  model[0].base.dc = {-5, 9, 0};
  ExpectTrueGradients(model, shot);
}

TEST(Loss, GradientMatchesFiniteDifferences) {
  constexpr int kWidth = 14, kPixels = kWidth * 12;
  const std::vector<PhotoSample> photo = NoisePhoto(kPixels, true);
  std::vector<Vec3d> render = NoiseRender(kPixels, 1.2);
  std::vector<LookSample> exposed(kPixels);
  for (int i = 0; i < kPixels; ++i) exposed[i].gain = Exp(Random(7).Fork(i).Normal3() * 0.3F);
  for (const std::vector<LookSample>& look : {std::vector<LookSample>(), exposed}) {
    const auto loss = [&] {
      return reference::MeasureLoss(render, photo, kWidth, 0.7, false, look);
    };
    const std::vector<Vec3d> d_color = loss().d_color;
    for (int i = 0; i < kPixels; ++i) {
      const double expected = Slope(render[i][i % 3], [&] { return loss().value; });
      EXPECT_NEAR(d_color[i][i % 3], expected, Tolerance(expected)) << "pixel " << i;
    }
  }
}

TEST(Loss, SsimIsThatOfWangEtAl) {
  constexpr int kSide = 13, kPixels = kSide * kSide;
  const std::vector<PhotoSample> photo = NoisePhoto(kPixels, false);
  const std::vector<Vec3d> render = NoiseRender(kPixels, 0.8);
  const std::vector<double> ssim = reference::MeasureLoss(render, photo, kSide, 1).ssim;
  double total = 0;
  for (int d = -5; d <= 5; ++d) total += std::exp(-d * d / (2 * 1.5 * 1.5));
  for (int i = 0; i < kPixels; ++i) {
    double expected = 0;
    for (int c = 0; c < 3; ++c) {
      double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
      for (int j = 0; j < kPixels; ++j) {
        const int dx = i % kSide - j % kSide, dy = i / kSide - j / kSide;
        if (std::abs(dx) > 5 || std::abs(dy) > 5) continue;
        const double weight = std::exp(-(dx * dx + dy * dy) / (2 * 1.5 * 1.5)) / Square(total);
        const double a = render[j][c], b = photo[j].color[c];
        x += weight * a;
        y += weight * b;
        xx += weight * a * a;
        yy += weight * b * b;
        xy += weight * a * b;
      }
      expected += (2 * x * y + 1e-4) * (2 * (xy - x * y) + 9e-4) /
                  ((x * x + y * y + 1e-4) * (xx - x * x + yy - y * y + 9e-4)) / 3;
    }
    EXPECT_NEAR(ssim[i], expected, 1e-12) << "pixel " << i;
  }
}

TEST(Loss, ShiftingTheSumChangesNothing) {
  constexpr double kShift = 0.9, kSum = 1.1, kDifference = 0.04;  // The last two: of one pixel.
  const WindowMeans<double> means = {1.2, 1.5, 0.03, 0.004};
  const SsimTerm<double> plain = Ssim(means);
  const SsimTerm<double> shifted =
      Ssim<double>({means.sum - kShift, means.sum_squared - 2 * kShift * means.sum + Square(kShift),
                    means.difference, means.difference_squared},
                   kShift);
  EXPECT_NEAR(shifted.value, plain.value, 1e-12);
  EXPECT_NEAR(PixelLossBackward(kSum - kShift, kDifference, shifted.slopes, 1.0),
              PixelLossBackward(kSum, kDifference, plain.slopes, 1.0), 1e-11);
}

TEST(Projection, IsTheEwaSplat) {
  const Viewpoint<double> view = reference::SomeViewpoint(64, 48);
  const Camera& camera = view.camera;
  for (int i = 0; i < 50; ++i) {
    Gaussian<double> gaussian = reference::SomeGaussian(view, 3, Random(i)).base;
    gaussian.position += Random(i).Normal3().As<double>() * 0.3;  // Some leave the image.
    const Vec3d p = camera.ToCamera(gaussian.position);
    const double x_limit = 1.3 * 32 / camera.fx, y_limit = 1.3 * 24 / camera.fy;
    const Mat3d jacobian = {Vec3d{1, 0, -Clamp(p.x / p.z, -x_limit, x_limit)} * (camera.fx / p.z),
                            Vec3d{0, 1, -Clamp(p.y / p.z, -y_limit, y_limit)} * (camera.fy / p.z),
                            {}};
    const Vec3d s = Exp(gaussian.log_scale);
    const Mat3d root = jacobian * camera.rotation * RotationMatrix(gaussian.rotation) *
                       Mat3d{{s.x, 0, 0}, {0, s.y, 0}, {0, 0, s.z}};
    const Mat3d covariance = root * root.Transposed();
    const double xx = covariance.x.x + 0.3, xy = covariance.x.y, yy = covariance.y.y + 0.3;

    const Splat<double> splat = Projection(view, gaussian).splat();
    const double dx = 1.5, dy = -2.5;
    const double power =
        -(yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy) / 2;
    EXPECT_NEAR(splat.covariance.xx, xx, Tolerance(xx));
    EXPECT_NEAR(splat.covariance.xy, xy, Tolerance(xy));
    EXPECT_NEAR(splat.covariance.yy, yy, Tolerance(yy));
    EXPECT_NEAR(std::exp2(Falloff<double>::Of(splat).Log2Alpha(dx, dy)),
                std::exp(power) / (1 + std::exp(-gaussian.opacity_logit)), 1e-10);
  }
}

TEST(SphericalHarmonics, MatchTheLegendreFormWithItsPhase) {
  for (int i = 0; i < 20; ++i) {
    const Vec3d d = Normalized(Random(i).Normal3().As<double>());
    const ShValues<double> basis = ShBasis(d);
    const double polar = std::acos(d.z), azimuth = std::atan2(d.y, d.x);
    for (int l = 0; l <= kMaxShDegree; ++l) {
      for (int m = -l; m <= l; ++m) {
        const double around = m < 0 ? std::sin(-m * azimuth) : std::cos(m * azimuth);
        EXPECT_NEAR(
            basis[l * (l + 1) + m],
            std::sph_legendre(l, std::abs(m), polar) * around * (m == 0 ? 1 : std::numbers::sqrt2),
            1e-12)
            << "l " << l << ", m " << m;
      }
    }
  }
}

TEST(Quaternion, RotatesAsTheSandwichProductAndComesBackFromItsMatrix) {
  for (int i = 0; i < 40; ++i) {
    const Vec3d axis = Random(i).Normal3().As<double>();
    const Quatd q = {Random(i).Fork(9).Normal(), axis.x, axis.y, axis.z};
    const Quatd u = Normalized(q);
    const Quatd turned = u * Quatd{0, 1, 2, 3} * Quatd{u.w, -u.x, -u.y, -u.z};
    const Vec3d product = RotationMatrix(q) * Vec3d{1, 2, 3};
    EXPECT_LT(Length(product - Vec3d{turned.x, turned.y, turned.z}), 1e-12);
    EXPECT_NEAR(std::abs(Dot(RotationQuaternion(RotationMatrix(q)), u)), 1, 1e-12);
  }
}

}  // namespace
}  // namespace splatkiln
