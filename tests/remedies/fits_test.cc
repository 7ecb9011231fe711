// Each fit against a perfect model: the ray tracer.
#include <gmock/gmock.h>

#include "core/capture/small_views.h"
#include "core/math/pose_change.h"
#include "core/math/quantile.h"
#include "core/remedies/stereo_points.h"
#include "core/train/looks/exposure.h"
#include "core/train/looks/transients.h"
#include "tests/model/support.h"
#include "tests/remedies/example_depths.h"
#include "tests/remedies/flaws.h"

namespace splatkiln {
namespace {

const ExampleOptions kOptions = {.width = 128, .height = 96, .photos = 20, .points = 600};

const Scene& Clean() {
  static const Scene kScene = MakeExampleScene(kOptions);
  return kScene;
}

Frame Trace(const Camera& camera) {
  const TracedPhoto traced = TraceExampleView(kOptions, camera);
  Frame frame = {
      camera.width, camera.height, {}, std::vector<float>(traced.depth.size(), 1), traced.depth};
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x)
      frame.color.push_back(ReadPixel(BytesOf(traced.photo), x, y, {}).color);
  }
  return frame;
}

// The root mean square of what the fitted exposures leave, in levels of 255.
double ErrorAfterFitting(const Scene& scene, bool with_shading) {
  double squares = 0;
  for (const View& view : scene.train) {
    const Frame render = Trace(view.camera);
    const Exposure fit = FitExposure(view.photo, {}, render, with_shading);
    const cv::Mat1f error = FindDisagreement(view, render, fit, {}).error;
    squares += error.dot(error) / double(error.total());
  }
  return 255 * std::sqrt(squares / double(scene.train.size()) / 3);
}

TEST(ExposureTest, ALevelExplainsGainsAndCasts) {
  Scene scene = Clean();
  VaryExposure(scene);
  EXPECT_LT(ErrorAfterFitting(scene, false), 1);
}

TEST(ExposureTest, OnlyShadingExplainsVignetting) {
  Scene scene = Clean();
  VaryVignetting(scene);
  EXPECT_LT(ErrorAfterFitting(scene, true), 1);
  EXPECT_GT(ErrorAfterFitting(scene, false), 3);
}

TEST(ExposureTest, TheCaptureKeepsItsAverageLookAndWhatNeighborsShare) {
  const auto first_anchored = [](const Neighbors& neighbors) {
    std::vector<Exposure> exposures(4);
    exposures[0] = exposures[1] = {{0.4F, 0.4F, 0.2F}, {0, 0, 0.6F}};
    AnchorExposures(absl::MakeSpan(exposures), neighbors);
    return exposures[0];
  };
  const Exposure shared = first_anchored({{1}, {0}, {3}, {2}});
  EXPECT_LT(Length(shared.level) + Length(shared.shading), 1e-5);
  for (const Neighbors& unlike : {Neighbors(), Neighbors{{2}, {3}, {0}, {1}}}) {
    EXPECT_LT(Length(first_anchored(unlike).level - Vec3f{0.2F, 0.2F, 0.1F}), 1e-5);
    EXPECT_NEAR(first_anchored(unlike).shading.z, 0.3, 1e-5);
  }
}

TEST(ExposureTest, ABlackPhotoIsLeftAlone) {
  Photo photo = Clean().train[0].photo;
  std::ranges::fill(photo.rgb, 0);
  EXPECT_EQ(Length(FitExposure(photo, {}, Trace(Clean().train[0].camera), false).level), 0);
}

TEST(TransientTest, SheenAndTheModelsHazeAreNoPassersBy) {
  const auto masked_share = [](bool in_photo, float softness) {
    std::vector<Disagreement> all;
    for (View view : Clean().train) {
      Frame render = Trace(view.camera);
      for (size_t p = 0; all.empty() && p < render.color.size(); ++p) {
        const auto [y, x] = std::div(int(p), render.width);
        const float within =
            Clamp((30 - std::hypotf(float(x - 64), float(y - 60))) / softness, 0.F, 1.F);
        uint8_t& red = view.photo.rgb[3 * p];
        if (in_photo) red = uint8_t(std::lerp(float(red), 255.F, within));
        if (!in_photo) render.color[p].x = std::lerp(render.color[p].x, 1.F, within);
      }
      all.push_back(FindDisagreement(view, render, {}, {}));
    }
    return MaskedShare(MaskTransients(all, 0, FindNeighbors(Clean().train, 8)[0], 2));
  };
  EXPECT_GT(masked_share(/*in_photo=*/true, /*softness=*/1), 0.15);
  EXPECT_EQ(masked_share(/*in_photo=*/true, /*softness=*/25), 0);
  EXPECT_EQ(masked_share(/*in_photo=*/false, /*softness=*/25), 0);
}

TEST(TransientTest, PatchesAreMaskedButNotWhatTheModelGetsWrongEverywhere) {
  Scene scene = Clean();
  PastePatches(scene);
  std::vector<Disagreement> all;
  for (const View& view : scene.train) {
    Frame render = Trace(view.camera);
    for (size_t p = 0; p < render.color.size(); ++p) {
      const auto [y, x] = std::div(int(p), render.width);
      const Vec3d point = Unproject<double>(view.camera, {x + 0.5, y + 0.5}, render.depth[p]);
      if (view.camera.rotation.TransposeTimes(point - view.camera.translation).x > 2)
        render.color[p] = {1, 0, 1};
    }
    all.push_back(FindDisagreement(view, render, {}, {}));
  }
  const Neighbors neighbors = FindNeighbors(scene.train, 8);
  double patched = 0, untouched = 0;
  for (size_t i = 0; i < all.size(); ++i)
    (i % 3 == 0 ? patched : untouched) += MaskedShare(MaskTransients(all, i, neighbors[i], 2));
  EXPECT_GT(patched / 6, 0.07);  // Six photos, of which patches cover up to 15%.
  EXPECT_LT(untouched / 11, 0.01);

  const int nearest = neighbors[3][0];
  EXPECT_EQ(MaskedShare(MaskTransients(all, 3, {nearest}, 2)), 0);
  EXPECT_GT(MaskedShare(MaskTransients(all, 3, {nearest}, 1)), 0.03);
}

TEST(ReduceTest, KeepsEveryFaceOfACube) {
  Scene scene;
  for (int i = 0; i < 9; ++i) {
    scene.train.push_back(Clean().train[i]);
    scene.train.back().name = std::to_string(i);
    scene.train.back().photo_id = i / 3;
  }
  const auto names = [&](size_t count) {
    std::string joined;
    for (const View& view : Reduce(scene, 100, count).train) joined += view.name;
    return joined;
  };
  EXPECT_EQ(names(3), "048");
  EXPECT_EQ(names(100), "012345678");
}

TEST(StereoTest, PointsLieOnTheSurfacesWhateverTheExposure) {
  Scene scene = MakeExampleScene({.width = 128, .height = 96, .photos = 48, .points = 0});
  VaryExposure(scene);
  for (View& view : scene.test) view = {};  // Reading one would crash.
  Must(FindStereoPoints({.max_gaussians = 2 * 42 * 200, .start = {.stereo_seeds = true}}, scene));
  ASSERT_GT(scene.stereo_points.size(), 42 * 100);
  const auto first_views = absl::MakeConstSpan(scene.stereo_points).first(100);
  EXPECT_LT(Quantile(DepthErrors(scene.train[0].camera, first_views), 0.7), 0.05);
}

TEST(StereoTest, FindsNoneWhereItIsNotWantedOrHasNothingToMatch) {
  const auto count = [](Scene scene, const Recipe& recipe) {
    Must(FindStereoPoints(recipe, scene));
    return scene.stereo_points.size();
  };
  constexpr Recipe kFast = {.max_gaussians = 400, .start = {.stereo_seeds = true}};
  Scene bare = Clean();
  bare.points.clear();
  EXPECT_GT(count(bare, kFast), 0);
  EXPECT_EQ(count(Clean(), kFast), 0);
  EXPECT_EQ(count(bare, {}), 0);
  EXPECT_EQ(count(bare, {.start = {.random_start = true, .stereo_seeds = true}}), 0);
  EXPECT_EQ(count({.train = {bare.train[0]}}, kFast), 0);
  EXPECT_EQ(count({.train = std::vector<View>(8, bare.train[0])}, kFast), 0);
  for (View& view : bare.train) std::ranges::fill(view.photo.rgb, 90);
  EXPECT_EQ(count(bare, kFast), 0);
}

TEST(StereoTest, CanBeCancelled) {
  Scene bare = Clean();
  bare.points.clear();
  EXPECT_TRUE(absl::IsCancelled(
      FindStereoPoints({.start = {.stereo_seeds = true}}, bare, [] { return true; })));
}

}  // namespace
}  // namespace splatkiln
