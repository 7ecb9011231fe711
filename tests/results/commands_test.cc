// eval, render, convert and a job's outputs, through the real programs.
#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "core/example/example_scene.h"
#include "core/image/photo_codec.h"
#include "core/model/formats/formats.h"
#include "tests/service/cluster.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

class ResultCommands : public ClusterTest {
 protected:
  static Words Local(const Words& arguments) {
    return Join({SiblingProgram("splatkiln")}, arguments);
  }
  static json JsonOf(const fs::path& path) { return json::parse(Must(ReadWholeFile(path))); }
  void Train(const Words& flags = {}) const {
    OutputOf(Local(
        Join({"run", scene(), "-o", out_, "--backend=cpu", "--eval", "--iterations=60"}, flags)));
  }
  void StartCluster() {
    StartServer();
    processes_.emplace_back(Words{SiblingProgram("splatkiln-worker"), "--server", Address(),
                                  "--backend=cpu", "--metrics-listen=off"});
  }

  const fs::path out_ = folder_ / "out", film_ = folder_ / "film";
};

TEST_F(ResultCommands, RunWritesScoresSnapshotsAndExports) {
  Train({"--test_iterations", "7", "60", "--save-iterations=20,999", "--export=spz,sog,paper"});
  const json metrics = JsonOf(out_ / "metrics.json");
  ASSERT_THAT(metrics["tests"], SizeIs(2));
  EXPECT_EQ(metrics["tests"][0]["step"], 7);
  EXPECT_EQ(metrics["tests"][1]["psnr"], metrics["psnr"]);
  EXPECT_THAT(Must(ReadWholeFile(out_ / "report.html")), HasSubstr("saved at step 999"));
  EXPECT_THAT(Must(ReadWholeFile(out_ / "cfg_args")), HasSubstr("eval=True"));
  EXPECT_THAT(FolderEntries(out_ / "point_cloud"), SizeIs(2));
  for (const char* name : {"model.spz", "model.sog", "point_cloud/iteration_60/point_cloud.ply"}) {
    const json scores = json::parse(OutputOf(Local({"eval", out_ / name, scene(), "--json"})));
    EXPECT_NEAR(scores["psnr"], metrics["psnr"], 0.2) << name;
  }
}

TEST_F(ResultCommands, WatchingARunDoesNotChangeItsModel) {
  Train();
  const std::string plain = Must(ReadWholeFile(out_ / "model.ply"));
  Train({"--force", "--test-iterations=3,31", "--save-iterations=17"});
  EXPECT_TRUE(Must(ReadWholeFile(out_ / "model.ply")) == plain);
}

TEST_F(ResultCommands, AFarCaptureKeepsItsPlace) {
  RemoveTree(scene());
  Must(WriteExampleScene({.width = 48, .height = 36, .photos = 9, .origin = {4e6, 0, 0}},
                         ExampleFormat::kColmapBinary, scene()));
  Train();
  EXPECT_NEAR(JsonOf(out_ / "offset.json")[0], 4e6, 100);
  const json scores = json::parse(OutputOf(Local({"eval", out_, scene(), "--json"})));
  EXPECT_NEAR(scores["psnr"], JsonOf(out_ / "metrics.json")["psnr"], 0.01);
  EXPECT_THAT(RunProgram(Local({"render", out_, "-o", film_})).err, Not(HasSubstr("show nothing")));
  EXPECT_THAT(FolderEntries(film_ / "color"), SizeIs(9));
}

TEST_F(ResultCommands, AnUprightResultIsLevelCentredAndStillMeetsItsScene) {
  RemoveTree(scene());
  Must(WriteExampleScene({.width = 48, .height = 36, .origin = {40, 10, -30}},
                         ExampleFormat::kColmapBinary, scene()));
  Train({"--upright", "--save-iterations=60", "--export=html,las"});
  const json facts = json::parse(OutputOf(Local({"inspect", out_, "--json"})));
  EXPECT_EQ(facts["gaussians"], JsonOf(out_ / "metrics.json")["gaussians"]);
  EXPECT_EQ(facts["up"], json({0, -1, 0}));
  for (const json& camera : JsonOf(out_ / "cameras.json")) {
    EXPECT_NEAR(camera["rotation"][1][0], 0, 0.03);
    // They circle the subject at this distance.
    EXPECT_NEAR(std::hypot(camera["position"][0].get<double>(), camera["position"][1].get<double>(),
                           camera["position"][2].get<double>()),
                4.03, 0.6);
  }
  StartCluster();  // Which needs the placement uploaded with the model.
  for (const char* name : {"", "model.ply", "point_cloud/iteration_60/point_cloud.ply"}) {
    const Words eval = {"eval", out_ / name, scene(), "--json"};
    for (const std::string& scores : {OutputOf(Local(eval)), Cli(eval).out})
      EXPECT_NEAR(json::parse(scores)["psnr"], JsonOf(out_ / "metrics.json")["psnr"], 0.01) << name;
  }
  EXPECT_EQ(SizeOrZero(out_ / "model.las"), 227 + 26 * facts["gaussians"].get<int>());
  EXPECT_THAT(Must(ReadWholeFile(out_ / "model.html")), HasSubstr("<title>scene</title>"));
}

TEST_F(ResultCommands, ACutOutIsDrawnWithNothingAboutIt) {
  RemoveTree(scene());
  Must(WriteExampleScene({.width = 48, .height = 36}, ExampleFormat::kColmapBinary, scene()));
  Train({"--cut-out"});
  EXPECT_THAT(OutputOf(Local({"inspect", out_ / "model.ply"})), HasSubstr("an object, alone"));
  OutputOf(Local({"render", out_, "-o", film_, "--orbit", "--frames=1", "--transparent", "--fov=90",
                  "--orbit-radius=4", "--orbit-height=1"}));
  EXPECT_NEAR(JsonOf(film_ / "frames.json")[0]["fy"], 18, 1e-6);
  const Photo picture = Must(DecodePhoto(Must(ReadWholeFile(film_ / "color/00000.png"))));
  EXPECT_EQ(picture.alpha.at(0) + picture.alpha.back(), 0);
  EXPECT_GT(std::ranges::max(picture.alpha), 200);
}

TEST_F(ResultCommands, ViewFollowsAJobAndThenServesItsModelToNoOneElse) {
  StartServer();
  const std::string id = Submit(Spec(""));
  const Process view(Local({"view", "job:" + id, "--server", Address()}));
  WaitUntil("it has an address", [&] { return view.out().ends_with('\n'); });
  const std::string url = Lines(view.out())[0];
  const auto get = [](const std::string& address) {
    return RunProgram({"curl", "-fs", "--noproxy", "*", address});
  };
  EXPECT_THAT(url, testing::StartsWith("http://127.0.0.1:"));
  EXPECT_THAT(get(url).out, HasSubstr("refresh"));
  EXPECT_NE(get(url.substr(0, url.rfind('/', url.size() - 2) + 1)).code, 0);
  StartWorker();
  EXPECT_THAT(OutputOf({"node", SPLATKILN_BROWSE, url, folder_.path(), "160", "120"}),
              HasSubstr("orbit"));
  EXPECT_NE(Must(ReadWholeFile(folder_ / "before.png")),
            Must(ReadWholeFile(folder_ / "after.png")));
}

TEST_F(ResultCommands, AServerScoresAndDrawsUploadsAndJobs) {
  StartCluster();
  v1::JobSpec spec = Spec("");
  spec.mutable_options()->set_eval(true);
  const v1::Job job = WaitUntilEnded(Submit(spec));
  const std::string model = "job:" + job.id();
  EXPECT_NEAR(json::parse(Cli({"eval", model, scene(), "--json"}).out)["psnr"],
              job.metrics().at("psnr"), 0.01);
  EXPECT_THAT(Cli({"render", model, "-o", film_, "--tour", "--frames=5"}).out,
              HasSubstr("5 frames"));
  EXPECT_GT(SizeOrZero(film_ / "color.mp4"), 1000);

  ASSERT_EQ(Cli({"fetch", job.id(), "-o", out_}).code, 0);
  EXPECT_THAT(Cli({"eval", out_, scene()}).out, AllOf(HasSubstr("008.png"), HasSubstr("mean")));
  EXPECT_EQ(Cli({"render", out_, "-o", folder_ / "views", "--channels=depth"}).code, 0);
  EXPECT_THAT(FolderEntries(folder_ / "views/depth"), SizeIs(2 * 16));
  EXPECT_EQ(Cli({"render", out_, "-o", folder_ / "test", "--scene", scene(), "--views=test"}).code,
            0);
  EXPECT_THAT(FolderEntries(folder_ / "test/color"), SizeIs(2));

  PutFile(folder_ / "path.json", R"({"render_width": 20, "render_height": 10, "camera_path":
      [{"fov": 50, "camera_to_world": [1,0,0,0, 0,1,0,0, 0,0,1,3, 0,0,0,1]}]})");
  const Words follow = {"render", out_, "-o", film_, "--path", folder_ / "path.json"};
  EXPECT_THAT(Cli(follow).err, HasSubstr("--force"));
  EXPECT_THAT(Cli(Join(follow, {"--force"})).out, HasSubstr("1 frame"));
}

TEST_F(ResultCommands, AModelsFolderCannotLeadOutOfTheDataRoot) {
  Train();
  Must(MakeFolders(folder_ / "data/linked"));
  fs::create_symlink(out_ / "model.ply", folder_ / "data/linked/model.ply");
  StartCluster();
  const Finished refused = Cli({"eval", "linked", scene()});
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err,
              AllOf(HasSubstr("linked: this folder holds a link"), Not(HasSubstr(out_.string()))));
}

TEST_F(ResultCommands, ThePreviewCanBeFetchedAndSnapshotsOutliveAWorker) {
  StartServer();
  const Process& leaving = StartWorker();
  v1::JobSpec spec = Spec("", 10000);  // It must far outlast the first report of progress.
  spec.mutable_options()->set_max_gaussians(1000);
  spec.mutable_options()->add_save_iterations(2);
  const std::string id = Submit(spec);
  WaitUntil("it has trained", [&] { return Get(id).progress().gaussians() > 0; });
  const fs::path snapshot = "point_cloud/iteration_2/point_cloud.ply";
  WaitUntil("there is a preview and a snapshot", [&] {
    Cli({"fetch", id, "--unfinished", "--force", "-o", out_});
    return Exists(out_ / "preview.jpg") && Exists(out_ / snapshot);
  });
  leaving.Signal(SIGTERM);
  leaving.Wait();
  StartWorker();
  const v1::Job job = WaitUntilEnded(id);
  EXPECT_THAT(LogOf(id), HasSubstr("resuming"));
  EXPECT_TRUE(Must(ReadWholeFile(output() / job.output() / snapshot)) ==
              Must(ReadWholeFile(out_ / snapshot)));
}

TEST_F(ResultCommands, ConvertEditsAndWrongUsageExitsWithTwo) {
  Train();
  const fs::path small = folder_ / "small.spz";
  const json result = json::parse(
      OutputOf(Local({"convert", out_, small, "--crop-sphere", "-0.1,0,0,2", "--sh-degree=1",
                      "--upright", "--translate", "-50,0,0", "--json"})));
  EXPECT_LT(result["gaussians"], result["gaussians_read"]);
  std::vector<std::string> warnings;
  const Model model = Must(ReadModel(small, warnings));
  EXPECT_EQ(model.sh_degree, 1);
  EXPECT_NEAR(model.position[0].x, -50, 2.2);
  EXPECT_EQ(RunProgram(Local({"convert", out_, small})).code, 1);
  for (const Words& wrong : {Words{"convert", out_, "a.obj"},
                             {"convert", out_, "a.spz", "--rotate=1,2"},
                             {"render", out_, "-o", film_, "--orbit", "--tour"},
                             {"render", out_, "-o", film_, "--tour", "--fov=50"},
                             {"render", out_, "-o", film_, "--width=99999"},
                             {"run", scene(), "-o", film_, "--export=obj"}}) {
    EXPECT_EQ(RunProgram(Local(wrong)).code, 2) << wrong.back();
  }
}

}  // namespace
}  // namespace splatkiln
