#include "worker/training_outputs.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/formats/formats.h"
#include "core/model/formats/paper_folder.h"
#include "core/model/formats/ply.h"
#include "core/results/cameras_json.h"
#include "core/results/export/export.h"
#include "core/results/pictures.h"
#include "proto/job_options.h"
#include "proto/messages.h"
#include "worker/extras.h"
#include "worker/job_mesh.h"
#include "worker/web_budget.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPreviewName = "preview.jpg";
constexpr const char* kSogName = "model.sog";

// The paper's viewer opens the capture by this path. Only a private worker shares the user's.
std::string SourcePath(const Job& job) {
  const absl::StatusOr<InputPath> input = job.Input("scene");
  return input.ok() && input->root.empty() ? input->path.string() : job.spec().name();
}

}  // namespace

absl::Status TrainingOutputs::Start(int total_steps) {
  const v1::JobOptions& options = job_.spec().options();
  RETURN_IF_ERROR(CheckMarks(job_, scene_));
  tests_.insert(options.test_iterations().begin(), options.test_iterations().end());
  saves_.insert(options.save_iterations().begin(), options.save_iterations().end());
  if (!tests_.empty() && scene_.test.empty()) {
    job_.Warn("--test-iterations scores nothing, since no photos are held out. Add --eval.");
    tests_.clear();
  }
  pauses_ = tests_;
  pauses_.insert(saves_.begin(), saves_.end());
  if (const auto late = pauses_.upper_bound(total_steps); late != pauses_.end()) {
    job_.Warn(absl::StrFormat("Training ends at step %d, so nothing is scored or saved at step %d.",
                              total_steps, *late));
  }
  while (NextPause() <= metrics_.resumed_from_step) {
    const int step = pauses_.extract(pauses_.begin()).value();
    if (!saves_.contains(step)) continue;
    RETURN_IF_ERROR(TryExtra(job_, "No snapshot", [&] { return PublishSnapshot(step); }));
  }
  for (const auto& [step, score] : metrics_.tests)
    report_.test_psnr.push_back({int(step), score.psnr});
  return absl::OkStatus();
}

absl::Status TrainingOutputs::AfterAdvance(Trainer& trainer, const Progress& progress) {
  const int step = progress.step;
  Renderer& renderer = trainer.renderer();
  pauses_.erase(step);
  if (trainer.done()) looks_ = trainer.looks();
  RETURN_IF_ERROR(RecordProgress({step, progress.loss, progress.gaussians}, progress.total_steps,
                                 renderer, scene_, scene_.background, report_));
  if (tests_.contains(step)) {
    ASSIGN_OR_RETURN(const Evaluation scores, Evaluate(renderer, scene_.test, scene_.background));
    job_.Info(absl::StrFormat("step %d: %.2f dB PSNR, %.4f SSIM", step, scores.mean.psnr,
                              scores.mean.ssim));
    report_.test_psnr.push_back({step, scores.mean.psnr});
    metrics_.tests.push_back({step, scores.mean});
  }
  if (saves_.contains(step)) {
    RETURN_IF_ERROR(TryExtraOnDevice(job_, "No snapshot", [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const Model model, trainer.ExportModel());
      RETURN_IF_ERROR(WritePaperModel(model, step, SnapshotFolder(job_.lease().attempt())));
      return PublishSnapshot(step);
    }));
  }
  return RenewPreview(renderer, trainer.done());
}

// The disk may be busy with other files, and training does not wait for it.
absl::Status TrainingOutputs::RenewPreview(Renderer& renderer, bool is_last) {
  const absl::Time start = absl::Now();
  if (start < next_preview_ && !is_last) return absl::OkStatus();
  next_preview_ = absl::InfiniteFuture();  // Unless this one succeeds.
  return TryExtraOnDevice(job_, "No preview", [&] {
    if (writing_preview_.valid()) RETURN_IF_ERROR(writing_preview_.get());
    ASSIGN_OR_RETURN(std::string jpeg, DrawPreview(renderer, scene_, scene_.background));
    writing_preview_ = std::async(
        std::launch::async, [path = job_.result_folder() / kPreviewName, jpeg = std::move(jpeg)] {
          return WriteFileAtomically(path, {jpeg});
        });
    // However slow the device or the disk, previews take at most a two-hundredth of the time.
    next_preview_ = start + std::max(absl::Seconds(2), 200 * (absl::Now() - start));
    return absl::OkStatus();
  });
}

absl::Status TrainingOutputs::Arrange(Model& model) {
  // The poses of a result that was extended may be in any frame.
  const bool poses_were_found = metrics_.posing && metrics_.posing->kept == 0;
  ASSIGN_OR_RETURN(arrangement_, ArrangeModel(job_, scene_, poses_were_found, model));
  return absl::OkStatus();
}

Presentation TrainingOutputs::Presented() const {
  Presentation presentation = {job_.spec().name(), TrainedOn(CamerasOf(scene_)), arrangement_.up};
  Transform(presentation.cameras, arrangement_.placement);
  return presentation;
}

void TrainingOutputs::PrepareExports(const Model& model) {
  const v1::JobOptions& options = job_.spec().options();
  if (!ExportsOf(options).contains("sog") || HasBudget(options, "sog")) return;
  sog_ = std::async(std::launch::async, [this, &model, cameras = Presented().cameras] {
    return EncodeModel(model, job_.result_folder() / kSogName, sog_warnings_, cameras);
  });
}

bool TrainingOutputs::NeedDevice() const {
  return job_.spec().options().mesh() || job_.spec().options().has_max_megabytes();
}

absl::Status TrainingOutputs::WriteCamerasAndPlacement(const Model& model) {
  const fs::path folder = job_.result_folder();
  if (!arrangement_.placement.IsIdentity())
    RETURN_IF_ERROR(TryExtra(job_, "Snapshots not moved", [&] { return MoveSnapshots(); }));
  std::vector<NamedCamera> cameras = CamerasOf(scene_);
  Transform(cameras, arrangement_.placement);
  return TryExtra(job_, "No cameras",
                  [&] { return WriteCameras(cameras, model.offset, folder / "cameras.json"); });
}

// So that all of a result is in one frame.
absl::Status TrainingOutputs::MoveSnapshots() {
  for (const int step : saves_) {
    const fs::path path = PaperModelPath(job_.result_folder(), step);
    if (!Exists(path)) continue;
    ASSIGN_OR_RETURN(Model snapshot, ReadPly(path));
    Transform(snapshot, arrangement_.placement);
    RETURN_IF_ERROR(WritePly(snapshot, path));
  }
  return absl::OkStatus();
}

absl::Status TrainingOutputs::DrawPictures(Renderer& renderer) {
  report_.evaluation = metrics_.evaluation;
  return TryExtraOnDevice(job_, "No pictures in the report", [&] {
    return DrawReportPictures(renderer, scene_, scene_.background, report_);
  });
}

// Beside the checkpoints, since an attempt that stops loses its result folder.
fs::path TrainingOutputs::SnapshotFolder(int attempt) const {
  return job_.environment().output_dir / AttemptFolder(job_.lease().job_id(), attempt);
}

absl::Status TrainingOutputs::PublishSnapshot(int step) {
  const fs::path target = PaperModelPath(job_.result_folder(), step);
  for (int attempt = job_.lease().attempt(); attempt > 0; --attempt) {
    const fs::path source = PaperModelPath(SnapshotFolder(attempt), step);
    if (!Exists(source)) continue;
    RETURN_IF_ERROR(MakeFolders(target.parent_path()));
    std::error_code error;
    fs::create_hard_link(source, target, error);
    // Some shared file systems have no hard links.
    if (error) RETURN_IF_ERROR(Rename(source, target));
    return SyncFolder(target.parent_path());
  }
  job_.Warn(absl::StrFormat("The snapshot of step %d was lost with an earlier attempt.", step));
  return absl::OkStatus();
}

absl::Status TrainingOutputs::WriteExports(const Model& model, int steps) {
  RETURN_IF_ERROR(
      TryExtra(job_, "No placement", [&] { return WriteArrangement(job_, arrangement_); }));
  if (const Vec3d offset = model.offset; Length(offset) > 0) {
    const std::string list = nlohmann::ordered_json{offset.x, offset.y, offset.z}.dump();
    job_.Warn(absl::StrCat("The capture is too far from its origin for floats. Add ", list,
                           " (offset.json) to the model's coordinates to reach its frame."));
    RETURN_IF_ERROR(WriteFileAtomically(job_.result_folder() / "offset.json", {list, "\n"}));
  }
  const std::set<std::string> formats = ExportsOf(job_.spec().options());
  for (const std::string& format : formats) {
    RETURN_IF_ERROR(job_.CheckStop());
    job_.SetActivity("exporting " + format);
    const auto attempt = HasBudget(job_.spec().options(), format) ? TryExtraOnDevice : TryExtra;
    RETURN_IF_ERROR(
        attempt(job_, "Not exported", [&] { return WriteExport(model, steps, format); }));
  }
  if (!formats.empty()) metrics_.seconds.Lap("convert");
  return absl::OkStatus();
}

absl::Status TrainingOutputs::WriteExport(const Model& model, int steps,
                                          const std::string& format) {
  if (format == "paper") {
    const v1::JobOptions& options = job_.spec().options();
    PaperRun run = {.iteration = steps,
                    .source_path = SourcePath(job_),
                    .resolution = options.has_resolution() ? options.resolution() : -1,
                    .white_background = scene_.background.x > 0,
                    .eval = !scene_.test.empty()};
    for (const SeedPoint& point : scene_.points)
      run.seeds.push_back({arrangement_.placement.Apply(point.position), point.color});
    return WritePaperFolder(model, run, job_.result_folder());
  }
  if (format == "sog" && sog_.valid()) {
    ASSIGN_OR_RETURN(const Encoded file, sog_.get());
    for (const std::string& warning : sog_warnings_) job_.Warn(warning);
    return WriteFileAtomically(job_.result_folder() / kSogName, {file.head, file.body.view()});
  }
  std::vector<std::string> warnings;
  const Presentation presentation = Presented();
  if (HasBudget(job_.spec().options(), format))
    return ExportWithinBudget(job_, {scene_, looks_, steps}, arrangement_, model, presentation,
                              format);
  if (format == "lod") {
    return ExportLevels(model, presentation, job_.result_folder() / kLodFolder,
                        {.on_progress = [&](double done) {
                          job_.SetActivity("exporting lod", int(1000 * done), 1000);
                          return job_.CheckStop();
                        }});
  }
  RETURN_IF_ERROR(
      Export(model, presentation, job_.result_folder() / ("model." + format), warnings));
  for (const std::string& warning : warnings) job_.Warn(warning);
  return absl::OkStatus();
}

absl::Status TrainingOutputs::WriteMesh(const Model& model) {
  if (!job_.spec().options().mesh()) return absl::OkStatus();
  MeshSource source = {model, scene_.train, TrainedOn(CamerasOf(scene_)), arrangement_.up,
                       arrangement_.cut_out};
  Transform(source.cameras, arrangement_.placement);
  return TryExtraOnDevice(job_, "No mesh", [&]() -> absl::Status {
    ASSIGN_OR_RETURN(report_.mesh_views, WriteJobMesh(job_, source, metrics_));
    return absl::OkStatus();
  });
}

absl::Status TrainingOutputs::WriteReportPage(const v1::JobOptions& options) {
  if (writing_preview_.valid())
    RETURN_IF_ERROR(TryExtra(job_, "No preview", [&] { return writing_preview_.get(); }));
  report_.name = job_.spec().name();
  report_.version = SPLATKILN_VERSION;
  report_.device = metrics_.device;
  report_.gaussians = metrics_.gaussians;
  report_.max_gaussians = job_.spec().options().max_gaussians();
  report_.peak_memory_bytes = job_.peak_memory_bytes();
  for (const auto& [phase, seconds] : metrics_.seconds.phases()) {
    report_.stage_seconds.emplace_back(absl::StrReplaceAll(phase, {{"_", " "}}), seconds);
  }
  const auto config = nlohmann::ordered_json::parse(FormatConfig(options));
  for (const auto& [name, value] : config.items()) {
    report_.options.emplace_back(name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  if (metrics_.posing) report_.posing = posing::Figures(*metrics_.posing);
  report_.warnings = job_.warnings();
  return TryExtra(job_, "No report",
                  [&] { return WriteReport(report_, job_.result_folder() / "report.html"); });
}

}  // namespace splatkiln
