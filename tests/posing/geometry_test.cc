// Posing's formulas, against finite differences and against poses that are known.
#include <gmock/gmock.h>

#include "core/posing/geometry/absolute_pose.h"
#include "core/posing/geometry/minimal_solvers.h"
#include "core/posing/geometry/polynomial.h"
#include "core/posing/geometry/readout.h"
#include "core/posing/geometry/relative_pose.h"
#include "core/posing/geometry/triangulation.h"
#include "core/posing/lens_guess.h"
#include "tests/must.h"
#include "tests/posing/town.h"

namespace splatkiln::posing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

constexpr double kStep = 1e-6;

Vec3d Scatter(uint64_t seed) { return Random(seed).Normal3().As<double>(); }
Pose SomePose(uint64_t seed) {
  return Aimed(Vec3d{0, 0, -6} + Scatter(seed), Scatter(~seed) * 0.3);
}
double Apart(const Mat3d& a, const Mat3d& b) { return Length(RotationVector(a * b.Transposed())); }

Spot SpotOf(const Optics& optics, const Pose& pose, Vec3d point) {
  const Vec2d pixel = optics.Project(pose.ToCamera(point)).value();
  return {float(pixel.x), float(pixel.y), 1};
}

class EachLens : public ::testing::TestWithParam<Projection> {
 protected:
  const Optics lens_ = GetParam() == Projection::kPanorama
                           ? Optics::Ideal(GetParam(), 800, 400, 0)
                           : Optics{GetParam(), 640, 480, {500, 0.01, 310, 250, -0.08, 0.02}};
};
INSTANTIATE_TEST_SUITE_P(Posing, EachLens,
                         ::testing::Values(Projection::kPerspective, Projection::kFisheye,
                                           Projection::kPanorama));

TEST_P(EachLens, ProjectsAsTheModelThatItIsWrittenAsAndUnprojectsBack) {
  const Lens written = Must(LensOf(lens_, {2 * lens_.width, 2 * lens_.height}));
  for (int i = 0; i < 20; ++i) {
    const Vec3d point = Vec3d{0, 0, 4} + Scatter(i) * 0.7;
    const Vec2d pixel = lens_.Project(point).value(), expected = written.Project(point).value();
    EXPECT_NEAR(2 * pixel.x, expected.x, 1e-8);
    EXPECT_NEAR(2 * pixel.y, expected.y, 1e-8);
    EXPECT_LT(AngleBetween(lens_.Unproject(pixel), point), 1e-8);
  }
}

TEST_P(EachLens, ARaysWobbleIsItsDerivative) {
  const Ray ray = lens_.RayThrough({100, 300}, /*noise=*/2);
  const Vec3d along_x = lens_.Unproject({101, 300}) - lens_.Unproject({99, 300});
  const Vec3d along_y = lens_.Unproject({100, 301}) - lens_.Unproject({100, 299});
  EXPECT_LT(Length(ray.along_x.As<double>() - along_x), 1e-4 * Length(along_x));
  EXPECT_LT(Length(ray.along_y.As<double>() - along_y), 1e-4 * Length(along_y));
}

TEST_P(EachLens, ReprojectionMatchesFiniteDifferences) {
  const Pose pose = SomePose(1);
  const Vec3d point = {1.5, -1, 0.5};
  const Spot spot = {200, 100, 1.5};
  for (int axis = 0; axis < 2; ++axis) {
    // The unknowns in a row: the pose's, the point's and the lens's.
    const auto error = [&](int unknown, double step) {
      std::array<double, 15> steps{};
      steps[unknown] = step;
      Optics optics = lens_;
      for (int term = 0; term < kOpticsTerms; ++term) optics.terms[term] += steps[9 + term];
      const Vec3d moved = point + Vec3d{steps[6], steps[7], steps[8]};
      return LineariseError(optics, Moved(pose, steps.data()), moved, spot).value()[axis].error;
    };
    const ErrorRow row = LineariseError(lens_, pose, point, spot).value()[axis];
    std::vector<double> slopes(row.by_pose.begin(), row.by_pose.end()), expected(15);
    slopes.insert(slopes.end(), {row.by_point.x, row.by_point.y, row.by_point.z});
    slopes.insert(slopes.end(), row.by_terms.begin(), row.by_terms.end());
    for (int i = 0; i < 15; ++i) expected[i] = (error(i, kStep) - error(i, -kStep)) / (2 * kStep);
    EXPECT_THAT(slopes, Pointwise(DoubleNear(1e-5), expected));
  }
}

// Every third match is false.
std::vector<RayPair> NoisyMatches(const Optics& optics, const Pose& first, const Pose& second) {
  std::vector<RayPair> pairs;
  for (int i = 0; i < 90; ++i) {
    const auto ray = [&](const Pose& pose, Vec3d point, Vec3d noise) {
      const Spot spot = SpotOf(optics, pose, point);
      return optics.RayThrough({spot.x + 0.2 * noise.x, spot.y + 0.2 * noise.y}, 1);
    };
    pairs.push_back({ray(first, Scatter(i), Scatter(i + 200)),
                     ray(second, Scatter(i % 3 == 0 ? i + 100 : i), Scatter(i + 300))});
  }
  return pairs;
}

TEST_P(EachLens, TheEpipolarCostMatchesFiniteDifferences) {
  const std::vector<RayPair> pairs = NoisyMatches(lens_, SomePose(1), SomePose(2));
  const RelativePose pose = Moved(Between(SomePose(1), SomePose(2)), {1e-3, 0, -1e-3, 5e-3, 0});
  const NormalEquations<5> equations = Linearise(pairs, pose, {1});
  for (int i = 0; i < 5; ++i) {
    const auto cost = [&](double length) {
      std::array<double, 5> step{};
      step[i] = length;
      return Linearise(pairs, Moved(pose, step), {1}).cost;
    };
    const double expected = (cost(-kStep) - cost(kStep)) / (4 * kStep);
    EXPECT_NEAR(equations.downhill[i], expected, 1e-4 * std::abs(expected));
  }
}

TEST_P(EachLens, FindsARelativePoseAmongFalseMatches) {
  const RelativePose truth = Between(SomePose(1), SomePose(2));
  const RelativePose found =
      FindRelativePose(NoisyMatches(lens_, SomePose(1), SomePose(2)), {1, 10, 500, Random(0)})
          .value();
  EXPECT_LT(Apart(found.rotation, truth.rotation), 1.5 * kDegree);
  EXPECT_LT(AngleBetween(found.direction, truth.direction), 2 * kDegree);
}

TEST(PosingGeometry, FindsAnAbsolutePoseAndItsFocalLengthAmongFalsePoints) {
  const Optics lens = PlainLens();
  std::vector<SeenPoint> seen(90);
  for (int i = 0; i < 90; ++i)
    seen[i] = {Scatter(i), SpotOf(lens, SomePose(1), Scatter(i % 3 == 0 ? i + 100 : i))};
  Optics guess = lens;
  guess.terms[kFocal] *= 1.1;
  const PlacedPhoto found =
      FindAbsolutePose(seen, guess, kFocalOnly, {2, 10, 500, Random(0)}).value();
  EXPECT_EQ(found.inliers, 60);
  EXPECT_NEAR(found.optics.terms[kFocal], lens.terms[kFocal], 0.5);
  EXPECT_LT(Length(found.pose.center - SomePose(1).center), 0.01);
}

TEST(PosingGeometry, APolynomialGivesItsRealRoots) {
  Polynomial polynomial = {2, {1, 0, 1}};
  const std::vector<double> roots = {-300, -2, -0.01, 0.5, 0.501, 7, 40};
  for (const double root : roots) polynomial = polynomial * Polynomial{1, {-root, 1}};
  EXPECT_THAT(polynomial.RealRoots(), Pointwise(DoubleNear(1e-7), roots));
}

TEST(PosingGeometry, MinimalSolversIncludeTheTruth) {
  for (uint64_t trial = 0; trial < 50; ++trial) {
    const Pose first = SomePose(2 * trial), second = SomePose(2 * trial + 1);
    std::array<Vec3d, 5> points{}, from_first{}, from_second{};
    for (int i = 0; i < 5; ++i) {
      points[i] = Scatter(1000 + 5 * trial + i);
      if (trial % 2 == 0) points[i].z = 0;  // A plane is no special case.
      from_first[i] = Normalized(first.ToCamera(points[i]));
      from_second[i] = Normalized(second.ToCamera(points[i]));
    }
    const RelativePose truth = Between(first, second);
    double nearest = HUGE_VAL;
    for (const Mat3d& essential : EssentialsFromFive(from_first, from_second)) {
      for (const RelativePose& pose : PosesOfEssential(essential)) {
        nearest = Min(nearest, Apart(pose.rotation, truth.rotation) +
                                   Length(pose.direction - truth.direction));
      }
    }
    EXPECT_LT(nearest, 1e-3) << trial;
    nearest = HUGE_VAL;
    for (const Pose& pose : PosesFromThree({from_first[0], from_first[1], from_first[2]},
                                           {points[0], points[1], points[2]})) {
      nearest =
          Min(nearest, Apart(pose.rotation, first.rotation) + Length(pose.center - first.center));
    }
    EXPECT_LT(nearest, 1e-3) << trial;
  }
}

TEST(PosingGeometry, TriangulationDropsAFalseLineAndRefusesParallelOnes) {
  const Optics lens = PlainLens();
  const Vec3d point = {0.3, -0.2, 0.4};
  const std::array poses = {SomePose(1), SomePose(2), SomePose(3), SomePose(4)};
  std::vector<Sightline> lines;
  lines.reserve(poses.size());
  for (const Pose& pose : poses)
    lines.emplace_back(lens, pose, SpotOf(lens, pose, lines.size() == 1 ? -point : point));
  EXPECT_LT(Length(Triangulate(absl::MakeSpan(lines), 2, kDegree).value() - point), 1e-4);
  EXPECT_TRUE(lines[0].fits && !lines[1].fits && lines[2].fits && lines[3].fits);

  const Pose beside = {poses[0].rotation, poses[0].center + Vec3d{0.01, 0, 0}};
  std::array close = {lines[0], Sightline(lens, beside, SpotOf(lens, beside, point))};
  EXPECT_FALSE(Triangulate(absl::MakeSpan(close), 2, kDegree));
}

TEST(Readout, AgreesWithTheLensAndWithFiniteDifferences) {
  const Vec3d turn = {0.04, -0.06, 0.03}, point = {1.1, -0.9, 0.3};
  const Pose pose = SomePose(3);
  for (const auto& [width, height] : {std::pair{320, 240}, {240, 320}}) {
    const Optics optics = {
        Projection::kPerspective, width, height, {250, 0.01, 150, 140, -0.1, 0.02}};
    Lens lens = Must(LensOf(optics, {width, height}));
    lens.readout_turn = {turn.x, turn.y, turn.z};
    const Vec2d pixel = lens.Project(pose.ToCamera(point)).value();
    const Spot exact = {float(pixel.x), float(pixel.y), 2}, spot = {exact.x + 1, exact.y - 1, 2};
    EXPECT_GT(SquaredError(optics, pose, point, exact), 0.2);
    EXPECT_LT(SquaredError(optics, pose, point, Straightened(optics, turn, exact)), 1e-4);

    // Of the pose, the point, the turn and the lens.
    const auto error = [&](int axis, int unknown, double change) {
      std::array<double, 18> d{};
      d[unknown] = change;
      Optics changed = optics;
      for (int term = 0; term < kOpticsTerms; ++term) changed.terms[term] += d[12 + term];
      return LineariseReadout(changed, Moved(pose, d.data()), turn + Vec3d{d[9], d[10], d[11]},
                              point + Vec3d{d[6], d[7], d[8]}, spot)
          .value()
          .rows[axis]
          .error;
    };
    const ReadoutRows found = LineariseReadout(optics, pose, turn, point, spot).value();
    for (int axis = 0; axis < 2; ++axis) {
      const ErrorRow& row = found.rows[axis];
      EXPECT_NEAR(row.error, axis == 0 ? -0.5 : 0.5, 0.005);
      std::vector<double> slopes(row.by_pose.begin(), row.by_pose.end());
      for (const Vec3d v : {row.by_point, found.by_turn[axis]})
        slopes.insert(slopes.end(), {v.x, v.y, v.z});
      slopes.insert(slopes.end(), row.by_terms.begin(), row.by_terms.end());
      // The moment comes from one step of Newton's method, and so is not quite exact.
      for (int i = 0; i < 18; ++i) {
        EXPECT_NEAR(slopes[i], (error(axis, i, kStep) - error(axis, i, -kStep)) / (2 * kStep),
                    1e-3 * (1 + std::abs(slopes[i])))
            << i;
      }
    }
  }
}

}  // namespace
}  // namespace splatkiln::posing
