#include "core/posing/given_poses.h"

#include <gmock/gmock.h>

#include "core/capture/readers/read_capture.h"
#include "core/capture/views/load_scene.h"
#include "core/capture/views/measure_photos.h"
#include "core/cpu/backend.h"
#include "core/example/ray_tracer.h"
#include "core/image/photo_codec.h"
#include "core/image/photo_ops.h"
#include "core/math/quantile.h"
#include "core/posing/pose_check.h"
#include "tests/model/support.h"
#include "tests/remedies/flaws.h"

namespace splatkiln::posing {
namespace {

class GivenPosesTest : public FolderTest {
 protected:
  void SetUp() override {
    FolderTest::SetUp();
    Must(WriteExampleScene({.width = 224, .height = 168, .photos = 32, .points = 100},
                           ExampleFormat::kColmapBinary, Path("scene")));
    exact_ = Must(ReadCapture(CaptureFiles(), Path("scene"), ""));
    Must(MeasurePhotos(CaptureFiles(), {}, exact_));
    given_ = exact_;
  }

  bool IsWorthAdjusting() {
    const Scene scene = Must(SceneOfCapture(given_, {}));
    return Must(MeasurePoseMiss(*device_, Must(ViewsToCheck(scene, {}, {})), watch_))
        .value_or(PoseMiss{1, 0})
        .IsWorthAdjusting();
  }

  std::optional<AdjustedCapture> TryToAdjust() {
    return Must(AdjustGivenPoses(CaptureFiles(), given_, /*holds_out=*/true,
                                 {[&] { return device_.get(); }}, watch_));
  }

  AdjustedCapture Adjust() {
    AdjustedCapture adjusted = TryToAdjust().value_or(AdjustedCapture());
    std::ranges::sort(adjusted.capture.photos(), {}, &PosedPhoto::name);
    return adjusted;
  }

  // Of any photo, in the frame of the exact ones.
  double WorstDegrees(const Capture& capture) const {
    double worst = 0;
    for (size_t i = 0; i < exact_.photos().size(); ++i) {
      const Mat3d turn = capture.photos().at(i).rotation * exact_.photos()[i].rotation.Transposed();
      worst = std::max(worst, Degrees(Length(RotationVector(turn))));
    }
    return worst;
  }

  const std::unique_ptr<Backend> backend_ = OpenCpuBackend();
  const std::unique_ptr<FeatureDevice> device_ = Must(backend_->OpenFeatures(0));
  Watch watch_;
  Capture exact_, given_;
};

TEST_F(GivenPosesTest, ExactPosesAreNotDoubtedAndGainNothing) {
  EXPECT_FALSE(IsWorthAdjusting());
  const AdjustedCapture adjusted = Adjust();
  EXPECT_EQ(adjusted.adjusted, 32);
  EXPECT_FALSE(adjusted.IsBetter());
  EXPECT_LT(WorstDegrees(adjusted.capture), 1e-5);
  EXPECT_GT(adjusted.capture.reconstruction.points.size(), 1000);
}

TEST_F(GivenPosesTest, WrongPosesAndLensesAreMendedInTheirFrame) {
  DisturbPoses(given_, 1);
  const Lens lens = exact_.LensOf(exact_.photos()[0]);
  for (PosedPhoto& photo : given_.photos()) {
    photo.lens = given_.reconstruction.lenses.size();
    Lens& own = given_.reconstruction.lenses.emplace_back(lens);
    own.fx = own.fy = lens.fx * (1 + 0.002 * photo.id);
  }
  EXPECT_TRUE(IsWorthAdjusting());
  const AdjustedCapture adjusted = Adjust();
  const Capture& capture = adjusted.capture;
  EXPECT_TRUE(adjusted.IsBetter());
  EXPECT_LT(WorstDegrees(capture), WorstDegrees(given_) / 5);
  ASSERT_EQ(capture.reconstruction.lenses.size(), 1);
  EXPECT_NEAR(capture.reconstruction.lenses[0].fx / lens.fx, 1, 0.005);
  for (size_t i = 0; i < exact_.photos().size(); ++i)
    EXPECT_LT(Length(capture.photos()[i].Center() - exact_.photos()[i].Center()), 0.03);
}

TEST_F(GivenPosesTest, AHeldOutPhotoChangesOnlyItsOwnPose) {
  DisturbPoses(given_, 1);
  const AdjustedCapture before = Adjust();
  const fs::path file = given_.InputOf(given_.photos()[8]).file;
  Put(file.lexically_relative(Path("")),
      Must(EncodePng({224, 168, std::vector<uint8_t>(size_t{3} * 224 * 168, 90)})));
  const AdjustedCapture after = Adjust();
  EXPECT_EQ(after.adjusted, 31);
  ASSERT_EQ(after.capture.photos().size(), 32);
  for (size_t i = 0; i < 32; ++i) {
    if (i % 8 == 0) continue;
    EXPECT_EQ(
        Length(after.capture.photos()[i].translation - before.capture.photos()[i].translation), 0);
  }
  EXPECT_EQ(after.capture.reconstruction.points.size(),
            before.capture.reconstruction.points.size());
  EXPECT_LT(Length(after.capture.photos()[8].Center() - exact_.photos()[8].Center()), 0.3);
}

TEST_F(GivenPosesTest, PhotosThatAreStoredOnTheirSideFitTheirUprightLens) {
  DisturbPoses(given_, 1);
  for (const PosedPhoto& photo : given_.photos()) {
    PhotoInput& input = given_.InputOf(photo);
    input.orientation = 6;
    input.turned = true;
    const Photo upright = Must(CaptureFiles().Parse(input.file, DecodePhoto));
    Put(input.file.lexically_relative(Path("")), Must(EncodePng(TurnPhoto(upright, 8))));
  }
  EXPECT_LT(WorstDegrees(Adjust().capture), 0.3);
}

TEST_F(GivenPosesTest, TheCostOfPosingFollowsTheFilesAndNotTheViews) {
  Scene scene = Must(SceneOfCapture(given_, {}));
  EXPECT_TRUE(IsCheapToPose(scene));
  scene.files.assign(32, {.width = 4000, .height = 3000});
  EXPECT_FALSE(IsCheapToPose(scene));
  scene.files.resize(20);
  EXPECT_TRUE(IsCheapToPose(scene));
}

TEST_F(GivenPosesTest, AReducedSceneIsCheckedByTheSamePixelsAsAWholeOne) {
  const auto views_at = [&](int resolution) {
    const LoadOptions options = {.eval = true, .resolution = resolution};
    return Must(ViewsToCheck(Must(LoadScene(Path("scene"), options)), Path("scene"), options));
  };
  const std::vector<View> whole = views_at(0), reduced = views_at(4);
  ASSERT_EQ(whole.size(), 16);
  ASSERT_EQ(reduced.size(), 16);
  for (size_t i = 0; i < whole.size(); ++i) {
    EXPECT_EQ(reduced[i].camera.fx, whole[i].camera.fx);
    EXPECT_TRUE(reduced[i].photo.rgb == whole[i].photo.rgb) << reduced[i].name;
  }
}

TEST_F(GivenPosesTest, PosesOfAnotherShapeAreLeftAlone) {
  std::vector<PosedPhoto>& photos = given_.photos();
  for (size_t i = 0; i < photos.size() / 2; i += 2) {
    std::swap(photos[i].rotation, photos[i + photos.size() / 2].rotation);
  }
  EXPECT_FALSE(TryToAdjust());
}

}  // namespace
}  // namespace splatkiln::posing
