// Depth maps, from their files to the model.
#include <gmock/gmock.h>

#include <algorithm>

#include "core/capture/views/load_scene.h"
#include "core/cpu/backend.h"
#include "core/image/photo_ops.h"
#include "core/math/quantile.h"
#include "core/model/cameras.h"
#include "core/remedies/depth_seeds.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "tests/model/support.h"
#include "tests/remedies/example_depths.h"

namespace splatkiln {
namespace {

using testing::HasSubstr;

const ExampleOptions kOptions = {.width = 128, .height = 96, .photos = 20, .points = 600};

// The median over a view's depths of how far they are off, as a share. 1 if it has few.
double ErrorOf(const View& view) {
  const HeldPhoto photo = Must(view.Pixels());
  const DepthBytes depths = BytesOf(*photo).depths;
  if (depths.bytes == nullptr) return 1;
  const std::vector<float> truth =
      TraceExampleView(kOptions, view.camera.Resized(depths.width, depths.height)).depth;
  std::vector<double> errors;
  for (int i = 0; i < std::ssize(truth); ++i) {
    const float found = depths.At(i % depths.width, i / depths.width);
    if (found > 0) errors.push_back(std::abs(found * truth[i] - 1));
  }
  return errors.size() < truth.size() / 5 ? 1 : Quantile(std::move(errors), 0.5);
}

double WorstError(const Scene& scene) {
  return ErrorOf(std::ranges::max(scene.train, {}, ErrorOf));
}

// The maps, with `change(photo's number, value)` for each value.
DepthMapOf Changed(DepthKind kind, int (*change)(int, int)) {
  return [=](const MappedPhoto& photo) {
    GreyImage map = *ExampleDepthMaps(kOptions, kind)(photo);
    for (uint16_t& value : map.values) value = change(std::stoi(photo.name), value);
    return map;
  };
}

TEST(DepthTest, EitherKindOfMapPutsSeedsOnTheSurfaces) {
  for (const DepthKind kind : {DepthKind::kInverse, DepthKind::kMillimetres}) {
    Scene scene = MakeExampleScene(kOptions);
    EXPECT_EQ(Must(AddDepthMaps(ExampleDepthMaps(kOptions, kind), scene)), 17);
    const auto seeds = Must(DepthSeeds(scene, {.max_gaussians = 2 * 17 * 100}));
    ASSERT_GT(seeds.size(), 1300);
    EXPECT_LT(Quantile(DepthErrors(scene.train[0].camera, {seeds.data(), 70}), 0.9), 0.02);
  }
}

TEST(DepthTest, ASensorsUnitAlsoServesAMapThatShowsNoPoints) {
  Scene scene = MakeExampleScene(kOptions);
  const Camera& blank = scene.train[0].camera;
  std::erase_if(scene.points,
                [&](const SeedPoint& point) { return PixelOf(blank, point.position).has_value(); });
  Scene relative = scene;
  Must(AddDepthMaps(ExampleDepthMaps(kOptions, DepthKind::kMillimetres), scene));
  EXPECT_LT(ErrorOf(scene.train[0]), 0.015);
  Must(AddDepthMaps(ExampleDepthMaps(kOptions, DepthKind::kInverse), relative));
  EXPECT_TRUE(relative.train[0].photo.depths.bytes.empty());
}

TEST(DepthTest, MapsAreReadRightHoweverTheyWereStretched) {
  const auto in_own_unit = [](int photo, int value) { return value * 10 / (10 + photo); };
  const auto from_own_zero = [](int photo, int value) { return value - 1000 - 20 * photo; };
  const auto negative = [](int /*photo*/, int value) { return UINT16_MAX - value; };
  for (const DepthMapOf& maps :
       {Changed(DepthKind::kMillimetres, in_own_unit),
        Changed(DepthKind::kMillimetres, from_own_zero), Changed(DepthKind::kInverse, negative)}) {
    Scene scene = MakeExampleScene(kOptions);
    Must(AddDepthMaps(maps, scene));
    EXPECT_LT(WorstError(scene), 0.015);
  }
}

TEST(DepthTest, MapsThatShowNoDepthAreNotUsed) {
  Scene scene = MakeExampleScene(kOptions);
  const auto blank = [](int /*photo*/, int /*value*/) { return 900; };
  EXPECT_EQ(Must(AddDepthMaps(Changed(DepthKind::kInverse, blank), scene)), 0);
  const auto noise = [](int /*photo*/, int value) { return int(Random(value).Bits() % 65536); };
  EXPECT_EQ(Must(AddDepthMaps(Changed(DepthKind::kInverse, noise), scene)), 0);
  EXPECT_FALSE(scene.has_depths);
}

TEST(DepthTest, TheLossBringsSurfacesNearerTheTruthThanSeedsAlone) {
  const ExampleOptions options = {.width = 64, .height = 48, .photos = 12};
  Scene scene = MakeExampleScene(options);
  Must(AddDepthMaps(ExampleDepthMaps(options, DepthKind::kMillimetres), scene));
  const auto backend = OpenCpuBackend();
  const auto error_with = [&](Knobs knobs) {
    knobs.insert({{"iterations", 1500}, {"max_gaussians", 2000}});
    const Recipe recipe = Must(MakeRecipe(Preset::kFast, scene, knobs));
    const Model seeds = SeedModel(scene, recipe, Must(DepthSeeds(scene, recipe)));
    const auto trainer = Must(Trainer::Start(*backend, scene, recipe, seeds));
    while (!trainer->done()) Must(trainer->Advance());
    std::vector<float> errors;
    for (const View& view : scene.test) {
      const Frame frame = Must(trainer->renderer().Render(view.camera, {.surface = true}));
      const std::vector<float> truth = TraceExampleView(options, view.camera).depth;
      for (size_t i = 0; i < truth.size(); ++i)
        errors.push_back(std::abs(frame.surface_depth[i] / truth[i] - 1));
    }
    return Quantile(std::move(errors), 0.9);
  };
  EXPECT_LT(error_with({}), 0.9 * error_with({{"depth_weight", 0}}));
}

using DepthFileTest = FolderTest;

TEST_F(DepthFileTest, MapsGoThroughTheirPhotosLensAlsoOnDemand) {
  const std::pair<std::string, std::vector<double>> lenses[] = {
      {"OPENCV", {110, 110, 64, 48, -0.3, 0.08, 0, 0}},
      {"OPENCV_FISHEYE", {45, 45, 64, 48, 0, 0, 0, 0}},
      {"EQUIRECTANGULAR", {192, 96}}};
  for (const auto& [model, parameters] : lenses) {
    ExampleOptions options = kOptions;
    if (model == "EQUIRECTANGULAR") options.width = 192;
    options.lens_model = model;
    options.lens_parameters = parameters;
    Must(WriteExampleScene(options, ExampleFormat::kColmapBinary, Path(model)));
    Scene scene = Must(LoadScene(Path(model), {.photo_memory = 300'000}));
    Must(AddDepthMaps(ExampleDepthMaps(options, DepthKind::kMillimetres), scene));
    EXPECT_LT(WorstError(scene), 0.025) << model;
    ASSERT_TRUE(scene.train.front().source && !scene.train.back().source);
    EXPECT_EQ(scene.train[0].PixelBytes(), ByteCount(*Must(scene.train[0].Pixels())));
  }
}

TEST_F(DepthFileTest, AMapIsFoundByItsPhotosNameWithinTheRootAndKeepsAllItsBits) {
  MappedPhoto photo = {"left/a.jpg", {.width = 30, .height = 20}};
  const GreyImage map = {3, 2, {0, 1, 255, 256, 1250, 65535}};
  Put("a.png", GreyPng(map));
  EXPECT_EQ(Must(ReadDepthFile(photo, Path(""), Path(""))).values, map.values);
  EXPECT_TRUE(
      absl::IsPermissionDenied(ReadDepthFile(photo, Path("root/.."), Path("root")).status()));
  EXPECT_THAT(ReadDepthFile(photo, Path("none"), {}).status().message(),
              HasSubstr("a.png is missing"));
  photo.lens.height = 45;
  EXPECT_THAT(ReadDepthFile(photo, Path(""), {}).status().message(), HasSubstr("the map is 3x2"));
  Put("a.png", Must(EncodePng({1, 1, {1, 2, 3}})));
  EXPECT_THAT(ReadDepthFile(photo, Path(""), {}).status().message(), HasSubstr("in colour"));
}

TEST_F(DepthFileTest, AnUprightMapIsTurnedToAPhotoThatIsStoredOnItsSide) {
  const Photo stored = {2, 1, {1, 1, 1, 2, 2, 2}};
  for (const int orientation : {6, 8}) {
    Put("a.png", Must(EncodePng(TurnPhoto(stored, orientation))));
    const MappedPhoto photo = {"a.jpg", {.width = 20, .height = 10}, orientation};
    EXPECT_THAT(Must(ReadDepthFile(photo, Path(""), {})).values, testing::ElementsAre(257, 514));
  }
}

}  // namespace
}  // namespace splatkiln
