// Photos that are decoded on demand, and the budget of a card.
#include <cstdlib>
#include <future>
#include <set>

#include "common/files.h"
#include "core/backend/device_memory.h"
#include "core/capture/photos_ahead.h"
#include "core/cpu/backend.h"
#include "core/results/evaluate/evaluation.h"
#include "core/train/capture_mark.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "cuda/backend.h"
#include "tests/capture/support.h"

namespace splatkiln {
namespace {

constexpr size_t kPhotoBytes = size_t{3} * 96 * 64;

class OnDemandTest : public SceneTest {
 protected:
  static constexpr uint64_t kRoom = 4 * kPhotoBytes;

  struct Trained {
    splatkiln::Model model;
    double psnr;
  };

  static absl::StatusOr<Trained> Train(Backend& backend, const Scene& scene, Knobs knobs = {}) {
    knobs.insert({{"iterations", 120}, {"max_gaussians", 800}});
    const Recipe recipe = Must(MakeRecipe(Preset::kFast, scene, knobs));
    const auto trainer = Must(Trainer::Start(backend, scene, recipe, SeedModel(scene, recipe)));
    while (!trainer->done()) {
      if (const auto progress = trainer->Advance(); !progress.ok()) return progress.status();
    }
    return Trained{Must(trainer->ExportModel()),
                   Must(Evaluate(trainer->renderer(), scene.test, scene.background)).mean.psnr};
  }

  ExampleOptions example_ = {.width = 96, .height = 64, .photos = 12, .points = 400};
};

TEST_F(OnDemandTest, ViewsHaveTheSamePixelsWithinTheBound) {
  const std::vector<std::pair<std::string, std::vector<double>>> lenses = {
      {"PINHOLE", {}},
      {"SIMPLE_RADIAL", {80, 48, 32, 0.1}},
      {"OPENCV_FISHEYE", {30, 30, 48, 32, 0, 0, 0, 0}}};
  for (const auto& lens : lenses) {
    std::tie(example_.lens_model, example_.lens_parameters) = lens;
    Write(kColmapBinary, example_);
    const Scene whole = Load({.eval = true}), lazy = Load({.eval = true, .photo_memory = kRoom});
    ASSERT_EQ(lazy.train.size(), whole.train.size());
    std::vector<const View*> order;
    order.reserve(lazy.train.size());
    for (const View& view : lazy.train) order.push_back(&view);
    PhotosAhead ahead(order);
    size_t held = 0;
    for (size_t i = 0; i < whole.train.size(); ++i) {
      const View& view = lazy.train[i];
      const HeldPhoto pixels = Must(ahead.Take(view));
      const Photo &actual = *pixels, &expected = whole.train[i].photo;
      EXPECT_TRUE(std::tie(actual.rgb, actual.weight, actual.shift) ==
                  std::tie(expected.rgb, expected.weight, expected.shift))
          << lens.first << " " << view.name;
      EXPECT_EQ(view.PixelBytes(), ByteCount(expected));
      if (!view.source) held += ByteCount(view.photo);
      EXPECT_TRUE(!view.source || view.photo.width <= View::kThumbnailSide);
    }
    EXPECT_LE(held, kRoom);
    EXPECT_TRUE(IsSameCapture(MarkOf(lazy), MarkOf(whole)));
  }
}

TEST_F(OnDemandTest, TrainingGivesTheSameBits) {
  example_.surroundings = Surroundings::kNone;
  Write(kColmapBinary, example_);
  const auto backend = OpenCpuBackend();
  const Knobs size = {{"target_gaussians", 800}};
  const Trained whole = Must(Train(*backend, Load({.eval = true}), size));
  const Trained lazy = Must(Train(*backend, Load({.eval = true, .photo_memory = kRoom}), size));
  EXPECT_EQ(lazy.model.opacity_logit, whole.model.opacity_logit);
  EXPECT_EQ(lazy.psnr, whole.psnr);
}

TEST_F(OnDemandTest, CudaStreamsThem) {
  const auto backend = OpenCudaBackend();
  if (!backend.ok() && std::getenv("SPLATKILN_REQUIRE_CUDA") == nullptr) GTEST_SKIP();
  ASSERT_EQ(backend.status(), absl::OkStatus());
  example_.photos = 160;
  Write(kColmapBinary, example_);
  const double whole = Must(Train(**backend, Load({.eval = true}))).psnr;
  const Scene lazy = Load({.eval = true, .photo_memory = kRoom});
  // The second leaves room for only some of the photos.
  for (const double mebibytes : {0, 4})
    EXPECT_NEAR(Must(Train(**backend, lazy, {{"memory_limit_mib", mebibytes}})).psnr, whole, 0.3);
}

TEST_F(OnDemandTest, APhotoThatChangesOrGoesIsNamed) {
  Write(kColmapBinary, example_);
  const Scene scene = Load({.eval = true, .photo_memory = kRoom});
  const auto error = [&] { return Train(*OpenCpuBackend(), scene).status().ToString(); };
  Photo clear = FlatPhoto(96, 64, 0);
  clear.alpha.assign(kPhotoBytes / 3, 9);
  WritePng(project / "images/001.png", clear);
  EXPECT_THAT(error(), HasSubstr("images/001.png: this photo or its mask changed"));
  RemoveTree(project / "images/001.png");
  EXPECT_THAT(error(), HasSubstr("images/001.png"));
}

TEST(PhotosAheadTest, DecodesEachOnceAndNeverFarAhead) {
  std::atomic<int> decoded = 0;
  std::vector<View> views(5000);
  std::vector<const View*> order;
  for (View& view : views) {
    const auto decode = [&decoded, width = int(order.size())] {
      ++decoded;
      return Photo{width};
    };
    view.source = std::make_shared<PhotoSource>(PhotoSource{decode, size_t{1} << 50});
    order.push_back(&view);
  }
  {
    PhotosAhead ahead(order);
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(Must(ahead.Take(views[i]))->width, i);
      if (i % 10 == 0) ahead.Expect({&order[i + 1], &order[i + 20]});
    }
    EXPECT_EQ(Must(ahead.Take(views[4000]))->width, 4000);
  }
  EXPECT_THAT(decoded.load(), testing::AnyOf(101, 102));  // Memory has room for only one.
}

TEST_F(OnDemandTest, APlanThatChangesGivesTheRightPhotos) {
  Write(kColmapBinary, example_);
  const Scene whole = Load({}), lazy = Load({.photo_memory = 1});
  PhotosAhead ahead;
  for (size_t i = 0; i + 1 < lazy.train.size(); ++i) {
    ahead.Expect({&lazy.train[i], &lazy.train[0], &lazy.train[i + 1]});
    EXPECT_EQ(Must(ahead.Take(lazy.train[i]))->rgb, whole.train[i].photo.rgb);
  }
}

class PhotoTurnsTest : public OnDemandTest {
 protected:
  static constexpr int kSteps = 600, kHeld = 5;

  // The views of a run on a device whose photos come after `decoding` times a step's own time.
  std::vector<int> Run(double decoding, int steps = kSteps, int full_size_at = 0) {
    Write(kColmapBinary, example_);
    const Scene scene = Load({.photo_memory = 1});
    const Recipe recipe = Must(MakeRecipe(
        Preset::kFast, scene, {{"iterations", steps}, {"full_size_iter", full_size_at}}));
    Schedule schedule(recipe, scene, TrainingFrame::Of(scene));
    PhotoTurns turns(scene.train, steps, {});
    std::vector<int> views;
    std::set<int> since_weighing;
    for (int step = 0; step < steps;) {
      constexpr int kRun = 6;
      const int before = turn_;
      for (int i = 0; i < kRun; ++i) {
        const int next = turns.Coming(schedule, step).front().view;
        const int view = views.emplace_back(turns.Next(schedule, ++step).view);
        if (view == next) ++turn_;
        since_weighing.insert(view);
      }
      const double seconds = std::max(1.0, decoding * (turn_ - before) / kRun);
      turns.Pace({.latest_photos = kHeld, .step_seconds = 1}, seconds);
      seconds_ += seconds * kRun;
      RefineRule rule = {.min_weight = 1};
      turns.AwaitWholePass(rule);
      if (rule.keeps_weights) continue;
      EXPECT_EQ(std::exchange(since_weighing, {}).size(), scene.train.size());
      ++weighings_;
    }
    return views;
  }

  int turn_ = 0, weighings_ = 0;
  double seconds_ = 0;
};

TEST_F(PhotoTurnsTest, NoneIsRepeatedWhileDecodingKeepsUp) {
  Run(/*decoding=*/1.1);
  EXPECT_EQ(turn_, kSteps);
}

TEST_F(PhotoTurnsTest, StepsOnSmallPicturesWaitLonger) {
  example_ = {.width = 256, .height = 256, .photos = 3, .points = 10};
  Run(/*decoding=*/2, kSteps, /*full_size_at=*/100 * kSteps);
  EXPECT_EQ(turn_, kSteps);
}

TEST_F(PhotoTurnsTest, SlowDecodingRepeatsAllAlike) {
  const std::vector<int> views = Run(/*decoding=*/3);
  EXPECT_LT(seconds_ / kSteps, 1.4);
  EXPECT_GT(weighings_, 5);
  const double share = 1.0 * kSteps / example_.photos;
  for (int view = 0; view < example_.photos; ++view)
    EXPECT_NEAR(double(std::ranges::count(views, view)), share, share / 4);
}

TEST_F(PhotoTurnsTest, AShortRunStillSeesEveryPhoto) {
  example_.photos = 30;
  const std::vector<int> views = Run(/*decoding=*/9, /*steps=*/36);
  EXPECT_EQ(std::set(views.begin(), views.end()).size(), 30);
}

TEST_F(PhotoTurnsTest, ALaggingRunThatResumesWithRoomStillAwaitsAWholePass) {
  const std::vector<View> views(10);
  for (const bool lagged : {false, true}) {
    PhotoTurns turns(views, kSteps, {.step = 38, .turns_may_lag = lagged});
    turns.Pace({}, 1);
    RefineRule rule = {.min_weight = 1};
    turns.AwaitWholePass(rule);
    EXPECT_EQ(rule.keeps_weights, lagged);
  }
}

TEST(DeviceMemoryTest, JobsShareItAndWaitForOneAnother) {
  constexpr std::chrono::milliseconds kNoWait(0);
  DeviceMemory memory;
  memory.Limit(100);
  EXPECT_EQ(memory.Room(/*free=*/8000), 100);
  EXPECT_EQ(memory.Room(/*free=*/80), 70);
  ASSERT_TRUE(memory.Take(40, /*held=*/0));
  EXPECT_EQ(memory.Room(/*free=*/40), 70);  // A job that is ending does not cap the next one.
  EXPECT_FALSE(memory.Take(40, /*held=*/0, kNoWait));
  EXPECT_FALSE(memory.Take(61, /*held=*/40));
  auto second = std::async(std::launch::async, [&] { return memory.Take(70, /*held=*/0); });
  memory.Give(40);
  EXPECT_TRUE(second.get());
}

}  // namespace
}  // namespace splatkiln
