// The remedies as a job's options, on a real server and workers.
#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "core/capture/readers/read_capture.h"
#include "core/posing/stored_poses.h"
#include "proto/messages.h"
#include "tests/remedies/example_depths.h"
#include "tests/remedies/flaws.h"
#include "tests/service/cluster.h"

namespace splatkiln {
namespace {

using testing::HasSubstr;

class RemedyJobTest : public ClusterTest {
 protected:
  std::string ResultOf(const std::string& id, const std::string& file) {
    return Must(ReadWholeFile(output() / WaitUntilEnded(id).output() / file));
  }

  // Checkpoints it on a worker that then leaves, and starts another.
  std::string SubmitAndInterrupt(const v1::JobSpec& spec) {
    const Process& leaving = StartWorker({"--checkpoint-interval=1ms"});
    std::string id = Submit(spec);
    WaitUntil("there is a checkpoint", [&] {
      return std::ranges::any_of(
          FolderEntries(output() / AttemptFolder(id, 1)),
          [](const auto& path) { return path.extension() == ".checkpoint"; });
    });
    leaving.Signal(SIGTERM);
    leaving.Wait();
    StartWorker();
    return id;
  }

  // Gives the scene photos large enough for features, and returns a job that refines its poses.
  v1::JobSpec WithPosesOffBy(double degrees) {
    RemoveTree(scene());
    Must(WriteExampleScene({.width = 224, .height = 168, .photos = 32, .points = 500},
                           ExampleFormat::kColmapBinary, scene()));
    Capture capture = Must(ReadCapture(CaptureFiles(), scene(), ""));
    DisturbPoses(capture, degrees);
    Must(WriteFiles(scene(), Must(posing::ResultFiles(capture.reconstruction, {}))));
    v1::JobSpec spec = Spec("", 400);
    spec.mutable_options()->set_max_gaussians(4000);
    spec.mutable_options()->set_resolution(2);
    spec.mutable_options()->set_eval(true);
    spec.mutable_options()->set_refine_poses("on");
    return spec;
  }
};

TEST_F(RemedyJobTest, AdjustedPosesSharpenTheModelSurviveAPauseAndServeEval) {
  v1::JobSpec spec = WithPosesOffBy(2);
  RemoveTree(scene() / "images/002.png");  // Which must not change what is held out.
  StartServer();
  const std::string id = SubmitAndInterrupt(spec);
  const v1::Job adjusted = WaitUntilEnded(id);
  EXPECT_THAT(LogOf(id), HasSubstr("resuming from the checkpoint"));
  EXPECT_THAT(ResultOf(id, "metrics.json"), HasSubstr("--refine-poses off"));
  EXPECT_TRUE(Exists(output() / adjusted.output() / "sparse/0/images.bin"));

  spec.mutable_options()->set_refine_poses("off");
  const double psnr = adjusted.metrics().at("psnr");
  EXPECT_GT(psnr, WaitUntilEnded(Submit(spec)).metrics().at("psnr") + 2);

  processes_.emplace_back(Words{SiblingProgram("splatkiln-worker"), "--server", Address(),
                                "--backend=cpu", "--metrics-listen=off"});
  const auto eval = [&](const std::string& model) {
    const Finished scored = Cli({"eval", model, "scene", "--resolution=2", "--json"});
    EXPECT_THAT(scored.out, HasSubstr("008.png")) << scored.err;
    return nlohmann::json::parse(scored.out)["psnr"].get<double>();
  };
  EXPECT_NEAR(eval("job:" + id), psnr, 0.02);

  // Uploaded, from a folder that has poses of its own.
  const std::filesystem::path fetched = folder_ / "fetched";
  PutFile(fetched / "sparse/0/images.bin", "the user's");
  EXPECT_THAT(Cli({"fetch", id, "-o", fetched}).err, HasSubstr("model-sparse"));
  EXPECT_NEAR(eval(fetched / "model.ply"), psnr, 0.02);
}

TEST_F(RemedyJobTest, ExactPosesStayEvenOnRequestAndGetMorePoints) {
  v1::JobSpec spec = WithPosesOffBy(0);
  spec.mutable_options()->set_iterations(20);
  StartServer();
  StartWorker();
  const std::string asked = Submit(spec);
  spec.mutable_options()->set_refine_poses("off");
  const std::string off = Submit(spec);
  EXPECT_EQ(ResultOf(asked, "cameras.json"), ResultOf(off, "cameras.json"));
  EXPECT_FALSE(Exists(output() / Get(asked).output() / "sparse"));
  EXPECT_GT(Get(asked).metrics().at("gaussians"), Get(off).metrics().at("gaussians"));
}

TEST_F(RemedyJobTest, AResumedJobKeepsItsCorrections) {
  v1::JobSpec spec = Spec("", 1000);
  spec.mutable_options()->set_max_gaussians(1000);
  spec.mutable_options()->set_exposure("grid");
  StartServer();
  const std::string id = SubmitAndInterrupt(spec);
  const std::string resumed = ResultOf(id, "model.ply");
  EXPECT_THAT(LogOf(id), HasSubstr("resuming from the checkpoint"));
  EXPECT_THAT(ResultOf(id, "metrics.json"), HasSubstr("--exposure off"));
  EXPECT_TRUE(resumed == ResultOf(Submit(spec), "model.ply"));
}

TEST_F(RemedyJobTest, ACaptureWithoutPointsGetsSome) {
  RemoveTree(scene());
  Must(WriteExampleScene({.photos = 40, .points = 0}, ExampleFormat::kColmapBinary, scene()));
  StartServer();
  StartWorker();
  const std::string id = Submit(Spec("", 1));
  EXPECT_GT(WaitUntilEnded(id).metrics().at("gaussians"), 1000);
  EXPECT_THAT(LogOf(id), HasSubstr("points by matching the photos"));
}

class DepthJobTest : public RemedyJobTest {
 protected:
  v1::JobSpec WithDepths(DepthKind kind, int points, int iterations) {
    const ExampleOptions options = {.width = 64, .height = 48, .photos = 32, .points = points};
    RemoveTree(scene());
    Must(WriteExampleScene(options, ExampleFormat::kColmapBinary, scene()));
    const Reconstruction model = Must(ReadCapture(CaptureFiles(), scene(), "")).reconstruction;
    for (const PosedPhoto& photo : model.photos) {
      PutFile(scene() / "depths" / photo.name,
              GreyPng(*ExampleDepthMaps(options, kind)({photo.name, model.LensOf(photo)})));
    }
    v1::JobSpec spec = Spec("", iterations);
    spec.mutable_options()->set_depths("depths");
    return spec;
  }
};

TEST_F(DepthJobTest, MapsAddGaussiansAndAMissingOneIsNamed) {
  const v1::JobSpec spec = WithDepths(DepthKind::kInverse, 2000, 1);
  StartServer();
  StartWorker();
  EXPECT_GT(WaitUntilEnded(Submit(spec)).metrics().at("gaussians"), 5000);

  RemoveTree(scene() / "depths/007.png");
  EXPECT_THAT(WaitUntilEnded(Submit(spec)).DebugString(), HasSubstr("depths/007.png is missing"));
}

TEST_F(DepthJobTest, ASensorsMapsNeedNoPointsAndStillGuideAfterAPause) {
  v1::JobSpec spec = WithDepths(DepthKind::kMillimetres, 0, 400);
  spec.mutable_options()->set_max_gaussians(3000);
  StartServer();
  const std::string paused = SubmitAndInterrupt(spec);
  EXPECT_TRUE(ResultOf(paused, "model.ply") == ResultOf(Submit(spec), "model.ply"));
  EXPECT_GT(nlohmann::json::parse(ResultOf(paused, "metrics.json")).at("resumed_from_step"), 0);
}

TEST_F(DepthJobTest, EachBlockReadsItsMaps) {
  v1::JobSpec spec = WithDepths(DepthKind::kMillimetres, 2000, 200);
  spec.mutable_options()->set_max_gaussians(3000);
  spec.mutable_options()->set_blocks("2");
  StartServer();
  StartWorker();
  const std::string id = Submit(spec);
  EXPECT_EQ(WaitUntilEnded(id).metrics().at("blocks"), 2);
  const std::vector<std::string> around = absl::StrSplit(LogOf(id), " views have depths");
  EXPECT_EQ(around.size() - 1, 4) << "The coarse model, two blocks, and their seams";
}

}  // namespace
}  // namespace splatkiln
