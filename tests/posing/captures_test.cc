// From photo files to poses, for each kind of capture and each way in which posing is known to
// fail.
#include "tests/posing/captures.h"

#include <tbb/task_arena.h>

#include "core/math/random.h"
#include "core/posing/features/lookalikes.h"
#include "core/posing/mapping/growth.h"
#include "core/posing/mapping/join_tracks.h"
#include "core/posing/mapping/self_check.h"

namespace splatkiln::posing {
namespace {

using ::testing::HasSubstr;

TEST_F(Captures, AnOrbitComesOutUprightAndCentredWithOnePlainLens) {
  const std::vector<Shot> shots = Orbit(36, 1);  // Too many to match each with each.
  const PosedCapture posed = ExpectPosed(Town(), shots, {0.15, 0.015});
  ASSERT_EQ(posed.summary.lenses, 1);
  EXPECT_TRUE(LensOf(posed, 0).IsPinhole());
  EXPECT_NEAR(LensOf(posed, 0).fx, shots[0].optics.terms[kFocal], 0.5);
  EXPECT_LT(posed.summary.reprojection_error, 0.4);
  EXPECT_THAT(Warnings(posed.summary), ::testing::IsEmpty());
  for (const PosedPhoto& photo : posed.capture.photos()) {
    const Vec3d up = {0, -1, 0};
    EXPECT_LT(AngleBetween(photo.rotation * up, shots[photo.id].pose.rotation * up), 1 * kDegree);
    EXPECT_LT(AngleBetween(photo.ToCamera({}), {0, 0, 1}), 20 * kDegree);
  }
}

TEST_F(Captures, GivesTheSameBitsOnAnyNumberOfThreads) {
  Town().WritePhotos(Orbit(6, 0.2), folder_);
  const auto pose_on = [&](int threads) {
    return tbb::task_arena(threads).execute(
        [&] { return Must(TryPosing()).capture.reconstruction; });
  };
  const Reconstruction one = pose_on(1), many = pose_on(4);
  ASSERT_EQ(one.points.size(), many.points.size());
  for (int i = 0; i < 6; ++i)
    EXPECT_EQ(Length(one.photos.at(i).translation - many.photos.at(i).translation), 0);
}

TEST_F(Captures, FindsDistortionAndAnOffsetCentre) {
  const Optics lens = {Projection::kPerspective, 320, 240, {230, 0, 168, 114, -0.15, 0.03}};
  const Lens found = LensOf(ExpectPosed(Town(), Orbit(12, 0.5, lens)), 0);
  EXPECT_NEAR(found.fx, 230, 1);
  EXPECT_NEAR(found.cx, 168, 1);
  EXPECT_NEAR(found.cy, 114, 1);
  EXPECT_NEAR(found.radial[0], -0.15, 0.01);
}

TEST_F(Captures, RecognisesAFisheye) {
  const Optics lens = Optics::Ideal(Projection::kFisheye, 400, 400, 150);
  const Lens found = LensOf(ExpectPosed(Town(), Orbit(10, 0.4, lens)), 0);
  EXPECT_EQ(found.kind, LensKind::kFisheye);
  EXPECT_NEAR(found.fx, 150, 1);
}

TEST_F(Captures, RecognisesPanoramasWithoutTags) {
  std::vector<Shot> shots = Orbit(8, 0.3, Optics::Ideal(Projection::kPanorama, 720, 360, 0));
  for (Shot& shot : shots) shot.pose = Aimed(shot.pose.center, {0, shot.pose.center.y, 9});
  EXPECT_EQ(LensOf(ExpectPosed(Town(), shots), 0).kind, LensKind::kEquirectangular);
}

TEST_F(Captures, TakesPortraitAmongLandscapeFromAnotherCamera) {
  std::vector<Shot> shots = Orbit(12, 0.4);
  for (const int i : {2, 5, 9})
    shots[i].optics = Optics::Ideal(Projection::kPerspective, 240, 360, 380);
  const PosedCapture posed = ExpectPosed(Town(), shots, {0.6, 0.06});
  EXPECT_EQ(posed.summary.lenses, 2);
  EXPECT_NEAR(LensOf(posed, 5).fx, 380, 5);
}

TEST_F(Captures, FollowsAZoomThatNoTagRecords) {
  std::vector<Shot> shots = Orbit(14, 0.5);
  for (int i = 0; i < 14; ++i) shots[i].optics.terms[kFocal] *= 1 + 0.2 * (i % 4);
  const PosedCapture posed = ExpectPosed(Town(), shots, {0.8, 0.08});
  for (int i = 0; i < 14; ++i)
    EXPECT_NEAR(LensOf(posed, i).fx / shots[i].optics.terms[kFocal], 1, 0.02) << i;
}

TEST_F(Captures, FollowsACentreThatStabilisingMoves) {
  std::vector<Shot> shots = Orbit(14, 0.5);
  for (int i = 0; i < 14; ++i) shots[i].optics.terms[kCenterY] += 12 * Random(i).Normal();
  const PosedCapture posed = ExpectPosed(Town(), shots, {0.8, 0.06});
  for (int i = 0; i < 14; ++i)
    EXPECT_NEAR(LensOf(posed, i).cy, shots[i].optics.terms[kCenterY], 3) << i;
}

TEST_F(Captures, GrowsAMapFromOnePairAndCastsOutAWrongPhoto) {
  const std::vector<Shot> shots = Orbit(12, 0.5);
  std::vector<Features> features;
  features.reserve(shots.size());
  for (const Shot& shot : shots)
    features.push_back(Must(FindFeatures(*device_, Town().Photograph(shot))));
  Watch watch;
  const MatchedPhotos matched =
      Must(MatchPhotos(*device_, features, std::vector<std::optional<Vec3d>>(12), watch));
  const Cameras cameras = {{PlainLens()}, std::vector(12, 0), std::vector<Pose>(12)};
  const std::vector<Link> links = FindLinks(matched, cameras, watch);
  SparseMap map(cameras, {LensPrior()}, {});
  map.SetTracks(JoinTracks(matched, links));
  Plant(*ChooseSeed(links, std::vector(12, false)), map);
  const auto grow_and_check = [&] {
    Must(Grow(map, watch));
    ASSERT_EQ(map.PosedCount(), 12);
    EXPECT_LT(ErrorsOf(map.cameras.poses, shots).degrees, 0.5);
  };
  grow_and_check();

  map.cameras.poses[5].rotation = Turned(map.cameras.poses[5].rotation, {0.1, 0, 0});
  map.Triangulate(kRoughThreshold);
  EXPECT_EQ(
      KeepSoundPart(links, LinksUnderPoses(matched, links, map.cameras, map.posed, kRoughThreshold),
                    map),
      1);
  EXPECT_FALSE(map.posed[5]);
  grow_and_check();
}

TEST_F(Captures, KeepsItsScaleWalkingDownAStreet) {
  std::vector<Shot> shots(20);
  for (int i = 0; i < 20; ++i) {
    const Vec3d eye = {0, -0.9, 0.3 * i + 0.008 * i * i};
    shots[i] = {PlainLens(),
                Aimed(eye, eye + Vec3d{0, 0.5, 5} + Random(i).Normal3().As<double>() * 0.4)};
  }
  ExpectPosed({.height = 3}, shots, {0.5, 0.06});
}

TEST_F(Captures, SurveysAPlane) { ExpectPosed({.height = 0}, Survey(15), {0.5, 0.08}); }

TEST_F(Captures, LevelsASurveyFromALeaningDrone) {
  std::vector<Shot> shots = Survey(15);
  for (Shot& shot : shots)
    shot.pose.rotation = Turned({{1, 0, 0}, {0, 0, -1}, {0, 1, 0}}, {0.1, 0.08, 0});
  for (Shot& shot : shots) shot.pose.center.y = -7;
  for (int i = 0; i < 15; ++i) {
    shots[i].pose.rotation =
        Turned(shots[i].pose.rotation, Random(i).Normal3().As<double>() * 0.03);
  }
  const PosedCapture posed = ExpectPosed(Town(), shots, {1, 0.1});
  const Vec3d up = {0, -1, 0};
  EXPECT_LT(AngleBetween(posed.capture.photos()[0].rotation * up, shots[0].pose.rotation * up),
            kDegree);
}

TEST_F(Captures, FindsFaintTexture) {
  ExpectPosed({.contrast = 0.15}, Orbit(10, 0.3), {0.6, 0.06});
}

TEST_F(Captures, IgnoresAWatermark) {
  const std::vector<Shot> shots = Orbit(8, 0.3);
  const Photo mark = Town{.seed = 5}.Photograph(shots[0]);
  for (int i = 0; i < 8; ++i) {
    Photo photo = Town().Photograph(shots[i]);
    const auto third = std::ssize(photo.rgb) / 3;
    std::copy(mark.rgb.end() - third, mark.rgb.end(), photo.rgb.end() - third);
    Save(absl::StrFormat("%04d.png", i), photo);
  }
  ExpectPosed(shots, {1, 0.1});
}

// The lower part of each photo shows another scene, from another path, and would win by its size.
TEST_F(Captures, TakesNoFeaturesFromMaskedPixels) {
  const Optics lens = PlainLens(320, 400);
  const std::vector<Shot> shots = Orbit(8, 0.3, lens), decoys = Survey(8, lens);
  for (int i = 0; i < 8; ++i) {
    Photo photo = Town().Photograph(shots[i]), mask = Town{.seed = 5}.Photograph(decoys[i]);
    for (size_t byte = 0; byte < photo.rgb.size(); ++byte) {
      const bool hidden = byte >= photo.rgb.size() * 2 / 5;
      if (hidden) photo.rgb[byte] = mask.rgb[byte];
      mask.rgb[byte] = hidden ? 0 : 255;
    }
    Save(absl::StrFormat("images/%04d.png", i), photo);
    Save(absl::StrFormat("masks/%04d.png", i), mask);
  }
  const PosedCapture posed = ExpectPosed(shots, {2, 0.15});
  for (const TrackSighting& seen : posed.capture.reconstruction.tracks.sightings)
    ASSERT_LT(seen.pixel.y, 160);
}

TEST_F(Captures, RefusesAMaskOfAnotherShape) {
  Town().WritePhotos(Orbit(3, 0.1), folder_ / "images");
  Save("masks/0001.png", Town().Photograph(Orbit(1, 0, PlainLens(240, 320))[0]));
  EXPECT_THAT(TryPosing().status().ToString(),
              HasSubstr("0001.png: the mask is 240x320 but its photo is 320x240"));
}

TEST_F(Captures, NamesEachPhotoThatItLeavesOutWithTheReason) {
  const std::vector<Shot> shots = Orbit(8, 0.3);
  Save("blank.png", Town{.contrast = 0}.Photograph(shots[0]));
  Save("elsewhere.png", Town{.seed = 1}.Photograph(shots[0]));
  for (int i = 0; i < 3; ++i)
    Save(absl::StrFormat("other%d.png", i), Town{.seed = 2}.Photograph(shots[i]));
  EXPECT_THAT(Warnings(ExpectPosed(Town(), shots).summary),
              ::testing::UnorderedElementsAre(
                  "Not posed, for too little detail: blank.png.",
                  "Not posed, for no overlap with any other photo: elsewhere.png.",
                  "Not posed, for no overlap with the photos that were posed: other0.png, "
                  "other1.png, other2.png."));
}

TEST_F(Captures, RefusesATurnOnTheSpot) {
  std::vector<Shot> shots = Orbit(10, 0.3);
  for (Shot& shot : shots) shot.pose.center = {0, -3.5, 0};
  Town().WritePhotos(shots, folder_);
  EXPECT_THAT(TryPosing().status().ToString(),
              HasSubstr("10 photos cannot be posed: the camera turned on the spot"));
}

TEST_F(Captures, RefusesPhotosWithoutOverlapOrDetail) {
  const Shot shot = Orbit(1, 0)[0];
  for (uint64_t i = 0; i < 4; ++i)
    Save(absl::StrFormat("%d.png", i), Town{.seed = i}.Photograph(shot));
  EXPECT_THAT(TryPosing().status().ToString(), HasSubstr("no three of them show the same things"));
  for (int i = 0; i < 4; ++i)
    Save(absl::StrFormat("%d.png", i),
         Town{.contrast = 0}.Photograph({PlainLens(4 + 30 * i, 3), shot.pose}));
  EXPECT_THAT(TryPosing().status().ToString(), HasSubstr("too little detail"));
}

TEST_F(Captures, ReportsRisingProgressAndStopsInAnyStage) {
  Town().WritePhotos(Orbit(4, 0.1, PlainLens(160, 120)), folder_);
  std::vector<double> shares;
  Must(TryPosing(
      Watch({}, [&](std::string_view /*activity*/, double done) { shares.push_back(done); })));
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_GT(shares.back(), 0.9);
  for (int stage = 0; stage < kStages; ++stage) {
    std::atomic<bool> stop = false;
    const auto watch = [&](std::string_view activity, double /*done*/) {
      stop = stop || activity == ActivityOf(Stage(stage));
    };
    EXPECT_TRUE(absl::IsCancelled(TryPosing(Watch([&] { return stop.load(); }, watch)).status()))
        << stage;
  }
}

TEST_F(Captures, LookalikesAreNeighboursOnThePath) {
  std::vector<Features> photos;
  for (uint64_t place = 0; place < 6; ++place) {
    for (const Shot& shot : Orbit(3, 0.05))
      photos.push_back(Must(FindFeatures(*device_, Town{.seed = place}.Photograph(shot))));
  }
  int right = 0;
  const auto lookalikes = FindLookalikes(photos, 2);
  for (int photo = 0; photo < 18; ++photo) {
    for (const int other : lookalikes[photo]) right += other / 3 == photo / 3;
  }
  EXPECT_GE(right, 30);  // Of 36. Chance gives 4.
}

}  // namespace
}  // namespace splatkiln::posing
