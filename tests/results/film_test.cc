#include "core/results/film/film.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/files.h"
#include "core/image/photo_codec.h"
#include "core/results/film/camera_paths.h"
#include "core/results/masks.h"
#include "tests/results/drawing_test.h"

namespace splatkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Filming : public DrawingTest {
 protected:
  absl::Status Shoot() { return RenderFilm(*renderer_, film_, Path("out"), warnings_); }
  Photo Picture(const std::string& name) const { return Must(DecodePhoto(Get("out/" + name))); }

  Film film_{.cameras = CamerasOf(scene_)};
};

double MeanError(std::string_view a, const Photo& b) {
  double sum = 0;
  for (size_t i = 0; i < b.rgb.size(); ++i)
    sum += std::abs(static_cast<uint8_t>(a.at(i)) - b.rgb[i]);
  return sum / static_cast<double>(b.rgb.size());
}

TEST_F(Filming, EachViewBecomesAPictureOfItsName) {
  Must(Shoot());
  EXPECT_EQ(FolderEntries(Path("out/color")).size(), 17);
  const View& last = scene_.train.back();
  EXPECT_EQ(Picture("color/" + std::filesystem::path(last.name).stem().string() + ".png").rgb,
            last.photo.rgb);
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(Filming, NamesNeitherClashNorLeaveTheFolder) {
  const Camera camera = scene_.test[0].camera;
  film_ = {.cameras = {{"../../a.jpg", camera}, {"b.jpg", camera}, {"b.png", camera}},
           .format = FilmFormat::kJpeg,
           .width = 100};
  Must(Shoot());
  EXPECT_THAT(Must(FilesBelow(Path("out/color"))), ElementsAre(".._.._a.jpg", "b.jpg", "b_2.jpg"));
  EXPECT_EQ(Picture("color/b.jpg").height, 75);
}

TEST_F(Filming, DepthAndAlphaShowOneGaussian) {
  model_ = ExampleModel(1, 0);
  model_.position[0] = {0, 0, 7};
  model_.log_scale[0] = {-1, -1, -1};
  model_.opacity_logit[0] = 0;
  renderer_ = Must(OpenRenderer(*backend_, model_));
  film_ = {.cameras = {{"a", {33, 21, 30, 30, 16.5, 10.5, Mat3d::Identity(), {}}}},
           .channels = {Channel::kAlpha, Channel::kDepth}};
  Must(Shoot());
  constexpr size_t kMiddle = 33 * 10 + 16;
  EXPECT_NEAR(Picture("alpha/a.png").rgb[3 * kMiddle], 127.5, 1);
  EXPECT_EQ(Picture("alpha/a.png").rgb[0], 0);
  EXPECT_NEAR(Picture("depth/a.png").rgb[3 * kMiddle], 64, 1);
  const std::string depths = Get("out/depth/a.npy");
  EXPECT_THAT(depths.substr(0, 128), HasSubstr("'shape': (21, 33)"));
  ASSERT_EQ(depths.size(), 128 + 4 * 33 * 21);
  EXPECT_NEAR(LoadBytes<float>(&depths[128 + 4 * kMiddle]), 7, 1e-4);
}

// Two discs that cross at the middle of the picture: a red one on x + z = 7, a green on z - x = 7.
TEST_F(Filming, CrossedDiscsShowTheirPlanesAndSortByPixel) {
  model_ = ExampleModel(2, 0);
  for (int i = 0; i < 2; ++i) {
    model_.position[i] = {0, 0, 7 + 1e-5F * float(i)};
    model_.rotation[i] = {1, 0, (std::sqrt(2.F) - 1) * (i == 0 ? 1.F : -1.F), 0};
    model_.log_scale[i] = {2, 2, -9};
    model_.opacity_logit[i] = 9;
    model_.sh[i] = i == 0 ? Vec3f{2, -2, -2} : Vec3f{-2, 2, -2};
  }
  renderer_ = Must(OpenRenderer(*backend_, model_));
  film_ = {.cameras = {{"a", {33, 21, 30, 30, 16.5, 10.5, Mat3d::Identity(), {}}}},
           .channels = {Channel::kColor, Channel::kDepth, Channel::kNormal},
           .sort_by_pixel = true};
  Must(Shoot());
  constexpr size_t kLeft = 33 * 10 + 13, kRight = kLeft + 6;  // At x / z = -0.1 and 0.1.
  const Photo color = Picture("color/a.png");
  EXPECT_GT(color.rgb[3 * kLeft + 1], 240);
  EXPECT_GT(color.rgb[3 * kRight], 240);
  EXPECT_NEAR(LoadBytes<float>(&Get("out/depth/a.npy")[128 + 4 * kRight]), 7 / 1.1, 1e-3);
  const Photo normal = Picture("normal/a.png");
  EXPECT_NEAR(normal.rgb[3 * kRight], 37, 3);
  EXPECT_NEAR(normal.rgb[3 * kRight + 1], 127, 1);
  EXPECT_NEAR(normal.rgb[3 * kRight + 2], 218, 3);
}

TEST_F(Filming, ATransparentPictureLooksRightOnAnyBackground) {
  const Camera camera = scene_.test[0].camera;
  film_ = {.cameras = {{"a", camera}}, .background = {1, 1, 1}, .transparent = true};
  Must(Shoot());
  const Photo picture = Picture("color/a.png");
  EXPECT_EQ(picture.alpha.at(0), 0);
  const Photo on_green = ShownPhoto(picture, picture.width, picture.height, {0, 1, 0});
  EXPECT_LT(MeanError(PixelBytes(on_green), Must(Draw(*renderer_, camera, {0, 1, 0}))), 1);
}

TEST_F(Filming, ThePreviewOfAPortraitPhotoStandsUp) {
  View& view = scene_.test[0];
  const Photo upright = view.photo;
  const auto [right, down, forward] = view.camera.rotation;
  view.camera = Placed(Centered({36, 48, view.camera.fy, view.camera.fx}), {down, -right, forward},
                       view.camera.Center());
  view.orientation = 6;
  const Photo preview = Must(DecodePhoto(Must(DrawPreview(*renderer_, scene_, {}))));
  EXPECT_EQ(preview.width, 48);
  EXPECT_LT(MeanError(PixelBytes(preview), upright), 6);
}

TEST_F(Filming, AnAntialiasedPointSpreadsByATenthOfASquarePixel) {
  model_ = ExampleModel(1, 0);
  model_.antialiased = true;
  model_.position[0] = {0, 0, 10};
  model_.log_scale[0] = Vec3f{1, 1, 1} * (std::log(0.1F) / 2);
  model_.opacity_logit[0] = 0;
  const Frame frame = Must(
      Must(OpenRenderer(*backend_, model_))
          ->Render({3, 3, 10, 10, 1.5, 1.5, Mat3d::Identity(), {}}, {.depth_and_alpha = true}));
  EXPECT_NEAR(frame.alpha[4], 0.5 * 0.1 / (0.1 + 0.1), 1e-3);
}

TEST_F(Filming, MasksCutAwayWhatMostPhotosHide) {
  // Each mask shows a ball about the origin. In one photo a passer-by hides that too.
  for (View& view : scene_.train) {
    const Camera& camera = view.camera;
    const Vec3d center = camera.ToCamera({});
    for (int y = 0; y < camera.height; ++y) {
      for (int x = 0; x < camera.width; ++x) {
        const Vec3d ray = {(x + 0.5 - camera.cx) / camera.fx, (y + 0.5 - camera.cy) / camera.fy, 1};
        const bool shown =
            Length(Cross(Normalized(ray), center)) < 0.6 && &view != &scene_.train[0];
        view.photo.weight.push_back(shown ? 255 : 0);
      }
    }
  }
  const auto within = [&](float radius) {
    return std::ranges::count_if(model_.position, [&](Vec3f p) { return Length(p) < radius; });
  };
  const auto inner = within(0.5);
  ASSERT_LT(within(0.9), model_.size());
  EXPECT_TRUE(KeepWithinMasks(scene_, model_));
  EXPECT_EQ(within(0.5), inner);
  EXPECT_EQ(within(0.9), model_.size());
}

TEST_F(Filming, AVideoHoldsEveryFrameInOrderAtAnEvenSize) {
  film_.format = FilmFormat::kMp4;
  film_.width = 95;
  film_.height = 71;
  Must(Shoot());
  const std::string frames = OutputOf({"ffmpeg", "-loglevel", "error", "-i", Path("out/color.mp4"),
                                       "-f", "rawvideo", "-pix_fmt", "rgb24", "-"});
  constexpr size_t kFrameBytes = size_t{96} * 72 * 3;
  ASSERT_EQ(frames.size(), 17 * kFrameBytes);
  const Photo last = Must(Draw(*renderer_, Reframed(film_.cameras.back().camera, 96, 72), {}));
  const double error = MeanError(frames.substr(16 * kFrameBytes), last);
  EXPECT_LT(error, 4);
  EXPECT_LT(2 * error, MeanError(frames, last));
}

TEST_F(Filming, SaysWhenTheCamerasMissTheModel) {
  film_.cameras[0].camera.translation.z -= 100;
  Must(Shoot());
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("1 of 17 frames show nothing")));
}

TEST_F(Filming, StopsWhenToldAndRefusesHugeFrames) {
  const auto cancel = [](size_t) { return absl::CancelledError(); };
  EXPECT_TRUE(absl::IsCancelled(RenderFilm(*renderer_, film_, Path("out"), warnings_, cancel)));
  film_.height = kMaxFrameSide;
  EXPECT_THAT(Shoot().ToString(), HasSubstr("at most 16384"));
}

}  // namespace
}  // namespace splatkiln
