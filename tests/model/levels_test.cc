#include <nlohmann/json.hpp>

#include "core/model/formats/formats.h"
#include "core/model/layout.h"
#include "core/model/levels/lod.h"
#include "core/model/levels/merge.h"
#include "tests/model/example_model.h"
#include "tests/model/example_stage.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Halved, MergesWhatIsSmallAndAlikeByItsMoments) {
  Stage stage;
  stage.AddBlob({-0.1, 0, 0}, 0.1, kRed);
  stage.AddBlob({0, 5, 0}, 2, kBlue);
  stage.AddBlob({0.1, 0, 0}, 0.1, kGreen);
  std::ranges::fill(stage.model.opacity_logit, Logit(0.25F));
  const Model half = Halved(stage.model);
  ASSERT_EQ(half.size(), 2);
  EXPECT_LT(Length(half.position[0]), 1e-6);
  EXPECT_LT(Length(BaseColor(half, 0) - Vec3f{0.5, 0.5, 0}), 1e-5);
  EXPECT_LT(Length(Exp(half.log_scale[0]) - Vec3f{0.1, 0.1, std::sqrt(0.02F)}), 1e-5);
  EXPECT_NEAR(std::abs(RotationMatrix(half.rotation[0]).x.z), 1, 1e-5);
  EXPECT_NEAR(Sigmoid(half.opacity_logit[0]), 0.5 * std::sqrt(3.0 / 5), 1e-4);
  EXPECT_NEAR(std::exp(half.log_scale[1].x), 2, 1e-4);
  EXPECT_NEAR(Sigmoid(half.opacity_logit[1]), 0.25, 1e-4);
}

TEST(Sketched, KeepsThePlaceAndColourOfEachPart) {
  Stage stage;
  for (int i = 0; i < 20000; ++i)
    stage.AddBlob({i % 2 * 10.0F, i * 1e-4F, 0}, 0.01, i % 2 == 0 ? kRed : kBlue);
  const Model sketch = Sketched(stage.model, 3000);
  ASSERT_EQ(sketch.size(), 2500);
  for (size_t i = 0; i < sketch.size(); ++i) {
    const bool is_far = sketch.position[i].x > 5;
    ASSERT_NEAR(sketch.position[i].x, is_far ? 10 : 0, 1e-3);
    ASSERT_LT(Length(BaseColor(sketch, i) - (is_far ? kBlue : kRed)), 1e-3);
  }
}

class Levels : public FolderTest {
 protected:
  Levels() {
    model_.offset = {1e6, 0, 0};
    Must(WriteLod(model_, {}, Path("lod"), {.leaf = 64, .file = 128, .coarsest = 200}));
    meta_ = json::parse(Get("lod/lod-meta.json"));
  }

  static void AddLeaves(const json& node, std::vector<json>& leaves) {
    if (node.contains("lods")) leaves.push_back(node);
    for (const json& child : node.value("children", json::array())) AddLeaves(child, leaves);
  }

  Model model_ = ExampleModel(600, 1);
  json meta_;
};

TEST_F(Levels, TheFinestIsTheModel) {
  EXPECT_THAT(meta_["counts"], ElementsAre(600, 300, 150));
  const Model read = Must(ReadModel(Path("lod"), warnings_));
  EXPECT_EQ(read.offset.x, 1e6);
  ExpectSameGaussians(read, model_, PrecisionOf(".sog"));
}

TEST_F(Levels, EachLeafsRunsLieInItsBoxAndFillTheFiles) {
  std::vector<json> leaves;
  AddLeaves(meta_["tree"], leaves);
  ASSERT_EQ(leaves.size(), 10);
  std::vector<Model> files;
  for (const std::string name : meta_["filenames"])
    files.push_back(Must(ReadModel(Path("lod/" + name), warnings_)));
  std::vector<size_t> used(files.size());
  for (const json& leaf : leaves) {
    EXPECT_EQ(leaf["lods"].size(), 3);
    for (const json& run : leaf["lods"]) {
      const size_t file = run["file"], count = run["count"];
      ASSERT_EQ(run["offset"], used.at(file));
      for (size_t i = 0; i < 3 * count; ++i) {
        const float value = files[file].position.at(used[file] + i / 3)[int(i % 3)];
        EXPECT_TRUE(value > leaf["bound"]["min"][i % 3] && value < leaf["bound"]["max"][i % 3]);
      }
      used[file] += count;
    }
  }
  for (size_t file = 0; file < files.size(); ++file) EXPECT_EQ(used[file], files[file].size());
}

TEST_F(Levels, ReadNoFileOutsideTheirFolder) {
  std::filesystem::rename(Path("lod/0_0/sh0.webp"), Path("sh0.webp"));
  std::filesystem::create_symlink(Path("sh0.webp"), Path("lod/0_0/sh0.webp"));
  EXPECT_THAT(ReadModel(Path("lod"), warnings_).status().ToString(), HasSubstr("leads out"));
}

}  // namespace
}  // namespace splatkiln
