// Real reconstructions in blocks.
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "core/capture/readers/colmap_project.h"
#include "core/capture/writers/pose_files.h"
#include "core/example/example_scene.h"
#include "core/math/random.h"
#include "core/model/formats/ply.h"
#include "proto/messages.h"
#include "tests/blocks/posed_survey.h"
#include "tests/posing/town.h"
#include "tests/service/cluster.h"

namespace splatkiln {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class BlocksTest : public ClusterTest {
 protected:
  BlocksTest() { StartServer({"--lease-time=1s"}); }

  static v1::JobSpec InBlocks(const std::string& blocks, int iterations = 400) {
    v1::JobSpec spec = Spec("", iterations);
    spec.mutable_options()->set_blocks(blocks);
    spec.mutable_options()->set_eval(true);
    spec.mutable_options()->set_max_gaussians(3000);
    spec.mutable_options()->set_densification_interval(20);
    return spec;
  }

  v1::Job Succeeded(const std::string& id) {
    v1::Job job = WaitUntilEnded(id);
    if (job.state() != v1::Job::SUCCEEDED) Must(absl::InternalError(LogOf(id)));
    return job;
  }

  std::string File(const v1::Job& job, const std::string& name) const {
    return Must(ReadWholeFile(output() / job.output() / name));
  }

  void WaitForLine(const std::string& id, const std::string& text) {
    WaitUntil(text, [&] { return LogOf(id).find(text) != std::string::npos; });
  }
};

TEST_F(BlocksTest, GiveOneResultLikeOneJobs) {
  StartWorker();
  StartWorker();
  v1::JobSpec spec = InBlocks("3");
  spec.mutable_options()->add_export_("spz");
  const v1::Job split = Succeeded(Submit(spec)), whole = Succeeded(Submit(InBlocks("auto")));
  EXPECT_EQ(split.metrics().at("blocks"), 3);
  EXPECT_FALSE(whole.metrics().contains("blocks"));
  EXPECT_GT(split.metrics().at("psnr"), whole.metrics().at("psnr") - 1.2);  // Of two photos.
  EXPECT_EQ(Must(ReadPly(output() / split.output() / "model.ply")).size(),
            split.metrics().at("gaussians"));
  EXPECT_LE(split.metrics().at("gaussians"), 3000);
  EXPECT_THAT(File(split, "report.html") + File(split, "model.spz"), Not(IsEmpty()));
  EXPECT_EQ(File(split, "cameras.json"), File(whole, "cameras.json"));
  EXPECT_EQ(split.warnings_size(), whole.warnings_size());

  auto config = nlohmann::json::parse(File(split, "config.json"));
  config.erase("export");
  config["blocks"] = "auto";
  EXPECT_EQ(config, nlohmann::json::parse(File(whole, "config.json")));
}

// Through `run`, whose lease is so long that nothing may wait for one.
TEST_F(BlocksTest, AllStagesShareThePosesThatTheFirstFoundOrAdjusted) {
  const std::filesystem::path town = folder_ / "town";
  posing::Town().WritePhotos(posing::Orbit(9, 0.25, posing::PlainLens(200, 150)), town / "images");
  const auto run = [&](const Words& arguments, const std::string& result) {
    const Finished finished =
        RunProgram(Join({SiblingProgram("splatkiln"), "run", "-o", folder_ / result, "--blocks=2",
                         "-r2", "--iterations=80", "--max-gaussians=2000", "--exposure=on"},
                        arguments),
                   {"XDG_CACHE_HOME=" + (folder_ / "cache").string()});
    EXPECT_EQ(finished.code, 0) << finished.err;
    EXPECT_THAT(finished.err, Not(HasSubstr("afresh")));
    EXPECT_TRUE(Exists(folder_ / result / "sparse/0/images.bin"));
    return nlohmann::json::parse(Must(ReadWholeFile(folder_ / result / "metrics.json")));
  };
  const nlohmann::json found = run({town}, "found");
  EXPECT_EQ(found.at("posing").at("posed"), 9);
  EXPECT_GT(found.at("seconds").at("pose"), 0);

  Must(Rename(folder_ / "found/sparse", town / "sparse"));
  Capture given = Must(ReadLargestColmapModel(CaptureFiles(), {town / "sparse/0"}));
  for (PosedPhoto& photo : given.photos())
    photo.translation += Random(photo.id).Normal3().As<double>() * 0.01;
  Must(WriteFiles(town / "sparse/0", Must(ColmapFiles(given.reconstruction))));
  const nlohmann::json adjusted = run({town, "--refine-poses=on"}, "adjusted");
  EXPECT_THAT(adjusted.at("warnings").dump(), HasSubstr("were adjusted"));
  EXPECT_GT(adjusted.at("seconds").at("calibrate"), 0);
}

TEST_F(BlocksTest, AutoSplitsASurveyThatOutgrowsTheDeviceButNotAnOrbit) {
  StartWorker();
  v1::JobSpec spec = InBlocks("auto", 1000);
  spec.mutable_options()->set_max_gaussians(9000);
  spec.mutable_options()->set_memory_limit_mib(3);
  EXPECT_FALSE(Succeeded(Submit(spec)).metrics().contains("blocks"));

  RemoveTree(scene());
  Must(posing::WritePosedSurvey(100, 48, scene()));
  const v1::Job split = Succeeded(Submit(spec));
  spec.mutable_options()->set_blocks("1");
  const v1::Job capped = Succeeded(Submit(spec));
  EXPECT_THAT(capped.warnings(), Contains(HasSubstr("Memory capped")));
  EXPECT_GT(split.metrics().at("gaussians"), 1.5 * capped.metrics().at("gaussians"));
  EXPECT_GT(split.metrics().at("psnr"), capped.metrics().at("psnr"));
  EXPECT_GT(nlohmann::json::parse(File(split, "metrics.json"))["peak_memory_bytes"], 1 << 20);
  EXPECT_THAT(split.warnings(), Not(Contains(HasSubstr("Not "))));
}

TEST_F(BlocksTest, ADeadWorkerCostsOneBlocksWorkSinceItsCheckpoint) {
  const Process& doomed = StartWorker({"--checkpoint-interval=1ms", "--max-jobs=1"});
  const std::string id = Submit(InBlocks("3", 1500));
  WaitForLine(id, "block 2 of 3: saved a checkpoint");
  Kill(doomed);
  StartWorker();
  const v1::Job resumed = Succeeded(id);
  EXPECT_THAT(LogOf(id),
              AllOf(Not(HasSubstr("block 1 of 3: attempt 2")), Not(HasSubstr("afresh"))));
  EXPECT_EQ(resumed.attempt(), 2);
  EXPECT_TRUE(File(resumed, "model.ply") ==
              File(Succeeded(Submit(InBlocks("3", 1500))), "model.ply"));
}

TEST_F(BlocksTest, ACaptureThatChangesBetweenStagesIsTrainedAfresh) {
  const Process& first = StartWorker({"--max-jobs=1"});
  const std::string id = Submit(InBlocks("4"));
  WaitForLine(id, "waiting for 4 blocks");
  Kill(first);
  RemoveTree(scene());
  Must(WriteExampleScene({.width = 48, .height = 36, .photos = 16, .points = 300, .scale = 3},
                         ExampleFormat::kColmapBinary, scene()));
  StartWorker();
  const v1::Job job = Succeeded(id);
  EXPECT_THAT(job.warnings(), Contains(HasSubstr("has changed since it was split")));
  EXPECT_TRUE(File(job, "model.ply") == File(Succeeded(Submit(InBlocks("4"))), "model.ply"));
}

}  // namespace
}  // namespace splatkiln
