// Photos in a project: their sizes, orientation and masks.
#include <algorithm>

#include "core/image/photo_codec.h"
#include "tests/capture/support.h"

namespace splatkiln {
namespace {

using namespace std::string_literals;

class PhotoTest : public SceneTest {
 protected:
  const fs::path first = project / "images/000.png";
};

std::string WithOrientation(const std::string& jpeg, char orientation) {
  return jpeg.substr(0, 2) +
         "\xFF\xE1\0\x22"
         "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
         orientation + std::string(6, '\0') + jpeg.substr(2);
}

Photo HalfBlack(int width, int height, uint8_t white) {
  Photo mask = FlatPhoto(width, height, white);
  std::fill_n(mask.rgb.begin(), mask.rgb.size() / 2, 0);
  return mask;
}

TEST_F(PhotoTest, ABrokenOrHugePhotoIsNamed) {
  Write(kColmapBinary);
  const std::string jpeg = Must(EncodeJpeg(ReadPhoto(first), 90));
  const size_t size_at = jpeg.find("\xFF\xC0") + 5;
  for (const auto& [bytes, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "empty"},
           {"<html>", "not a JPEG"},
           {jpeg.substr(0, jpeg.size() - 200), "Premature end"},
           {std::string(jpeg).replace(size_at, 4, "\xF0\x01\xF0\x01"),
            "61441x61441, and the limits"},
           {std::string(jpeg).replace(size_at, 4, "\x20\x01\x30\x01"), "too short for its size"}}) {
    WriteText(first, bytes);
    EXPECT_THAT(Refusal(), AllOf(HasSubstr("images/000.png: "), HasSubstr(message)));
  }
  WriteText(first, jpeg.substr(0, jpeg.size() - 2) + std::string(40, '\0') + "\xFF\xD9 trailer");
  EXPECT_EQ(Load().train.size(), 12);
}

TEST_F(PhotoTest, ExifTurnsAPhotoOnlyWhenThatMakesItFit) {
  Write(kColmapBinary);
  const Photo upright = ReadPhoto(first);
  WriteText(first, WithOrientation(Must(EncodeJpeg(upright, 100)), 6));
  const View as_stored = Load().train[0];
  EXPECT_GT(Psnr(as_stored.photo, upright), 45);
  EXPECT_LT(Length(ShownUp(as_stored) + as_stored.camera.rotation.x), 1e-12);
  EXPECT_EQ(Load({.poses_only = true}).train[0].orientation, 6);

  // The upright top row is stored as the left column, from the bottom up.
  Photo sideways = FlatPhoto(32, 48, 0);
  for (size_t i = 0; i < upright.rgb.size(); ++i) {
    sideways.rgb[((47 - i / 3 % 48) * 32 + i / 3 / 48) * 3 + i % 3] = upright.rgb[i];
  }
  const std::string jpeg = Must(EncodeJpeg(sideways, 100));
  WriteText(first, WithOrientation(jpeg, 6));
  EXPECT_GT(Psnr(Load().train[0].photo, upright), 45);
  EXPECT_EQ(Load().train[0].orientation, 1);
  EXPECT_THAT(Load().warnings, Contains(HasSubstr("EXIF")));
  WriteText(first, jpeg);
  EXPECT_THAT(Refusal(),
              HasSubstr("32x48 but its camera is calibrated for 48x32, so it has been turned"));
  WritePng(first, FlatPhoto(40, 32, 9));
  EXPECT_THAT(Refusal(), HasSubstr("cropped"));
}

TEST_F(PhotoTest, ReducedCopiesScaleEachAxisByItself) {
  for (const ExampleFormat format : {kNerfstudio, kColmapBinary}) {
    Write(format, {.width = 50, .height = 34, .photos = 2});
    WritePng(project / "images_4/000.png", FlatPhoto(13, 8, 9));
    WritePng(project / "images_4/001.png", FlatPhoto(12, 9, 9));
    const Camera camera = Load({.images = "images_4"}).train[0].camera;
    EXPECT_DOUBLE_EQ(camera.fx, 45.0 * 13 / 50);
    EXPECT_DOUBLE_EQ(camera.fy, 45.0 * 8 / 34);
  }
}

TEST_F(PhotoTest, ResolutionRoundsHalvesToEven) {
  Write(kColmapBinary, {.width = 50, .height = 30, .photos = 2});
  const auto size_at = [&](int resolution) {
    const Photo photo = Load({.resolution = resolution}).train[0].photo;
    return std::pair(photo.width, photo.height);
  };
  EXPECT_EQ(size_at(4), std::pair(12, 8));
  EXPECT_EQ(size_at(20), std::pair(20, 12));
  EXPECT_EQ(size_at(500), std::pair(50, 30));
  EXPECT_THAT(Refusal({.resolution = 3}), HasSubstr("1, 2, 4 or 8"));
}

TEST_F(PhotoTest, WidePhotosAreReducedByDefault) {
  Write(kColmapBinary, {.width = 50, .height = 30, .photos = 2});
  WritePng(first, FlatPhoto(2000, 1200, 9));
  const Scene scene = Load();
  EXPECT_EQ(scene.train[0].photo.width, 1600);
  EXPECT_EQ(scene.train[1].photo.width, 50);
  EXPECT_THAT(scene.warnings, Contains(HasSubstr("reduced to 1600")));
  EXPECT_EQ(Load({.resolution = 1}).train[0].photo.width, 2000);
}

TEST_F(PhotoTest, MasksAreFoundUnderEachToolsNames) {
  Write(kNerfstudio);
  WritePng(project / "masks/000.png.png", HalfBlack(48, 32, 255));
  WritePng(project / "masks/001.PNG", HalfBlack(96, 64, 255));
  WritePng(project / "masks/002.mask.png", HalfBlack(48, 32, 1));
  WritePng(project / "elsewhere/m.png", HalfBlack(48, 32, 255));
  Replace(project / "transforms.json", R"(003.png",)",
          R"(003.png", "mask_path": "elsewhere/m.png",)");
  const Scene scene = Load();
  for (int i = 0; i < 4; ++i) {
    const std::vector<uint8_t>& weight = scene.train[i].photo.weight;
    ASSERT_EQ(weight.size(), 48 * 32) << i;
    EXPECT_EQ(std::pair(weight.front(), weight.back()), (std::pair<uint8_t, uint8_t>(0, 255)));
  }
  EXPECT_THAT(scene.train[4].photo.weight, IsEmpty());

  WritePng(project / "masks/004.png", FlatPhoto(48, 32, 0));
  EXPECT_THAT(Load().warnings, Contains(HasSubstr("Wholly masked, and skipped: images/004.png")));
  WritePng(project / "masks/004.png", FlatPhoto(32, 32, 255));
  EXPECT_THAT(Refusal(), HasSubstr("masks/004.png: the mask is 32x32"));
  fs::remove(project / "elsewhere/m.png");
  EXPECT_THAT(Refusal(), HasSubstr("NOT_FOUND: elsewhere/m.png"));
}

TEST_F(PhotoTest, MasksAndAlphaIgnorePixelsOrMarkThemEmpty) {
  Write(kColmapBinary);
  Photo clear_corner = ReadPhoto(first);
  clear_corner.alpha.assign(size_t{48} * 32, 255);
  clear_corner.alpha.back() = 0;
  WritePng(first, clear_corner);
  WritePng(project / "masks/000.png", HalfBlack(48, 32, 255));
  const auto zeros = [&](MaskMeaning meaning) {
    const Photo photo = Load({.masks = meaning}).train[0].photo;
    return std::pair<int, int>(std::ranges::count(photo.weight, 0),
                               std::ranges::count(photo.alpha, 0));
  };
  EXPECT_EQ(zeros(MaskMeaning::kAuto), std::pair(768, 1));
  EXPECT_EQ(zeros(MaskMeaning::kIgnore), std::pair(769, 0));
  EXPECT_EQ(zeros(MaskMeaning::kEmpty), std::pair(0, 769));
}

}  // namespace
}  // namespace splatkiln
