// Bare photos through the real programs.
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "core/capture/readers/colmap_project.h"
#include "tests/posing/town.h"
#include "tests/service/cluster.h"

namespace splatkiln::posing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

class PoseJobs : public ::testing::Test {
 protected:
  PoseJobs() { Town().WritePhotos(shots_, scene_ / "images"); }

  Finished Splatkiln(const Words& arguments) const {
    return RunProgram(Join({SiblingProgram("splatkiln")}, arguments),
                      {"XDG_CACHE_HOME=" + (folder_ / "cache").string()});
  }
  Finished Succeed(const Words& arguments) const {
    Finished finished = Splatkiln(arguments);
    EXPECT_EQ(finished.code, 0) << finished.err;
    return finished;
  }
  static json JsonOf(const fs::path& path) { return json::parse(Must(ReadWholeFile(path))); }
  static Reconstruction PosesIn(const fs::path& result) {
    return Must(ReadLargestColmapModel(CaptureFiles(), {result / "sparse/0"}, true)).reconstruction;
  }

  const TestFolder folder_;
  const fs::path scene_ = folder_ / "scene", out_ = folder_ / "out";
  const std::vector<Shot> shots_ = Orbit(9, 0.25, PlainLens(200, 150));
};

TEST_F(PoseJobs, PoseWritesAModelThatColmapOpens) {
  Town{.seed = 1}.WritePhotos({shots_[0]}, scene_ / "images/stray");
  EXPECT_THAT(Succeed({"pose", scene_, "-o", out_}).err,
              HasSubstr("Not posed, for no overlap with any other photo: stray/0000.jpg."));
  EXPECT_LT(ErrorsOf(PosesIn(out_), shots_).degrees, 0.5);
  EXPECT_EQ(JsonOf(out_ / "transforms.json")["frames"][8]["file_path"], "images/0008.jpg");
  const json metrics = JsonOf(out_ / "metrics.json");
  EXPECT_EQ(metrics["posing"]["posed"], 9);
  EXPECT_GT(metrics["seconds"]["pose"], 0);

  if (RunProgram({"sh", "-c", "command -v colmap"}).code != 0)
    GTEST_SKIP() << "COLMAP is not installed";
  const Finished analysed = RunProgram({"colmap", "model_analyzer", "--path", out_ / "sparse/0"});
  EXPECT_THAT(analysed.out + analysed.err,
              AllOf(HasSubstr("Registered images: 9"),
                    HasSubstr("Points: " + metrics["posing"]["points"].dump()),
                    HasSubstr("Mean reprojection error: 0.")));
}

TEST_F(PoseJobs, ARunKeepsItsPosesAndLaterJobsShareThem) {
  Succeed({"run", scene_, "-o", out_, "--eval", "--iterations=150"});
  const json metrics = JsonOf(out_ / "metrics.json");
  EXPECT_GT(metrics["psnr"], 18);
  EXPECT_GT(metrics["seconds"]["pose"], 0);
  EXPECT_THAT(Must(ReadWholeFile(out_ / "report.html")),
              AllOf(HasSubstr("Photos posed"), HasSubstr("9 of 9")));

  // The model is in the frame of its sparse/0, and of the cached poses.
  const auto score_on = [&](const fs::path& scene) {
    return json::parse(Succeed({"eval", out_ / "model.ply", scene, "--json"}).out)["psnr"]
        .get<double>();
  };
  EXPECT_NEAR(score_on(scene_), metrics["psnr"], 0.05);
  Succeed({"pose", scene_, "-o", folder_ / "again"});
  EXPECT_FALSE(JsonOf(folder_ / "again/metrics.json")["posing"].contains("seconds"));
  EXPECT_EQ(PosesIn(folder_ / "again").tracks.sightings.size(),
            PosesIn(out_).tracks.sightings.size());
  Town().WritePhotos(Orbit(4, 0.6, PlainLens(200, 150)), scene_ / "images/later");
  EXPECT_NEAR(score_on(scene_), metrics["psnr"], 0.05);  // Posed anew, these would shift the frame.
  fs::copy(out_ / "sparse", scene_ / "sparse", fs::copy_options::recursive);
  EXPECT_NEAR(score_on(scene_), metrics["psnr"], 0.05);
}

TEST_F(PoseJobs, ForceRemovesPosesThatTheNewModelWasNotTrainedOn) {
  Succeed({"run", scene_, "-o", out_, "--iterations=1"});
  ASSERT_TRUE(Exists(out_ / "sparse/0/images.bin"));
  fs::copy(out_ / "sparse", scene_ / "sparse", fs::copy_options::recursive);
  Succeed({"run", scene_, "-o", out_, "--iterations=1", "--force"});
  EXPECT_FALSE(Exists(out_ / "sparse/0/images.bin"));
}

TEST_F(PoseJobs, ForceKeepsThePosesThatItTrainsOnAndTheUsersOwnFiles) {
  PutFile(scene_ / "model.las", "a laser scan");
  PutFile(scene_ / "config.json", "of another program");
  Succeed({"run", scene_, "-o", scene_, "--iterations=1", "--force"});
  EXPECT_TRUE(Exists(scene_ / "model.las"));
  Succeed({"run", scene_, "-o", scene_, "--iterations=1", "--force"});
  EXPECT_FALSE(JsonOf(scene_ / "metrics.json").contains("posing"));
  EXPECT_EQ(PosesIn(scene_).photos.size(), 9);
}

TEST_F(PoseJobs, ExtendTrainsOnOldAndNewInTheOldFrame) {
  Succeed({"pose", scene_, "-o", folder_ / "old"});
  const Reconstruction old = PosesIn(folder_ / "old");
  std::vector<Shot> more = Orbit(12, 0.25 * 12 / 9, PlainLens(200, 150));
  Town().WritePhotos(more, scene_ / "images");
  Town{.seed = 1}.WritePhotos({shots_[0]}, scene_ / "images/stray");
  Succeed({"pose", scene_, "-o", folder_ / "afresh"});  // Whose cached poses must not be taken.
  const std::string log =
      Succeed({"run", scene_, "-o", out_, "--extend", folder_ / "old", "--iterations=1"}).err;
  EXPECT_THAT(log, HasSubstr("Not posed, for no overlap with any other photo: stray/0000.jpg."));
  const Reconstruction grown = PosesIn(out_);
  ASSERT_EQ(grown.photos.size(), 12);
  EXPECT_EQ(JsonOf(out_ / "cameras.json").size(), 12);
  EXPECT_LT(ErrorsOf(grown, more).degrees, 0.5);
  for (int i = 0; i < 9; ++i)
    EXPECT_LT(Length(grown.photos[i].Center() - old.photos[i].Center()), 1e-9);
  EXPECT_THAT(Splatkiln({"run", scene_, "-o", out_, "--extend", out_, "--force"}).err,
              HasSubstr("never changes the old result"));
  EXPECT_THAT(Splatkiln({"pose", scene_, "-o", folder_ / "x", "--extend", scene_}).err,
              HasSubstr("--extend finds no sparse/0 here"));
}

TEST_F(PoseJobs, ExtendGoesOnFromAModelThatWasMoved) {
  Succeed({"pose", scene_, "-o", folder_ / "old"});
  Succeed({"run", scene_, "-o", out_, "--extend", folder_ / "old", "--upright", "-r2",
           "--iterations=150"});
  EXPECT_NE(JsonOf(out_ / "placement.json")["translation"][0], 0);
  Succeed({"run", scene_, "-o", folder_ / "further", "--extend", out_, "--from", out_,
           "--iterations=1"});
}

TEST_F(PoseJobs, APhotoMayHaveTheLongestName) {
  const std::string name = "0000" + std::string(247, 'x') + ".jpg";
  fs::rename(scene_ / "images/0000.jpg", scene_ / "images" / name);
  Succeed({"pose", scene_, "-o", out_});
  EXPECT_EQ(PosesIn(out_).photos.at(0).name, name);
}

TEST_F(PoseJobs, FindsPosesAnewOnlyWhenAsked) {
  EXPECT_THAT(Splatkiln({"run", scene_, "-o", out_, "--poses=given"}).err,
              HasSubstr("finds no poses here"));
  PutFile(scene_ / "transforms.json", "{ damaged");
  EXPECT_THAT(Splatkiln({"pose", scene_, "-o", out_}).err, HasSubstr("Add --poses find"));
  Succeed({"pose", scene_, "-o", out_, "--poses=find"});
  EXPECT_EQ(PosesIn(out_).photos.size(), 9);
  EXPECT_THAT(Succeed({"inspect", scene_, "--poses=find"}).out,
              AllOf(HasSubstr("9 posed"), HasSubstr("with an error of 0.")));
}

}  // namespace
}  // namespace splatkiln::posing
