// --distance, --upright with GPS, and --max-megabytes.
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/known_length.h"
#include "common/programs.h"
#include "core/capture/readers/colmap_project.h"
#include "core/example/example_scene.h"
#include "core/image/photo_codec.h"
#include "core/posing/frame.h"
#include "core/results/scale/marks.h"
#include "tests/must.h"
#include "tests/service/support.h"

namespace splatkiln {
namespace {

using namespace std::string_literals;
using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

TEST(KnownLength, NamesMayHoldCommasAndBeNumbers) {
  const KnownLength known = Must(ParseKnownLength("a, b.jpg,1,2.5, 007,3,4,0.5"));
  EXPECT_EQ(known.marks[0].photo, "a, b.jpg");
  EXPECT_EQ(known.marks[0].y, 2.5);
  EXPECT_EQ(known.marks[1].photo, "007");
  EXPECT_EQ(known.length, 0.5);
  for (const char* wrong :
       {"", "a,1,2,b,3,4", "a,1,2,b,3,4,0", "a,1,2,b,-3,4,1", "a,1,2,b,3,4,2m", "a,1,2,,3,4,1",
        "a,nan,2,b,3,4,1", "a,1,2,b,3,4,1e30", "a,1,2,b,3,4,1e-30"}) {
    EXPECT_FALSE(ParseKnownLength(wrong).ok()) << wrong;
  }
}

TEST(Marks, CountAsThePhotoIsShownInEachOrientation) {
  Scene scene = MakeExampleScene({.width = 16, .height = 12, .photos = 3, .points = 1});
  // The stored pixel 3,5 of a file that is twice the lens's size.
  const std::array<Vec2<double>, 8> shown = {
      {{3, 5}, {28, 5}, {28, 18}, {3, 18}, {5, 3}, {18, 3}, {18, 28}, {5, 28}}};
  for (int tag = 1; tag <= 8; ++tag) {
    scene.files.assign(3, {32, 24, {.orientation = tag}});
    const auto [x, y] = shown[tag - 1];
    const Sight sight =
        Must(FindSights(scene, {{{{"images/001.PNG", x, y}, {"002", 0, 0}}}, 1}))[0];
    EXPECT_EQ(sight.view->name, "001.png");
    EXPECT_NEAR(sight.view->camera.ToPixel(sight.direction).x, 1.75, 1e-9) << tag;
    EXPECT_NEAR(sight.view->camera.ToPixel(sight.direction).y, 2.75, 1e-9) << tag;
  }
}

TEST(GivenPoses, GoOntoTheMapByGpsAndStandByGravity) {
  // The world's x is east, its y north and its z up, and a unit is ten metres.
  constexpr double kMetresEast = 111'319.5,
                   kMetresNorth = 110'574.3;  // In a degree, at the equator.
  const ExampleOptions options = {.width = 16, .height = 12, .points = 1};
  Scene scene = MakeExampleScene(options);
  const Similarity tumble = {Normalized(Quatd{0.3, -0.5, 0.7, 0.2}), 0.2, {3, -7, 2}};
  scene.files.resize(options.photos);
  for (View& view : scene.train) {
    const Vec3d metres = view.camera.Center() * 10;
    scene.files[view.photo_id].tags.gps = {metres.y / kMetresNorth, 20 + metres.x / kMetresEast,
                                           100 + metres.z};
    view.camera = tumble.Apply(view.camera);
  }
  Model model;
  model.Resize(1);
  const posing::GivenFrame frame = posing::FrameOfGivenPoses(scene, model);
  const Similarity from_world = tumble.Then(frame.turn);
  EXPECT_LT(Length(from_world.Apply(Vec3d{1, 2, 3}) - from_world.translation - Vec3d{10, -30, 20}),
            0.01);
  const posing::Georeference at = frame.georeference(tumble.Apply(Vec3d{1, 0, 0}));
  EXPECT_NEAR((at.longitude - 20) * kMetresEast, 10, 0.01);
  EXPECT_NEAR(at.latitude * kMetresNorth, 0, 0.01);
  EXPECT_NEAR(at.height, 100, 0.01);

  const Vec3d down = Normalized(Vec3d{1, 1, 1});
  for (const View& view : scene.train)
    scene.files[view.photo_id].tags = {.gravity = view.camera.rotation * down};
  const posing::GivenFrame by_gravity = posing::FrameOfGivenPoses(scene, model);
  EXPECT_LT(Length(by_gravity.turn.Apply(down) - Vec3d{0, 1, 0}), 1e-9);
  EXPECT_FALSE(by_gravity.georeference);
}

class Arranging : public testing::Test {
 protected:
  Finished Splatkiln(const Words& arguments) const {
    return RunProgram(Join({SiblingProgram("splatkiln")}, arguments),
                      {"XDG_CACHE_HOME=" + (folder_ / "cache").string()});
  }
  Finished Run(const Words& flags, int code = 0) const {
    Finished run = Splatkiln(
        Join({"run", scene_, "-o", out_, "--force", "--backend=cpu", "--eval", "--iterations=150"},
             flags));
    EXPECT_EQ(run.code, code) << run.err;
    return run;
  }
  std::string File(const char* name) const { return Must(ReadWholeFile(out_ / name)); }
  double Psnr() const { return json::parse(File("metrics.json"))["psnr"]; }
  double PsnrOf(const char* name) const {
    return json::parse(Splatkiln({"eval", out_ / name, scene_, "--json"}).out)["psnr"];
  }
  Vec3d CenterOf(const std::string& photo) const {
    for (const json& camera : json::parse(File("cameras.json"))) {
      const json& at = camera["position"];
      if (camera["img_name"] == photo) return {at[0], at[1], at[2]};
    }
    return {NAN, NAN, NAN};
  }

  // What a pixel of a photo shows, in the ray tracer's world.
  static Vec3d SpotAt(const Lens& lens, int photo, Vec2<double> pixel) {
    const Camera camera = ExampleCamera({}, photo);
    const Vec3d ray = camera.rotation.TransposeTimes(
        lens.Unproject({pixel.x + 0.5, pixel.y + 0.5}, lens.FieldLimit()).value());
    return camera.Center() +
           ray * TraceRay(camera.Center(), ray, Surroundings::kGroundAndDome).value().distance;
  }
  // Of the result against the ray tracer's world, between two cameras.
  double Scale() const {
    return Length(CenterOf("001.png") - CenterOf("007.png")) /
           Length(ExampleCamera({}, 1).Center() - ExampleCamera({}, 7).Center());
  }

  const TestFolder folder_;
  const fs::path scene_ = folder_ / "scene", out_ = folder_ / "out";
};

TEST_F(Arranging, DistanceScalesThroughADistortedTurnedAndResizedPhoto) {
  const auto options = [](double size) {
    return ExampleOptions{
        .width = int(96 * size),
        .height = int(72 * size),
        .scale = 7,
        .lens_model = "OPENCV",
        .lens_parameters = {86 * size, 86 * size, 48 * size, 36 * size, -0.15, 0.03, 0, 0}};
  };
  Must(WriteExampleScene(options(2.5), ExampleFormat::kColmapBinary, scene_));
  ExampleOptions calibrated = options(0.25);
  Must(WriteExampleScene(calibrated, ExampleFormat::kColmapBinary, folder_ / "small"));
  fs::copy(folder_ / "small/sparse/0/cameras.bin", scene_ / "sparse/0",
           fs::copy_options::overwrite_existing);
  const fs::path turned = scene_ / "images/005.png";
  const std::string jpeg = Must(EncodeJpeg(Must(DecodePhoto(Must(ReadWholeFile(turned)))), 100));
  PutFile(turned,
          "\xFF\xD8\xFF\xE1\0\x22"
          "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"s +
              jpeg.substr(2));

  const Lens lens =
      Must(Lens::Make(*FindColmapLensModel("OPENCV"), 240, 180, options(2.5).lens_parameters));
  const double length = Length(SpotAt(lens, 14, {120, 85}) - SpotAt(lens, 5, {40, 150}));
  const Finished run =
      Run({"--resolution=160", "--upright", "--export=spz",
           absl::StrFormat("--distance=014.png,120,85,005.png,29,40,%f", 0.4 * length)});
  EXPECT_THAT(run.err, Not(HasSubstr("scale")));
  EXPECT_NEAR(Scale() / 0.4, 1, 0.005);
  EXPECT_NEAR(json::parse(File("placement.json"))["scale"].get<double>(), Scale() / 7, 1e-4);
  EXPECT_NEAR(PsnrOf("model.spz"), PsnrOf("model.ply"), 0.5);
}

TEST_F(Arranging, FoundPosesFollowTheDistance) {
  Must(WriteExampleScene({.width = 256, .height = 192}, ExampleFormat::kBarePhotos, scene_));
  for (int i = 10; i < 24; ++i) RemoveTree(scene_ / absl::StrFormat("images/%03d.png", i));
  const Lens lens =
      Must(Lens::Make(*FindColmapLensModel("PINHOLE"), 256, 192, {230.4, 230.4, 128, 96}));
  const double length = Length(SpotAt(lens, 3, {128, 90}) - SpotAt(lens, 4, {40, 130}));
  const Finished run =
      Run({absl::StrFormat("--distance=003.png,128,90,004.png,40,130,%f", 100 * length)});
  EXPECT_THAT(run.err, Not(HasSubstr("scale")));
  EXPECT_NEAR(Scale(), 100, 1);  // Less than one of these few pixels.
  const Capture poses = Must(ReadLargestColmapModel(CaptureFiles(), {out_ / "sparse/0"}, true));
  for (const PosedPhoto& photo : poses.photos())
    EXPECT_LT(Length(photo.Center() - CenterOf(photo.name)), 0.01);
  EXPECT_NEAR(PsnrOf(""), Psnr(), 0.05);
}

TEST_F(Arranging, AResultInItsCapturesFolderLeavesTheCapturesPosesWhereTheyAre) {
  Must(WriteExampleScene({.width = 48, .height = 36}, ExampleFormat::kColmapBinary, out_));
  ASSERT_EQ(Splatkiln({"run", out_, "-o", out_, "--backend=cpu", "--eval", "--iterations=50",
                       "--upright"})
                .code,
            0);
  EXPECT_NEAR(json::parse(Splatkiln({"eval", out_, out_, "--json"}).out)["psnr"], Psnr(), 0.05);
}

TEST_F(Arranging, ViewersNearPlaneIsJudgedAtTheModelsOwnScale) {
  Must(WriteExampleScene({.width = 48, .height = 36, .scale = 0.001}, ExampleFormat::kColmapBinary,
                         scene_));
  const std::string marks = "--distance=003.png,24,18,004.png,8,26,";
  EXPECT_THAT(Run({}).err, HasSubstr("viewers which clip"));
  EXPECT_THAT(Run({marks + "2"}).err, Not(HasSubstr("viewers which clip")));
}

TEST_F(Arranging, ABudgetIsMetForAModelThatTheDeviceCannotTrainWhole) {
  Must(WriteExampleScene({.width = 64, .height = 48, .points = 6000}, ExampleFormat::kColmapBinary,
                         scene_));
  const Finished run = Run({"--iterations=100", "--blocks=6", "--max-gaussians=8000",
                            "--memory-limit-mib=3", "--max-megabytes=0.05"});
  EXPECT_THAT(run.err, HasSubstr("had no room"));
  EXPECT_THAT(SizeOrZero(out_ / "model.sog"), testing::AllOf(testing::Gt(0), testing::Le(50'000)));
}

TEST_F(Arranging, BadMarksAndBudgetsAreRefusedBeforeTraining) {
  Must(WriteExampleScene(
      {.width = 48, .height = 36, .photos = 9, .surroundings = Surroundings::kNone},
      ExampleFormat::kColmapBinary, scene_));
  for (const auto& [flag, cause] : std::vector<std::pair<std::string, std::string>>{
           {"--distance=099.png,24,18,001.png,24,18,1",
            "099.png: no photo of that name has a pose"},
           {"--distance=002.png,24,18,001.png,24,36,1", "outside the photo, which is 48x36"},
           {"--distance=002.png,24,18,001.png,0,0,1", "pixel 0,0 is masked or clear"},
           {"--distance=002.png,24,18,002.png,25,18,1", "both marks are on one spot"},
           {"--max-megabytes=3", "no room for a model"}}) {
    EXPECT_THAT(Run({flag, "--export=html"}, 1).err,
                testing::AllOf(HasSubstr(cause), Not(HasSubstr("training "))));
  }
  EXPECT_THAT(Run({"--distance=1.5"}, 2).err, HasSubstr("PHOTO,X,Y,PHOTO,X,Y,LENGTH"));
}

TEST_F(Arranging, ABudgetHoldsForEachWebExportAndLeavesTheModelWhole) {
  Must(WriteExampleScene({.width = 64, .height = 48, .photos = 16, .points = 6000},
                         ExampleFormat::kColmapBinary, scene_));
  Run({"--upright"});
  const std::string whole = File("model.ply");
  Run({"--upright", "--max-megabytes=0.05", "--export=sog,spz,las"});
  EXPECT_TRUE(File("model.ply") == whole);
  EXPECT_GT(SizeOrZero(out_ / "model.las"), 50'000);
  for (const char* name : {"model.sog", "model.spz"}) {
    EXPECT_THAT(SizeOrZero(out_ / name), testing::AllOf(testing::Gt(42'000), testing::Le(50'000)))
        << name;
    EXPECT_GT(PsnrOf(name), Psnr() - 1.5) << name;
  }

  const std::string sog = File("model.sog");
  for (const char* held_out : {"000.png", "008.png"})
    fs::copy(scene_ / "images/003.png", scene_ / "images" / held_out,
             fs::copy_options::overwrite_existing);
  Run({"--upright", "--max-megabytes=0.05"});
  EXPECT_TRUE(File("model.sog") == sog);
}

TEST_F(Arranging, ABudgetCountsAPagesViewerAndAddsNothingAboutACutOut) {
  Must(WriteExampleScene({.width = 64, .height = 48, .points = 20'000},
                         ExampleFormat::kColmapBinary, scene_));
  Run({"--cut-out", "--max-megabytes=0.05", "--export=splat"});
  EXPECT_LE(SizeOrZero(out_ / "model.splat"), 50'000);
  EXPECT_NEAR(PsnrOf("model.splat"), PsnrOf("model.ply"), 0.3);
  Run({"--max-megabytes=4.35", "--export=html", "--iterations=30"});
  EXPECT_THAT(SizeOrZero(out_ / "model.html"),
              testing::AllOf(testing::Gt(4'320'000), testing::Le(4'350'000)));
}

}  // namespace
}  // namespace splatkiln
