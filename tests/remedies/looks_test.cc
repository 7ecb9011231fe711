// Looks as a trainer learns them, on the CPU.
#include <gmock/gmock.h>

#include <numeric>

#include "core/cpu/backend.h"
#include "core/results/evaluate/evaluation.h"
#include "core/train/looks/transients.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "tests/must.h"
#include "tests/remedies/flaws.h"

namespace splatkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class LooksTest : public testing::Test {
 protected:
  static constexpr int kPastFirstReview = 260;

  std::unique_ptr<Trainer> Train(Knobs knobs, int until = INT32_MAX) {
    knobs.insert({{"iterations", kFewestStepsForRemedies}, {"max_gaussians", 2000}});
    const Recipe recipe = Must(MakeRecipe(Preset::kFast, scene_, knobs));
    auto trainer = Must(Trainer::Start(*backend_, scene_, recipe, SeedModel(scene_, recipe)));
    while (!trainer->done() && Must(trainer->Advance(until)).step < until) {
    }
    return trainer;
  }

  const std::unique_ptr<Backend> backend_ = OpenCpuBackend();
  Scene scene_ = MakeExampleScene({.width = 96, .height = 72, .photos = 40});
};

TEST_F(LooksTest, ACleanCaptureTrainsAsWithoutThem) {
  for (View& view : scene_.test) view = {};  // Reading one would crash.
  const Checkpoint reviewed = Must(Train({}, kPastFirstReview)->SaveCheckpoint());
  const Checkpoint plain = Must(
      Train({{"even_exposure", kLookOff}, {"leave_out_transients", kLookOff}}, kPastFirstReview)
          ->SaveCheckpoint());
  EXPECT_THAT(reviewed.looks, IsEmpty());
  EXPECT_EQ(reviewed.values.opacity_logit, plain.values.opacity_logit);
}

TEST_F(LooksTest, ExposureAndPatchesAreFoundTogether) {
  PastePatches(scene_);
  VaryExposure(scene_);
  const auto trainer = Train({}, kPastFirstReview);
  EXPECT_THAT(trainer->Warnings(), ElementsAre(HasSubstr("exposure"), HasSubstr("passers-by")));
  const std::vector<Look> looks = Must(trainer->SaveCheckpoint()).looks;
  ASSERT_EQ(looks.size(), scene_.train.size());
  double patched = 0, untouched = 0;
  for (size_t i = 0; i < looks.size(); ++i)
    (i % 3 == 0 ? patched : untouched) += MaskedShare(looks[i].passers_by);
  EXPECT_GT(patched / 12, 0.1);  // Twelve photos, of which patches cover up to 15%.
  EXPECT_LT(untouched / 23, 0.01);
}

TEST_F(LooksTest, TheyWinBackMostOfWhatFlawsCost) {
  const auto score = [&](LookUse use) {
    const auto trainer =
        Train({{"iterations", 700}, {"even_exposure", use}, {"leave_out_transients", use}});
    return Must(Evaluate(trainer->renderer(), scene_.test, scene_.background)).mean.psnr;
  };
  const double clean = score(kLookOff);
  PastePatches(scene_);
  VaryExposure(scene_);
  EXPECT_GT(score(kLookAlways), std::midpoint(clean, score(kLookOff)));
}

TEST_F(LooksTest, APreviewGetsThemOnlyOnRequestAndFewPhotosNever) {
  VaryExposure(scene_);
  EXPECT_THAT(Train({{"iterations", 100}})->Warnings(), IsEmpty());
  const Knobs insisting = {{"iterations", 100}, {"even_exposure", kLookAlways}};
  EXPECT_THAT(Train(insisting)->Warnings(), ElementsAre(HasSubstr("exposure")));
  scene_.train.resize(5);
  EXPECT_THAT(Train(insisting)->Warnings(), ElementsAre(HasSubstr("at least 8")));
}

}  // namespace
}  // namespace splatkiln
