// The formulas that have no derivative: footprints, photo sampling, Adam and density control.
#include <gtest/gtest.h>

#include <limits>

#include "core/math/density.h"
#include "core/math/idle_steps.h"
#include "tests/math/reference.h"

namespace splatkiln {
namespace {

constexpr int kWidth = 40, kHeight = 30;

// From specks to needles that cross the image, some centred outside it.
Splat<double> SomeSplat(const Viewpoint<double>& view, int seed) {
  Gaussian<double> gaussian = reference::SomeGaussian(view, 1.5, Random(seed)).base;
  gaussian.log_scale += Random(seed).Normal3().As<double>();
  gaussian.position += Random(seed).Fork(99).Normal3().As<double>() * 0.2;
  return Projection(view, gaussian).splat();
}

TEST(Footprint, HoldsEveryPixelThatTheSplatReaches) {
  const Viewpoint<double> view = reference::SomeViewpoint(kWidth, kHeight);
  int reached = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const Splat<double> splat = SomeSplat(view, seed);
    const PixelBox box = Footprint(view, splat);
    const auto falloff = Falloff<double>::Of(splat);
    EXPECT_TRUE(box.left >= 0 && box.top >= 0 && box.right < kWidth && box.bottom < kHeight);
    for (int y = 0; y < kHeight; ++y) {
      for (int x = 0; x < kWidth; ++x) {
        if (Alpha(falloff, {x + 0.5, y + 0.5}) == 0) continue;
        ++reached;
        ASSERT_TRUE(x >= box.left && x <= box.right && y >= box.top && y <= box.bottom) << seed;
      }
    }
  }
  EXPECT_GT(reached, 10000);
}

TEST(Footprint, IsTightAndCullsWhatCannotBeDrawn) {
  const Viewpoint<double> view = reference::SomeViewpoint(kWidth, kHeight);
  // At this opacity, alpha falls to its floor at two standard deviations.
  const Splat<double> splat = {{20.2, 10.2}, {9, 0, 1}, 9, kMinAlpha * std::exp(2.0), 1};
  const PixelBox box = Footprint(view, splat);
  EXPECT_EQ(std::tuple(box.left, box.top, box.right, box.bottom), std::tuple(14, 8, 25, 11));

  Splat<double> near = splat, faint = splat, aside = splat, broken = splat;
  near.depth = view.near;
  faint.opacity = kMinAlpha * 0.99;
  aside.mean.x = -6;
  broken.covariance.yy = std::numeric_limits<double>::quiet_NaN();
  for (const Splat<double>& culled : {near, faint, aside, broken}) {
    EXPECT_TRUE(Footprint(view, culled).empty());
  }
}

TEST(Touches, AgreesWithAFineSearchOfTheBox) {
  const Viewpoint<double> view = reference::SomeViewpoint(kWidth, kHeight);
  constexpr Vec2<double> kLow = {14, 12}, kHigh = {24, 17};
  constexpr int kSamples = 60;
  constexpr double kSearchError = 0.15;  // What the samples may miss of the peak, in log2.
  int touching = 0;
  for (int seed = 0; seed < 400; ++seed) {
    const auto falloff = Falloff<double>::Of(SomeSplat(view, seed));
    double peak = -1e9;
    for (int i = 0; i <= kSamples; ++i) {
      for (int j = 0; j <= kSamples; ++j) {
        peak = Max(peak, falloff.Log2Alpha(
                             std::lerp(kLow.x, kHigh.x, double(i) / kSamples) - falloff.mean.x,
                             std::lerp(kLow.y, kHigh.y, double(j) / kSamples) - falloff.mean.y));
      }
    }
    const bool touches = falloff.Touches(kLow, kHigh);
    touching += int(touches);
    EXPECT_TRUE(touches ? peak > std::log2(kMinAlpha) - kSearchError : peak < std::log2(kMinAlpha))
        << "seed " << seed << ", peak " << peak;
  }
  EXPECT_GT(touching, 50);
  EXPECT_LT(touching, 350);
}

TEST(PixelBlend, StopsBeforeTheSplatThatWouldMakeItOpaque) {
  PixelBlend<double> pixel;
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(pixel.Add(0.95, {1, 0, 0}));
  EXPECT_FALSE(pixel.Add(0.95, {0, 1, 0}));
  EXPECT_LT(Length(pixel.Over({0, 0, 1}) - Vec3d{1 - 1.25e-4, 0, 1.25e-4}), 1e-12);
}

TEST(SamplePhoto, AveragesByAreaAndWeightOverTheBackground) {
  const uint8_t rgb[] = {255, 0, 0, 0, 255, 0, 255, 255, 255};
  const uint8_t alpha[] = {255, 255, 0}, weight[] = {255, 255, 51};
  const PhotoBytes photo = {3, 1, rgb, alpha, weight};
  const PhotoSample left = SamplePhoto(photo, 2, 1, 0, 0, {0, 0, 1});
  EXPECT_LT(Length(left.color - Vec3f{2, 1, 0} * (1 / 3.F)), 1e-6);
  EXPECT_FLOAT_EQ(left.weight, 1);
  const PhotoSample right = SamplePhoto(photo, 2, 1, 1, 0, {0, 0, 1});
  EXPECT_LT(Length(right.color - Vec3f{0, 0.5, 0.2} * (1 / 0.7F)), 1e-6);
  EXPECT_FLOAT_EQ(right.weight, 0.7F / 1.5F);
}

TEST(Random, HasTheMomentsOfItsDistributions) {
  constexpr int kDraws = 40000;
  double uniform = 0, normal = 0, square = 0, product = 0;
  for (int i = 0; i < kDraws; ++i) {
    const Random random = Random(3).Fork(i);
    const Vec3d n = random.Normal3().As<double>();
    uniform += random.Uniform();
    normal += n.x;
    square += n.x * n.x;
    product += n.x * n.y;
  }
  EXPECT_NEAR(uniform / kDraws, 0.5, 0.006);  // Each bound is four standard errors.
  EXPECT_NEAR(normal / kDraws, 0, 0.02);
  EXPECT_NEAR(square / kDraws, 1, 0.03);
  EXPECT_NEAR(product / kDraws, 0, 0.02);
}

TEST(Adam, MovesEachParameterAtItsOwnRate) {
  // With these betas, a first step's moments cancel to the gradient's sign.
  const AdamRule rule = {.rates = {1, 2, 3, 4, 5, 6}, .beta1 = 0.5, .beta2 = 0.75};
  Gaussian<float> value{};
  Moments moments{};
  AdamUpdate(rule, 1, {{8, 0, 0}, -8, {0, 0, 0, 8}, {0, 8, 0}, {0, 0, 8}}, moments, value);
  EXPECT_EQ(std::tuple(value.position.x, value.opacity_logit, value.rotation.z, value.log_scale.y,
                       value.dc.z, value.position.y),
            std::tuple(-1, 2, -3, -4, -5, 0));
  EXPECT_EQ(moments.first.position.x, 4);
  EXPECT_EQ(moments.second.position.x, 16);
}

TEST(Adam, HasteFollowsTheGradientAgainstItsMoment) {
  const auto move = [](float haste) {
    float first = -12, second = 16, value = 0;
    AdamUpdate({.beta1 = 0.5, .beta2 = 0.75, .haste = haste}, 1, 4, first, second, value);
    return value;
  };
  EXPECT_EQ(std::tuple(move(0), move(0.5), move(1)), std::tuple(1, 0, -1));
}

TEST(Adam, MovesFurtherAlongAnAxisThatLooksLonger) {
  const AdamRule rule = {
      .rates = {.position = 1}, .beta1 = 0.5, .beta2 = 0.75, .own_axes_focal = 200};
  // Its x axis lies along the world's y and looks 6 pixels long, and the others 1.4.
  Gaussian<float> value = {.rotation = {1, 0, 0, 1},
                           .log_scale = {std::log(0.06F), std::log(0.014F), std::log(0.014F)}};
  Moments moments{};
  AdamUpdate(rule, /*depth=*/2, {.position = {2, 8, 0}}, moments, value);
  EXPECT_LT(Length(value.position - Vec3f{-1, -2, 0}), 0.01);
  EXPECT_LT(Length(moments.first.position - Vec3f{4, -1, 0}), 1e-5);
}

TEST(Adam, IdleStepsAtOnceEqualThemOneByOne) {
  const AdamRule rule = {.beta1 = 0.9F, .beta2 = 0.999F};
  for (const int count : {0, 1, 7, 900}) {
    std::array<float, 3> stepped = {3, 16, 1}, jumped = stepped;
    for (int i = 0; i < count; ++i) AdamUpdate(rule, 0.1F, 0, stepped[0], stepped[1], stepped[2]);
    IdleSteps(rule, 0.1F, float(count)).Take(jumped[0], jumped[1], jumped[2]);
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(jumped[i], stepped[i], 1e-3) << count;
  }
}

TEST(Adam, ShrinksWhatNoGradientHoldsOpen) {
  Gaussian<float> value{};
  Moments moments{};
  AdamUpdate({.rates = {.scale = 2}, .shrink = 0.25}, 1, {}, moments, value);
  EXPECT_EQ(Length(value.log_scale - Vec3f{-0.5, -0.5, -0.5}), 0);
}

TEST(Adam, KeepsIsotropicScalesEqual) {
  const AdamRule rule = {.rates = {.scale = 1}, .beta1 = 0.5, .beta2 = 0.75, .isotropic = true};
  Gaussian<float> value{};
  Moments moments{};
  AdamUpdate(rule, 1, {.log_scale = {-1, 4, -1}}, moments, value);
  EXPECT_EQ(Length(value.log_scale - Vec3f{-1, -1, -1}), 0);
}

Gaussian<float> GaussianOfSize(float size) {
  return {.rotation = {1, 0, 0, 0}, .log_scale = {std::log(size), -9, -9}};
}

constexpr Statistics kEager = {.score = 6, .views = 2, .peak_weight = 5, .peak_radius = 5};

TEST(Density, TheDefaultRuleKeepsAllAndGrowsNone) {
  const Verdict verdict = Judge({}, 0, GaussianOfSize(100), kEager);
  EXPECT_TRUE(verdict.keep);
  EXPECT_EQ(verdict.priority, 0);
}

TEST(Density, PrunesByEachLimitAndWhatIsNotANumber) {
  const Gaussian<float> gaussian = GaussianOfSize(1);
  EXPECT_FALSE(Judge({.min_opacity = 0.6}, 0, gaussian, kEager).keep);
  EXPECT_FALSE(Judge({.min_weight = 6}, 0, gaussian, kEager).keep);
  EXPECT_FALSE(Judge({.max_scale = 0.9}, 0, gaussian, kEager).keep);
  EXPECT_FALSE(Judge({.max_radius = 4}, 0, gaussian, kEager).keep);
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  std::array<Gaussian<float>, 5> broken{};
  broken.fill(gaussian);
  broken[0].position.y = broken[1].opacity_logit = broken[2].rotation.x = kNan;
  broken[3].log_scale.z = broken[4].dc.x = kNan;
  for (const Gaussian<float>& one : broken) EXPECT_FALSE(Judge({}, 0, one, kEager).keep);
}

TEST(Density, PrunesNeedlesButNotDiscs) {
  const auto keeps = [](Vec3f log_scale) {
    return Judge({.max_anisotropy = 10}, 0, {.log_scale = log_scale}, kEager).keep;
  };
  EXPECT_TRUE(keeps({0, -9, -2}));
  EXPECT_TRUE(keeps({-9, -2, 0}));
  EXPECT_FALSE(keeps({0, -3, -3}));
  EXPECT_FALSE(keeps({-3, -9, 0}));
}

TEST(Density, FadesOpacityAndLimitsSizeByDistance) {
  const auto refined = [](float distance) {
    Gaussian<float> gaussian = {.position = {0, distance, 0}, .log_scale = {-9, 2, 0}};
    Moments moments{};
    Refine({.opacity_fade = 0.1, .size_ceiling = 0.25}, 0, Role::kKept, gaussian, moments);
    return gaussian;
  };
  EXPECT_FLOAT_EQ(Sigmoid(refined(0).opacity_logit), 0.4F);
  EXPECT_EQ(refined(0).log_scale.x, -9);
  EXPECT_FLOAT_EQ(std::exp(refined(0.5).log_scale.z), 0.25F);
  EXPECT_FLOAT_EQ(std::exp(refined(8).log_scale.y), 2);
  EXPECT_EQ(refined(8).log_scale.z, 0);
}

TEST(Density, SmallGaussiansCloneAndLargeOnesSplitAboveTheThreshold) {
  RefineRule rule = {.gradient_threshold = 2.5, .largest_clone = 0.1};
  const Gaussian<float> small = GaussianOfSize(0.05), large = GaussianOfSize(0.2);
  EXPECT_EQ(Judge(rule, 0, small, kEager).priority, 3);
  EXPECT_EQ(Judge(rule, 0, small, {.score = 6, .views = 3}).priority, 0);
  EXPECT_EQ(GrownRole(rule, small, 0), Role::kKept);
  EXPECT_EQ(GrownRole(rule, small, 1), Role::kClone);
  EXPECT_EQ(GrownRole(rule, large, 0), Role::kFirstHalf);
  EXPECT_EQ(GrownRole(rule, large, 1), Role::kSecondHalf);
  rule.clone = false;
  EXPECT_EQ(Judge(rule, 0, small, kEager).priority, 0);
  EXPECT_EQ(Judge(rule, 0, large, kEager).priority, 3);
}

TEST(Density, HalvesAreDrawnFromTheParentAndStartWithoutMoments) {
  constexpr int kDraws = 4000;
  Gaussian<float> parent = GaussianOfSize(2);
  parent.rotation = {1, 0, 0, 1};  // Turns the long axis to y.
  Vec3f variance{};
  for (int i = 0; i < kDraws; ++i) {
    Gaussian<float> half = parent;
    Moments moments = {parent, parent};
    Refine({}, i, Role::kSecondHalf, half, moments);
    variance += half.position * half.position * (1.F / kDraws);
    ASSERT_FLOAT_EQ(std::exp(half.log_scale.x), 2 / 1.6F);
    ASSERT_EQ(moments.second.rotation.w, 0);
  }
  EXPECT_NEAR(variance.y, 4, 0.36);  // Four standard errors.
  EXPECT_LT(variance.x + variance.z, 1e-6);
}

TEST(Density, AnOpacityResetClearsOnlyTheOpacitysMoments) {
  Gaussian<float> gaussian = GaussianOfSize(1);
  Moments moments = {{{1, 1, 1}, 1}, {{1, 1, 1}, 1}};
  Refine({.opacity_ceiling = 0.01}, 0, Role::kKept, gaussian, moments);
  EXPECT_NEAR(Sigmoid(gaussian.opacity_logit), 0.01, 1e-7);
  EXPECT_EQ(moments.first.opacity_logit + moments.second.opacity_logit, 0);
  EXPECT_EQ(moments.first.position.x + moments.second.position.x, 2);
}

TEST(MortonKey, RisesAlongEachAxisAndFitsItsBits) {
  for (int axis = 0; axis < 3; ++axis) {
    uint64_t previous = 0;
    for (const float coordinate : {-1e9F, -30.F, -1.F, 0.F, 0.001F, 1.F, 30.F, 1e9F}) {
      Vec3f position = {0.3, -2, 7};
      position[axis] = coordinate;
      EXPECT_GT(MortonKey(position), previous);
      previous = MortonKey(position);
    }
    EXPECT_LT(previous, uint64_t{1} << kMortonBits);
  }
}

}  // namespace
}  // namespace splatkiln
