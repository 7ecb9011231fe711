#include "worker/checkpoints.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/files.h"
#include "common/status_macros.h"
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
      if (path.extension() == ".checkpoint") paths.push_back(path);
    }
  }
  std::reverse(paths.begin(), paths.end());
  return paths;
}

absl::StatusOr<std::optional<CheckpointFile>> Checkpoints::LoadNewest() {
  for (const fs::path& path : NewestFirst()) {
    absl::StatusOr<CheckpointFile> checkpoint = ReadCheckpoint(path);
    if (checkpoint.ok()) {
      job_.Info(absl::StrCat("resuming from the checkpoint at step ", checkpoint->state.step));
      return *std::move(checkpoint);
    }
    if (absl::IsFailedPrecondition(checkpoint.status())) return checkpoint.status();
    job_.Warn(absl::StrCat(checkpoint.status().message(), "; going back to an earlier state"));
  }
  return std::nullopt;
}

bool Checkpoints::IsDue() {
  if (!last_time_) last_time_ = absl::Now();
  return absl::Now() - *last_time_ >= job_.environment().checkpoint_interval;
}

absl::Status Checkpoints::Save(CheckpointFile checkpoint) {
  RETURN_IF_ERROR(Wait());
  last_time_ = absl::Now();
  writing_ = std::async(std::launch::async, [this, file = std::move(checkpoint)]() mutable {
    const CheckpointFile owned = std::move(file);  // Freed when written, not with the future.
    const std::string name = absl::StrFormat("step-%09d.checkpoint", owned.state.step);
    RETURN_IF_ERROR(WriteCheckpoint(owned, FolderOf(job_, job_.lease().attempt()) / name));
    job_.Info(absl::StrCat("saved a checkpoint at step ", owned.state.step));
    const std::vector<fs::path> paths = NewestFirst();
    for (size_t i = kCheckpointsKept; i < paths.size(); ++i) RemoveTree(paths[i]);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status Checkpoints::Wait() { return writing_.valid() ? writing_.get() : absl::OkStatus(); }

}  // namespace splatkiln
