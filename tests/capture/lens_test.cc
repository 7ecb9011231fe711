#include "core/capture/lens.h"

#include "core/capture/readers/read_capture.h"
#include "core/capture/views/pinhole_views.h"
#include "core/image/photo_ops.h"
#include "core/math/quantile.h"
#include "core/math/random.h"
#include "tests/capture/support.h"

namespace splatkiln {
namespace {

struct LensCase {
  std::string model;
  std::vector<double> parameters;  // For 160x120.
  size_t views;
  // Where (0.4, -0.3, 0.9) lands, worked out apart from lens.cc.
  double x, y;
};

const std::vector<LensCase>& Cases() {
  static const std::vector<LensCase> kCases = {
      {"SIMPLE_PINHOLE", {130, 76, 63}, 1, 133.777778, 19.666667},
      {"PINHOLE", {130, 133, 76, 63}, 1, 133.777778, 18.666667},
      {"SIMPLE_RADIAL", {130, 76, 63, 0.12}, 1, 135.917695, 18.061728},
      {"RADIAL", {130, 76, 63, -0.2, 0.05}, 1, 130.486443, 22.135167},
      {"OPENCV", {130, 133, 76, 63, -0.15, 0.04, 0.02, -0.01}, 1, 129.637852, 22.356381},
      {"OPENCV_FISHEYE", {130, 133, 76, 63, 0.1, -0.08, 0.05, -0.03}, 1, 129.853335, 21.677922},
      {"FULL_OPENCV",
       {130, 133, 76, 63, 0.2, 0.1, 0.02, -0.01, 0.05, 0.35, -0.1, 0.2},
       1,
       130.436524,
       21.743553},
      {"FOV", {130, 133, 76, 63, 0.8}, 1, 133.092449, 19.192525},
      {"SIMPLE_RADIAL_FISHEYE", {130, 76, 63, 0.1}, 1, 130.094403, 22.429198},
      {"RADIAL_FISHEYE", {130, 76, 63, 0.1, -0.1}, 1, 129.745668, 22.690749},
      {"THIN_PRISM_FISHEYE",
       {130, 133, 76, 63, 0.1, -0.08, 0.02, -0.01, 0.05, -0.03, 0.04, -0.02},
       1,
       129.786476,
       22.498741},
      {"RAD_TAN_THIN_PRISM_FISHEYE",
       {130, 133, 76, 63, 0.03, -0.02, 0.01, -0.005, 0.002, -0.001, 0.02, -0.01, 0.03, -0.02, 0.01,
        0.04},
       1,
       131.792362,
       21.715135},
      {"SIMPLE_DIVISION", {130, 76, 63, -0.2}, 1, 130.593532, 22.054851},
      {"DIVISION", {130, 133, 76, 63, 0.1}, 1, 135.680424, 17.206752},
      {"SIMPLE_FISHEYE", {130, 76, 63}, 1, 128.738244, 23.446317},
      {"FISHEYE", {50, 51, 76, 63}, 5, 96.283940, 47.482786},
      {"EUCM", {50, 51, 76, 63, 0.6, 1.1}, 5, 96.304981, 47.466690},
      {"EQUIRECTANGULAR", {160, 120}, 6, 90.649995, 48.706042},
  };
  return kCases;
}

ExampleOptions Options(const LensCase& lens) {
  return {.width = 160,
          .height = 120,
          .photos = 2,
          .points = 10,
          .lens_model = lens.model,
          .lens_parameters = lens.parameters};
}

class LensTest : public SceneTest, public ::testing::WithParamInterface<size_t> {
 protected:
  const LensCase& lens = Cases()[GetParam()];
};

TEST_P(LensTest, ProjectsAsTheFormulaSays) {
  const Lens made = Must(Lens::Make(*FindColmapLensModel(lens.model), 160, 120, lens.parameters));
  const Vec2<double> pixel = made.Project({0.4, -0.3, 0.9}).value_or(Vec2<double>{});
  EXPECT_NEAR(pixel.x, lens.x, 1e-5);
  EXPECT_NEAR(pixel.y, lens.y, 1e-5);
}

// Shifting the views by half a pixel would bring these below 35 dB.
TEST_P(LensTest, ViewsShowWhatAPinholeWouldSee) {
  Write(GetParam() % 2 == 0 ? kColmapBinary : kColmapText, Options(lens));
  const Scene scene = Load({.eval = true});
  ASSERT_EQ(scene.test.size(), lens.views);
  for (const View& view : scene.test) {
    EXPECT_GT(Psnr(view.photo, TraceExampleView({}, view.camera).photo), lens.views == 1 ? 39 : 33)
        << view.name;
    EXPECT_TRUE(lens.views > 1 || view.photo.weight.empty());
  }
}

// Interpolating noise would change nearly every pixel.
TEST_P(LensTest, TrainingViewsHoldThePhotosOwnPixelsAndSayWhereTheyLie) {
  Write(kColmapBinary, Options(lens));
  Photo noise = FlatPhoto(160, 120, 0);
  for (size_t i = 0; i < noise.rgb.size(); ++i) noise.rgb[i] = uint8_t(Random(i).Bits());
  WritePng(project / "images/000.png", noise);
  const ViewPlan plan(
      Must(Lens::Make(*FindColmapLensModel(lens.model), 160, 120, lens.parameters)));
  const Photo view = Load().train.at(0).photo;
  EXPECT_EQ(view.shift.empty(), plan.lens().IsPinhole());

  // In the middle, where the view is no finer than the photo.
  std::vector<int> errors;
  const Camera& camera = plan.views()[0].camera;
  for (int y = int(camera.cy) - 15; y < camera.cy + 15; ++y) {
    for (int x = int(camera.cx) - 15; x < camera.cx + 15; ++x) {
      const Vec2<float> shift = SampleShift(BytesOf(view), view.width, view.height, x, y);
      const auto source =
          plan.SourcePixel(camera, x + 0.5 + shift.x, y + 0.5 + shift.y).value_or(Vec2<double>{});
      errors.push_back(std::abs(view.rgb[size_t{3} * (y * view.width + x)] -
                                noise.rgb[size_t{3} * (int(source.y) * 160 + int(source.x))]));
    }
  }
  EXPECT_LE(Quantile(errors, 0.75), 6);
}

TEST_P(LensTest, ResizingPutsShiftedPixelsBackAtTheirCenters) {
  Write(kColmapBinary, Options(lens));
  const View centered = Load({.eval = true}).test.at(0), shifted = Load().train.at(0);
  EXPECT_THAT(centered.photo.shift, ::testing::IsEmpty());
  View unaware = shifted;
  unaware.photo.shift.clear();
  for (const int divisor : {1, 2}) {
    const int width = centered.photo.width / divisor, height = centered.photo.height / divisor;
    const auto psnr = [&](const View& view) {
      return Psnr(ResizePhoto(view.photo, width, height),
                  ResizePhoto(centered.photo, width, height));
    };
    EXPECT_GE(psnr(shifted), psnr(unaware) + (shifted.photo.shift.empty() ? 0 : 1));
  }
}

INSTANTIATE_TEST_SUITE_P(Models, LensTest, ::testing::Range(size_t{0}, Cases().size()),
                         [](const auto& info) { return Cases()[info.param].model; });

using LensProjectTest = SceneTest;

TEST_F(LensProjectTest, CasesCoverEveryModelInTheOrderOfIds) {
  ASSERT_EQ(Cases().size(), ColmapLensModels().size());
  for (size_t id = 0; id < Cases().size(); ++id)
    EXPECT_EQ(Cases()[id].model, ColmapLensModels()[id].name);
}

// The pinhole pictures that COLMAP makes must show what its pinhole cameras see. They do only if
// it reads the lens as the ray tracer, and so Lens::Project, does.
TEST_F(LensProjectTest, ColmapsUndistorterAgrees) {
  constexpr size_t kModelsOfEveryRelease = 11;
  for (size_t id = 2; id < kModelsOfEveryRelease; ++id) {
    SCOPED_TRACE(Cases()[id].model);
    if (Cases()[id].views > 1) continue;
    Write(kColmapBinary, Options(Cases()[id]));
    const fs::path twin = scratch / Cases()[id].model;
    RunProgram({"colmap", "image_undistorter", "--image_path", project / "images", "--input_path",
                project / "sparse/0", "--output_path", twin});
    View theirs = Must(LoadScene(twin)).train[0];
    const Photo truth = TraceExampleView({}, theirs.camera).photo;
    // COLMAP leaves black the pixels that lack a neighbour to interpolate with.
    for (size_t i = 0; i < theirs.photo.rgb.size(); i += 3) {
      theirs.photo.weight.push_back(theirs.photo.rgb[i] == 0 ? 0 : 255);
    }
    EXPECT_GT(Psnr(theirs.photo, truth), 36);
    const View ours = Load().train[0];
    EXPECT_GE(ours.camera.width * ours.camera.height,
              0.97 * theirs.camera.width * theirs.camera.height);
  }
}

TEST_F(LensProjectTest, NerfstudioNamesTheSameLenses) {
  for (const size_t id : {4, 5, 17}) {
    fs::remove_all(project);
    Write(kNerfstudio, Options(Cases()[id]));
    Must(WriteExampleScene(Options(Cases()[id]), kColmapBinary, scratch / "colmap"));
    ExpectSameViews(Load().train, Must(LoadScene(scratch / "colmap")).train);
  }
}

TEST_F(LensProjectTest, NerfstudiosOwnLenses) {
  const auto read = [&](const std::string& keys) {
    WriteText(project / "transforms.json",
              "{" + keys +
                  R"(, "w": 200, "h": 200, "fl_x": 100, "fl_y": 200, "frames": [{"file_path": "a",
                 "transform_matrix": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]}]})");
    return Must(ReadCapture(CaptureFiles(), project, ""));
  };
  const auto x_of = [](const Capture& capture, Vec3d ray) {
    return capture.LensOf(capture.photos()[0]).Project(ray).value_or(Vec2<double>{}).x;
  };
  // k4 multiplies r^8.
  EXPECT_NEAR(x_of(read(R"("distortion_params": [0, 0, 0, 1, 0, 0])"), {0.5, 0, 1}),
              150 + 50.0 / 256, 1e-9);
  const Capture aria =
      read(R"("camera_model": "FISHEYE624", "distortion_params": [0,0,0,0,0,0, 0.1,0, 0,0,0,0])");
  EXPECT_NEAR(x_of(aria, {std::sin(1), 0, std::cos(1)}), 230, 1e-9);
  const Capture eye = read(R"("camera_model": "VR180_R")");
  EXPECT_NEAR(x_of(eye, {1, 0, 0}), 200, 1e-9);
  EXPECT_NEAR(eye.photos()[0].Center().x, 0.032, 1e-12);
}

TEST_F(LensProjectTest, ACircularFisheyesBlackCornersAreNotTrainedOn) {
  Write(kColmapBinary, {.width = 120,
                        .height = 120,
                        .photos = 2,
                        .lens_model = "SIMPLE_FISHEYE",
                        .lens_parameters = {38, 60, 60}});
  Photo photo = FlatPhoto(120, 120, 200);
  for (int i = 0; i < 120 * 120; ++i) {
    const auto [y, x] = std::div(i, 120);
    if (std::hypot(x - 59.5, y - 59.5) > 63) std::fill_n(&photo.rgb[size_t{3} * i], 3, 0);
  }
  WritePng(project / "images/000.png", photo);
  const Scene scene = Load({.eval = true});
  ASSERT_EQ(scene.test.size(), 5);
  EXPECT_EQ(scene.views_per_photo, 5);
  for (const View& view : scene.test) {
    const PosedPhoto& source = scene.reconstruction.photos[0];
    EXPECT_EQ(view.photo_id, source.id);
    EXPECT_LT(Length((view.turn * source.rotation).z - view.camera.rotation.z), 1e-12);
    EXPECT_LT(Length(ShownUp(view) + source.rotation.y), 1e-12);
    EXPECT_GT(Psnr(view.photo, FlatPhoto(view.photo.width, view.photo.height, 200)), 60);
  }
}

TEST_F(LensProjectTest, AnOddSizeCostsAReducedPhotoNoSharpness) {
  const auto psnr = [&](int width, int height) {
    Write(kColmapBinary, {.width = width,
                          .height = height,
                          .photos = 2,
                          .points = 10,
                          .lens_model = "SIMPLE_RADIAL",
                          .lens_parameters = {140, 80, 60, -0.1}});
    const View view = Load({.eval = true, .resolution = 2}).test.at(0);
    const Camera fine = view.camera.Resized(2 * view.photo.width, 2 * view.photo.height);
    return Psnr(view.photo,
                ResizePhoto(TraceExampleView({}, fine).photo, view.photo.width, view.photo.height));
  };
  EXPECT_NEAR(psnr(161, 121), psnr(160, 120), 1.5);
}

TEST_F(LensProjectTest, AMildLensIsReducedFaithfullyByAnyFactor) {
  Write(kColmapBinary, {.width = 160,
                        .height = 120,
                        .photos = 2,
                        .points = 10,
                        .lens_model = "SIMPLE_RADIAL",
                        .lens_parameters = {140, 80, 60, -0.05}});
  for (const int width : {150, 120, 80, 56}) {
    const View view = Load({.eval = true, .resolution = width}).test.at(0);
    const Camera fine = view.camera.Resized(3 * view.photo.width, 3 * view.photo.height);
    EXPECT_GT(Psnr(view.photo, ResizePhoto(TraceExampleView({}, fine).photo, view.photo.width,
                                           view.photo.height)),
              43.5)
        << width;
  }
}

TEST_F(LensProjectTest, AnAbsurdLensIsReported) {
  Write(kColmapText);
  WriteText(Model("cameras.txt"), "1 SIMPLE_RADIAL 48 32 40 24 16 -4");
  EXPECT_THAT(Load().warnings, Contains(HasSubstr("loses most of the frame")));
  WriteText(Model("cameras.txt"), "1 SIMPLE_RADIAL 48 32 40 240 16 0.1");
  EXPECT_THAT(Refusal(), HasSubstr("cannot be undistorted"));
}

}  // namespace
}  // namespace splatkiln
