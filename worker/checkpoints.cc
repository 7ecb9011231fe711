#include "worker/checkpoints.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/cpu/backend.h"
#include "core/train/lines_up.h"
#include "core/train/training_frame.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr size_t kCheckpointsKept = 2;

fs::path FolderOf(const Job& job, int attempt) {
  return job.environment().output_dir / AttemptFolder(job.lease().job_id(), attempt);
}

}  // namespace

std::vector<fs::path> Checkpoints::NewestFirst() const {
  std::vector<fs::path> paths;
  for (int attempt = 1; attempt <= job_.lease().attempt(); ++attempt) {
    for (const fs::path& path : FolderEntries(FolderOf(job_, attempt))) {
      if (path.extension() == extension_) paths.push_back(path);
    }
  }
  std::reverse(paths.begin(), paths.end());
  return paths;
}

// Version 1 does not know its capture, so only its model can tell. Its calibration lies beside it.
absl::StatusOr<bool> Checkpoints::AdoptVersionOne(const Scene& scene,
                                                  CheckpointFile& checkpoint) const {
  for (int attempt = 1; attempt < job_.lease().attempt(); ++attempt) {
    const fs::path path = FolderOf(job_, attempt) / "photos.calibration";
    if (!Exists(path)) continue;
    ASSIGN_OR_RETURN(checkpoint.calibration, ReadWholeFile(path));
  }
  // Its cap was its target too.
  checkpoint.knobs["target_gaussians"] = checkpoint.knobs["max_gaussians"];
  return LinesUp(*OpenCpuBackend(), TrainingFrame::Of(scene).Leave(checkpoint.state.values), scene);
}

absl::StatusOr<std::optional<CheckpointFile>> Checkpoints::LoadNewest(const Scene& scene,
                                                                      const CaptureMark& capture) {
  misfit_step_.reset();
  for (const fs::path& path : NewestFirst()) {
    absl::StatusOr<CheckpointFile> checkpoint = ReadCheckpoint(path);
    if (absl::IsFailedPrecondition(checkpoint.status())) return checkpoint.status();
    if (!checkpoint.ok()) {
      job_.Warn(absl::StrCat(checkpoint.status().message(), "; going back to an earlier state"));
      continue;
    }
    bool fits = IsSameCapture(checkpoint->capture, capture);
    if (checkpoint->capture.views.empty()) {
      ASSIGN_OR_RETURN(fits, AdoptVersionOne(scene, *checkpoint));
    }
    if (fits) {
      job_.Info(absl::StrCat("resuming from the checkpoint at step ", checkpoint->state.step));
      return *std::move(checkpoint);
    }
    misfit_step_ = checkpoint->state.step;
    break;
  }
  return std::nullopt;
}

void Checkpoints::WarnOfMisfit() {
  if (!misfit_step_) return;
  job_.Warn(absl::StrFormat(
      "The capture's photos or poses have changed since the checkpoint at step %d, so training "
      "started afresh.",
      *misfit_step_));
}

bool Checkpoints::IsDue() {
  if (!last_time_) last_time_ = absl::Now();
  return absl::Now() - *last_time_ >= job_.environment().checkpoint_interval;
}

void Checkpoints::Save(CheckpointFile checkpoint) {
  Wait();
  last_time_ = absl::Now();
  writing_ = std::async(std::launch::async, [this, file = std::move(checkpoint)]() mutable {
    const CheckpointFile owned = std::move(file);  // Freed when written, not with the future.
    const std::string name = absl::StrFormat("step-%09d%s", owned.state.step, extension_);
    const absl::Status status =
        WriteCheckpoint(owned, FolderOf(job_, job_.lease().attempt()) / name);
    if (!status.ok()) {
      if (!std::exchange(warned_, true)) job_.Warn(absl::StrCat("Not saved: ", status.message()));
      return;
    }
    job_.Info(absl::StrCat("saved a checkpoint at step ", owned.state.step));
    const std::vector<fs::path> paths = NewestFirst();
    for (size_t i = kCheckpointsKept; i < paths.size(); ++i) RemoveTree(paths[i]);
  });
}

void Checkpoints::Wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace splatkiln
