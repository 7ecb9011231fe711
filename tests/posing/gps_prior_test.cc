// Surveys with GPS, from features that are made up with a known noise.
#include <gmock/gmock.h>

#include "core/math/random.h"
#include "core/posing/frame.h"
#include "core/posing/mapping/mapper.h"
#include "tests/must.h"
#include "tests/posing/town.h"

namespace splatkiln::posing {
namespace {

constexpr double kMetres = 10;  // In a unit of the town.

// Points on nearly flat ground, each of which is found in the photos that have it in view.
MatchedPhotos Observe(const std::vector<Shot>& shots) {
  constexpr int kPointsPerPhoto = 50;
  constexpr double kNoise = 0.3;
  MatchedPhotos matched = {std::vector<std::vector<Keypoint>>(shots.size())};
  std::map<PhotoPair, std::vector<Match>> pairs;
  for (size_t i = 0; i < kPointsPerPhoto * shots.size(); ++i) {
    const Vec3d above = shots[i % shots.size()].pose.center,
                offset = Random(i).Normal3().As<double>();
    const Vec3d point = {above.x + 2.5 * offset.x, 0.15 * offset.y, above.z + 2.5 * offset.z};
    std::vector<std::pair<int, uint16_t>> seen;
    for (int photo = 0; photo < std::ssize(shots); ++photo) {
      const Optics& optics = shots[photo].optics;
      const Vec3d ray = shots[photo].pose.ToCamera(point),
                  noise = Random(i).Fork(photo).Normal3().As<double>() * kNoise;
      const std::optional<Vec2d> pixel = optics.Project(ray);
      if (std::hypot(ray.x, ray.y) > ray.z || !pixel || Min(pixel->x, pixel->y) < 0 ||
          pixel->x > optics.width || pixel->y > optics.height) {
        continue;
      }
      const auto feature = uint16_t(matched.keypoints[photo].size());
      matched.keypoints[photo].push_back(
          {{float(pixel->x + noise.x), float(pixel->y + noise.y), 1}});
      for (const auto& [other, its] : seen) pairs[{other, photo}].push_back({its, feature});
      seen.emplace_back(photo, feature);
    }
  }
  for (auto& [photos, matches] : pairs) matched.pairs.push_back({photos, std::move(matches)});
  return matched;
}

struct Outcome {
  double without, with;  // The largest error of a camera's place, in metres.
};

// `gps_error` gives each fix's, in metres.
Outcome PoseWithGps(const std::vector<Shot>& shots, const std::function<Vec3d(int)>& gps_error) {
  Watch watch;
  SparseMap map = Must(MapPhotos(Observe(shots), {{PlainLens()}, std::vector(shots.size(), 0)},
                                 {LensSource::kExif}, watch))
                      .map;
  EXPECT_EQ(map.PosedCount(), shots.size());
  std::vector<ExifTags> tags(shots.size());
  for (int i = 0; i < std::ssize(shots); ++i) {
    const Vec3d place = shots[i].pose.center * kMetres + gps_error(i);
    tags[i].gps = {place.z / 110'574, place.x / 111'319, -place.y};
  }
  const double without = ErrorsOf(map.cameras.poses, shots).distance * kMetres;
  EXPECT_TRUE(SetFrame(tags, Places(tags), map));
  const double with = ErrorsOf(map.cameras.poses, shots).distance * kMetres;
  const std::vector<Pose>& poses = map.cameras.poses;
  EXPECT_NEAR(Length(poses.back().center - poses[0].center) /
                  Length(shots.back().pose.center - shots[0].pose.center),
              kMetres, 1);
  EXPECT_GT(poses[0].rotation.z.y, 0.9);
  return {without, with};
}

// Straight down from one height, where a bulge of the lens can pass for one of the land.
TEST(GpsPrior, StraightensADomingStripDespiteAStrayFix) {
  for (const double bulge : {-0.05, 0.005}) {
    std::vector<Shot> shots(60, {PlainLens(), {{{1, 0, 0}, {0, 0, -1}, {0, 1, 0}}}});
    for (int i = 0; i < 60; ++i) {
      shots[i].optics.terms[kRadial1] = bulge;
      shots[i].pose.center = Vec3d{0, -7, 1.6 * i} + Random(i).Normal3().As<double>() * 0.05;
    }
    const Outcome outcome = PoseWithGps(shots, [](int i) {
      return Random(~i).Normal3().As<double>() * 0.3 + Vec3d{i == 20 ? 80.0 : 0, 0, 0};
    });
    EXPECT_GT(outcome.without, 5);
    EXPECT_LT(outcome.with, 1);
  }
}

TEST(GpsPrior, LeavesASoundBlockAloneWhileTheFixesDrift) {
  for (const double drift : {2, 20}) {
    const Outcome outcome = PoseWithGps(Survey(32), [&](int i) {
      return Random(~i).Normal3().As<double>() * 0.1 +
             Vec3d{0.3 * std::sin(i / 6.0), std::cos(i / 5.0), 0} * drift;
    });
    EXPECT_LT(outcome.without, 0.6);
    EXPECT_NEAR(outcome.with, outcome.without, 1e-6);
  }
}

}  // namespace
}  // namespace splatkiln::posing
