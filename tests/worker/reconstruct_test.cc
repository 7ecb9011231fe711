// Whole reconstructions on the CPU, run as a worker runs them but without a server.
#include "worker/kinds/reconstruct.h"

#include <gmock/gmock.h>

#include <fstream>

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/bytes.h"
#include "common/files.h"
#include "core/example/example_scene.h"
#include "core/image/photo_codec.h"
#include "core/model/edits.h"
#include "core/model/formats/ply.h"
#include "core/train/checkpoint_file.h"
#include "proto/messages.h"
#include "tests/model/support.h"
#include "worker/host_memory.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr char kJobId[] = "job";

struct Attempt {
  v1::Outcome outcome;
  std::string log;
  fs::path result;

  bool succeeded() const { return outcome.kind() == v1::Outcome::SUCCEEDED; }
  double Metric(const std::string& name) const { return outcome.metrics().at(name); }
  std::string File(const std::string& name) const { return Must(ReadWholeFile(result / name)); }
};

class ReconstructTest : public FolderTest {
 protected:
  ReconstructTest() {
    device_.Open();
    WriteScene();
    AddInput("scene");
    options_.set_iterations(60);
    options_.set_max_gaussians(600);
    options_.set_eval(true);
  }

  void WriteScene() {
    RemoveTree(Path("scene"));
    Must(WriteExampleScene(example_, ExampleFormat::kColmapBinary, Path("scene")));
  }

  void AddInput(const std::string& role, const std::string& ending = "") {
    v1::Location& location = (*assignment_.mutable_inputs())[role];
    location.set_in_data_root(true);
    location.set_path(role + ending);
  }

  void InvertPhoto(int index) {
    const std::string name = absl::StrFormat("scene/images/%03d.png", index);
    Photo photo = Must(DecodePhoto(Get(name)));
    for (uint8_t& value : photo.rgb) value = 255 - value;
    Must(WriteFileAtomically(Path(name), {Must(EncodePng(photo))}));
  }

  // Gives a photo the pose that it has once the world is turned half a turn about z.
  void TurnPose(int index) {
    constexpr size_t kFirstRotation = 12, kRecordBytes = 80;
    const std::string name = "scene/sparse/0/images.bin";
    const size_t offset = kFirstRotation + index * kRecordBytes;
    const auto [w, x, y, z] = LoadBytes<std::array<double, 4>>(&Get(name)[offset]);
    std::string turned;
    AppendBytes(turned, std::array{z, -y, x, -w});
    Must(WriteAt(Path(name), int64_t(offset), turned));
  }

  fs::path Folder(int attempt) const { return Path("output") / AttemptFolder(kJobId, attempt); }

  // With `pause`, the job is handed back after its first few steps.
  Attempt Run(bool pause = false) {
    assignment_.mutable_lease()->set_job_id(kJobId);
    assignment_.mutable_lease()->set_attempt(++attempts_);
    *assignment_.mutable_spec()->mutable_options() = options_;
    const JobEnvironment environment = {.output_dir = Path("output"),
                                        .data_root = Path(""),
                                        .cache_dir = Path("cache"),
                                        .checkpoint_interval = absl::Hours(1)};
    std::unique_ptr<Job> job;
    job = std::make_unique<Job>(assignment_, environment, device_, memory_, [&] {
      if (pause && job->MakeReport().progress().stage() == v1::Progress::COMPUTING)
        job->RequestStop(/*will_resume=*/true);
    });
    job->Run(Reconstruct);
    const v1::Report report = job->MakeReport();
    Attempt attempt = {report.outcome(), "", job->result_folder()};
    for (const v1::LogLine& line : report.log()) attempt.log += line.text() + "\n";
    return attempt;
  }

  Attempt RunUnbroken() {
    RemoveTree(Path("output"));
    attempts_ = 0;
    return Run();
  }

  // The released programs trained this on the scene of `example_`, with `--eval --iterations 400
  // --max-gaussians 300 --sh-degree 0 --exposure on`, until their worker got SIGTERM.
  void PlantJobPausedByVersionOne() {
    options_.set_iterations(400);
    options_.set_max_gaussians(300);
    options_.set_sh_degree(0);
    options_.set_exposure("on");
    Must(MakeFolders(Folder(++attempts_)));
    fs::copy(FIXTURES "/paused_v1", Folder(attempts_));
  }

  ExampleOptions example_ = {.width = 48, .height = 36, .photos = 16, .points = 300};
  v1::JobOptions options_;
  v1::Assignment assignment_;
  Device device_{"cpu", 0};
  HostMemory memory_{uint64_t{1} << 30};
  int attempts_ = 0;
};

TEST_F(ReconstructTest, ExtrasThatCannotBeWrittenCostWarningsAndNotTheModel) {
  for (const char* format : {"glb", "spz"}) options_.add_export_(format);
  options_.add_save_iterations(5);
  const fs::path result = Path("output") / AttemptResultFolder(kJobId, 1);
  for (const char* name : {"model.glb", "preview.jpg", "report.html", "cameras.json"})
    Must(MakeFolders(result / name));
  const std::ofstream in_the_snapshots_way(Folder(1) / "point_cloud");
  const Attempt attempt = Run();
  ASSERT_TRUE(attempt.succeeded()) << attempt.outcome.DebugString();
  EXPECT_EQ(Must(ReadPly(result / "model.ply")).size(), attempt.Metric("gaussians"));
  EXPECT_TRUE(Exists(result / "model.spz"));
  EXPECT_THAT(attempt.File("metrics.json"),
              AllOf(HasSubstr("Not exported: model.glb"), HasSubstr("No preview"),
                    HasSubstr("No report"), HasSubstr("No snapshot"), HasSubstr("cameras.json")));
}

TEST_F(ReconstructTest, AModelOfNoGaussiansFailsTheJob) {
  options_.set_max_anisotropy(1);
  const Attempt attempt = Run();
  EXPECT_EQ(attempt.outcome.kind(), v1::Outcome::FAILED);
  EXPECT_THAT(attempt.outcome.error().message(), HasSubstr("every Gaussian was pruned"));
}

TEST_F(ReconstructTest, EmptyMasksNeedAMask) {
  options_.set_masks("empty");
  EXPECT_THAT(Run().outcome.error().message(), HasSubstr("--masks empty finds nothing"));
}

TEST_F(ReconstructTest, AResumedJobCountsTheTimeAndScoresOfEarlierAttempts) {
  options_.add_test_iterations(2);
  ASSERT_EQ(Run(/*pause=*/true).outcome.kind(), v1::Outcome::HANDED_BACK);
  const fs::path path = Folder(1) / "step-000000002.checkpoint";
  CheckpointFile checkpoint = Must(ReadCheckpoint(path));
  EXPECT_GT(checkpoint.seconds, 0);
  checkpoint.seconds = 5000;
  Must(WriteCheckpoint(checkpoint, path));
  Run(/*pause=*/true);

  const Attempt resumed = Run();
  EXPECT_THAT(resumed.log, HasSubstr("resuming"));
  EXPECT_GT(resumed.Metric("training_seconds"), 5000);
  EXPECT_THAT(resumed.File("metrics.json"), HasSubstr("\"step\": 2,"));
  const std::string model = resumed.File("model.ply");
  EXPECT_TRUE(model == RunUnbroken().File("model.ply"));
}

TEST_F(ReconstructTest, AChangedCaptureIsTrainedAfresh) {
  const std::function<void()> changes[] = {
      [&] { example_.origin.x = 0.1, WriteScene(); }, [&] { TurnPose(5); },
      [&] { example_.photos = 15, WriteScene(); }, [&] { InvertPhoto(3); }};
  for (const auto& change : changes) {
    Run(/*pause=*/true);
    change();
    const Attempt attempt = Run();
    EXPECT_THAT(attempt.log, AllOf(HasSubstr("started afresh"), Not(HasSubstr("resuming"))));
    const std::string model = attempt.File("model.ply");
    EXPECT_TRUE(model == RunUnbroken().File("model.ply"));
  }
}

TEST_F(ReconstructTest, AJobPausedByVersionOneFinishesWithItsCorrections) {
  PlantJobPausedByVersionOne();
  Run(/*pause=*/true);  // From here on, the corrections are in the checkpoint.
  RemoveTree(Folder(1));
  const Attempt resumed = Run();
  ASSERT_TRUE(resumed.succeeded()) << resumed.outcome.DebugString();
  EXPECT_THAT(resumed.log, AllOf(HasSubstr("resuming"), HasSubstr("--exposure off")));
  EXPECT_GT(resumed.Metric("psnr"), 20.13);  // What the released programs reached.
}

TEST_F(ReconstructTest, AJobPausedByVersionOneStartsAfreshOnOtherPoses) {
  PlantJobPausedByVersionOne();
  for (int i = 0; i < example_.photos; ++i) TurnPose(i);
  EXPECT_THAT(Run(/*pause=*/true).log,
              AllOf(HasSubstr("started afresh"), Not(HasSubstr("resuming"))));
}

TEST_F(ReconstructTest, AModelToTrainFurtherMustBeInTheCapturesFrame) {
  options_.set_iterations(200);  // By then its horizon and floor look right after a half turn too.
  const Model model = Must(ReadPly(Run().result / "model.ply"));
  AddInput("model", ".ply");
  options_.set_iterations(1);
  const auto from = [&](const Similarity& move) {
    Model moved = model;
    Transform(moved, move);
    Must(WritePly(moved, Path("model.ply")));
    return RunUnbroken().outcome.error().message();
  };
  EXPECT_EQ(from({}), "");
  for (const Similarity& move :
       {Similarity{.rotation = {0, 0, 0, 1}}, Similarity{.rotation = {0, 1, 0, 0}},
        Similarity{.scale = 2}, Similarity{.translation = {0, 0, 0.3}},
        Similarity{.translation = {1e3, 0, 0}}}) {
    EXPECT_THAT(from(move), HasSubstr("does not line up"));
  }
}

TEST_F(ReconstructTest, HeldOutPhotosAndCamerasLeaveNoTraceInTheModelOrItsExports) {
  const std::string formats[] = {"ply", "compressed.ply", "splat", "spz", "sog", "glb"};
  for (const std::string& format : formats) options_.add_export_(format);
  options_.add_test_iterations(20);
  const auto files_and_score = [&] {
    const Attempt attempt = RunUnbroken();
    std::map<std::string, std::string> files;
    for (const std::string& format : formats) files[format] = attempt.File("model." + format);
    return std::pair(files, attempt.Metric("psnr"));
  };
  const auto [files, score] = files_and_score();
  for (const int held_out : {0, 8}) {
    InvertPhoto(held_out);
    TurnPose(held_out);
  }
  const auto [other_files, other_score] = files_and_score();
  EXPECT_LT(other_score, score);
  for (const auto& [format, bytes] : files) EXPECT_TRUE(bytes == other_files.at(format)) << format;
}

}  // namespace
}  // namespace splatkiln
