// Lookalikes, turntables, rolling shutters, and photos that come later.
#include "core/capture/readers/colmap_project.h"
#include "core/math/random.h"
#include "core/posing/earlier_poses.h"
#include "core/posing/stored_poses.h"
#include "tests/posing/captures.h"

namespace splatkiln::posing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

// Near the walls of the block at x = z = 2. Only the ground tells them apart, and each photo
// matches those of the other walls best.
std::vector<Shot> AlongWalls(const std::vector<double>& degrees, double aim = -0.6) {
  std::vector<Shot> shots;
  for (const double angle : degrees) {
    const Vec3d out = {std::sin(angle * kDegree), 0, std::cos(angle * kDegree)};
    const Vec3d eye = Vec3d{2, -1.3, 2} + out * (2.75 / Max(std::abs(out.x), std::abs(out.z)));
    shots.push_back(
        {Optics::Ideal(Projection::kPerspective, 320, 240, 190),
         Aimed(eye, Vec3d{2, aim, 2} + Random(~int(shots.size())).Normal3().As<double>() * 0.1)});
  }
  return shots;
}

std::vector<Shot> RoundTheBlock() {
  std::vector<double> degrees(32);
  for (int i = 0; i < 32; ++i) degrees[i] = 360 * (i + 0.3 * Random(i).Normal()) / 32;
  return AlongWalls(degrees);
}

constexpr Town kTwinWalls = {.height = 3, .twin_walls = true};

TEST_F(Captures, FollowsTheOrderOfShootingRoundFourLikeWalls) {
  EXPECT_FALSE(ExpectPosed(kTwinWalls, RoundTheBlock(), {1, 0.1}).summary.may_be_folded);
}

TEST_F(Captures, LeavesOutWhatOnlyLookalikesJoin) {
  const std::vector<Shot> in_order = RoundTheBlock();
  std::vector<Shot> shots(32);
  for (int i = 0; i < 32; ++i) shots[i * 13 % 32] = in_order[i];
  kTwinWalls.WritePhotos(shots, folder_);
  const PosedCapture posed = Must(TryPosing());
  EXPECT_GE(posed.summary.posed, 8);
  EXPECT_LT(ErrorsOf(posed.capture.reconstruction, shots).degrees, 1);
  EXPECT_THAT(Warnings(posed.summary), Contains(HasSubstr("only in parts that look like others")));
}

// Most of the close pairs are of the first wall, and sound.
TEST_F(Captures, UnfoldsAFewPhotosAmongMany) {
  std::vector<double> degrees(22);
  for (int i = 0; i < 22; ++i) degrees[i] = -16 + 0.6 * i;
  degrees.insert(degrees.end(), {5, 14, 23, 31, 39, 47, 55, 63, 72, 84});
  ExpectPosed(kTwinWalls, AlongWalls(degrees, -0.4), {1, 0.1});
}

// Its pairs fit almost any focal length, and this one is far from the usual.
TEST_F(Captures, PosesATurntableWithAndWithoutMasks) {
  std::vector<Shot> shots(12);
  for (int i = 0; i < 12; ++i) {
    const double angle = 12 * kDegree * i;
    shots[i] = {Optics::Ideal(Projection::kPerspective, 320, 240, 450),
                Aimed({2 + 9 * std::sin(angle), -6, 2 - 9 * std::cos(angle)}, {2, -0.6, 2})};
    Photo photo = Town{.turntable = true}.Photograph(shots[i]), mask = photo;
    // The tripod gives a little.
    Shot still = shots[0];
    still.pose.rotation = Turned(still.pose.rotation, Random(i).Normal3().As<double>() * 0.002);
    const Photo room = Town{.seed = 5}.Photograph(still);
    for (size_t byte = 0; byte < photo.rgb.size(); ++byte) {
      mask.rgb[byte] = photo.alpha[byte / 3];
      if (mask.rgb[byte] == 0) photo.rgb[byte] = room.rgb[byte];
    }
    photo.alpha = mask.alpha = {};
    Save(absl::StrFormat("images/%04d.png", i), photo);
    Save(absl::StrFormat("masks/%04d.png", i), mask);
  }
  EXPECT_THAT(Warnings(ExpectPosed(shots, {1, 0.1}).summary), ::testing::IsEmpty());
  fs::remove_all(folder_ / "masks");
  SCOPED_TRACE("without masks");
  EXPECT_THAT(Warnings(ExpectPosed(shots, {1.5, 0.1}).summary), Contains(HasSubstr("turntable")));
}

TEST_F(Captures, UndoesARollingShutterAndStoresIt) {
  std::vector<Shot> shots = Orbit(14, 0.5);
  for (int i = 0; i < 14; ++i)
    shots[i].readout_turn = Normalized(Random(i).Normal3().As<double>()) * kDegree;
  const PosedCapture posed = ExpectPosed(Town(), shots, {0.3, 0.03});
  EXPECT_NEAR(posed.summary.readout_degrees, 1, 0.15);

  const fs::path model = folder_ / "sparse/0";
  Must(WriteFiles(folder_, Must(ResultFiles(posed.capture.reconstruction, posed.summary))));
  const auto read = [&] { return Must(ReadLargestColmapModel(CaptureFiles(), {model}, true)); };
  const auto mean_error = [](const Reconstruction& found) {
    double sum = 0;
    for (size_t point = 0; point < found.points.size(); ++point) {
      for (const auto& [id, seen] : found.tracks.Of(point)) {
        const PosedPhoto& photo = found.photos[id];
        const Vec2d pixel =
            found.LensOf(photo).Project(photo.ToCamera(found.points[point].position)).value();
        sum += std::hypot(pixel.x - seen.x, pixel.y - seen.y);
      }
    }
    return sum / double(found.tracks.sightings.size());
  };
  const Reconstruction exact = read().reconstruction;
  EXPECT_LT(ErrorsOf(exact, shots).degrees, 0.3);
  EXPECT_LT(mean_error(exact), 0.25);
  for (const PosedPhoto& photo : exact.photos) {
    const auto [x, y, z] = exact.LensOf(photo).readout_turn;
    EXPECT_LT(Length(Vec3d{x, y, z} - shots[photo.id].readout_turn), 0.3 * kDegree);
  }
  std::ofstream(model / "readouts.txt") << "1 2 3 0000.jpg\n";
  EXPECT_THAT(ReadLargestColmapModel(CaptureFiles(), {model}).status().ToString(),
              HasSubstr("readouts.txt: line 1"));
  fs::remove(model / "readouts.txt");
  EXPECT_LT(mean_error(read().reconstruction), 0.6);  // As other programs see it.
}

class Extending : public Captures {
 protected:
  // Stores the true poses of the first photos as a result.
  Extending() {
    Reconstruction old = {{Must(posing::LensOf(shots_[0].optics, {320, 240}))}};
    for (PhotoId i = 0; i < 6; ++i) {
      const Pose& pose = shots_[i].pose;
      old.photos.push_back(
          {i, absl::StrFormat("%04d.jpg", i), 0, pose.rotation, pose.ToCamera({})});
    }
    Must(WriteFiles(result_,
                    Must(ResultFiles(old, {.georeference = Georeference{.latitude = 48}}))));
  }
  ~Extending() override { fs::remove_all(result_); }

  absl::StatusOr<PosedCapture> TryExtending() const {
    const CaptureFiles files;
    const auto earlier = ReadEarlierPoses(files, result_, Must(FindBarePhotos(files, folder_)));
    return earlier.ok() ? TryPosing(Watch(), &*earlier) : earlier.status();
  }

  const std::vector<Shot> shots_ = Orbit(12, 0.4);
  const fs::path result_ = folder_.string() + "-result";
};

TEST_F(Extending, KeepsTheOldCamerasAndTheirFrameThoughTheyMovedIntoAFolder) {
  Town().WritePhotos({shots_.begin(), shots_.begin() + 6}, folder_ / "first");
  Town().WritePhotos({shots_.begin() + 6, shots_.end()}, folder_ / "second");
  const PosedCapture posed = Must(TryExtending());
  ASSERT_EQ(posed.summary.posed, 12);
  EXPECT_THAT(Headline(posed.summary), HasSubstr("6 of 6 new photos"));
  EXPECT_EQ(posed.summary.georeference.value().latitude, 48);
  for (const PosedPhoto& photo : posed.capture.photos())
    EXPECT_LT(Length(photo.Center() - shots_[photo.id].pose.center), photo.id < 6 ? 1e-9 : 0.05);
  EXPECT_EQ(LensOf(posed, 0).fx, shots_[0].optics.terms[kFocal]);
}

TEST_F(Extending, RefusesOtherPhotosUnderTheOldNamesAndASceneWithoutTheOldOnes) {
  Town().WritePhotos(Survey(6), folder_);
  EXPECT_THAT(TryExtending().status().ToString(),
              HasSubstr("do not fit the poses that their names have"));
  Town().WritePhotos(Orbit(3, 0.1, PlainLens(100, 200)), folder_);
  EXPECT_THAT(TryExtending().status().ToString(),
              HasSubstr("0000.jpg is 100x200, but was 320x240"));
  for (int i = 0; i < 6; ++i)
    fs::rename(folder_ / absl::StrFormat("%04d.jpg", i), folder_ / absl::StrFormat("new%d.jpg", i));
  EXPECT_THAT(TryExtending().status().ToString(),
              HasSubstr("the old photos and the new in one folder"));
}

}  // namespace
}  // namespace splatkiln::posing
