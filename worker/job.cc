#include "worker/job.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/program/text.h"
#include "common/programs.h"
#include "common/status_macros.h"
#include "common/telemetry/logging.h"
#include "proto/messages.h"
#include "proto/result_files.h"
#include "worker/host_memory.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLineBytes = 2000;
constexpr int kMaxUnsentLines = 1000;

// A scene's reader checks each file as it opens it. A model's folder is small enough to walk. The
// message names no file, since those behind such a link are not this owner's to know.
absl::Status CheckFolder(const InputPath& input, const std::string& name) {
  const absl::StatusOr<std::vector<fs::path>> files = FilesBelow(input.path);
  const auto is_inside = [&](const fs::path& file) {
    return ResolveWithin(input.root, input.path / file).ok();
  };
  if (files.ok() && std::ranges::all_of(*files, is_inside)) return absl::OkStatus();
  return absl::PermissionDeniedError(name +
                                     ": this folder holds a link or a subfolder that the job may "
                                     "not read. Name the model's own file.");
}

}  // namespace

Job::Job(v1::Assignment assignment, JobEnvironment environment, Device& device, HostMemory& memory,
         std::function<void()> on_news)
    : assignment_(std::move(assignment)),
      environment_(std::move(environment)),
      device_(device),
      memory_(memory),
      on_news_(std::move(on_news)) {
  *report_.mutable_lease() = lease();
  report_.mutable_progress()->set_stage(v1::Progress::PREPARING);
}

fs::path Job::result_folder() const { return ResultFolderOf(lease()); }

fs::path Job::ResultFolderOf(const v1::Lease& attempt) const {
  return environment_.output_dir / AttemptResultFolder(attempt.job_id(), attempt.attempt());
}

void Job::SplitInto(const std::vector<int>& part_steps) {
  const std::lock_guard lock(mutex_);
  outcome_.mutable_part_steps()->Assign(part_steps.begin(), part_steps.end());
}

absl::StatusOr<InputPath> Job::Input(const std::string& role) const {
  if (!HasInput(role)) {
    return absl::InvalidArgumentError(absl::StrCat("the job needs the input '", role, "'"));
  }
  const v1::Location& location = assignment_.inputs().at(role);
  const std::filesystem::path folder = location.in_data_root()
                                           ? environment_.data_root
                                           : environment_.output_dir / location.folder();
  if (!location.in_data_root() && !Exists(folder)) {
    return absl::NotFoundError(absl::StrCat(
        "the job's ", role, " has expired or was deleted from the server. Submit the job anew."));
  }
  std::error_code ignored;
  if (environment_.unconfined)
    return InputPath{fs::weakly_canonical(folder / location.path(), ignored)};
  InputPath input;
  ASSIGN_OR_RETURN(input.path, ResolveWithin(folder, location.path()));
  ASSIGN_OR_RETURN(input.root, ResolveWithin(folder, "."));
  const bool is_folder = fs::is_directory(input.path, ignored);
  if (role != "scene") {
    if (is_folder) RETURN_IF_ERROR(CheckFolder(input, location.path()));
  } else if (!location.in_data_root() && (is_folder || input.path.extension() == ".json")) {
    // An upload's folder has lost its name. Through this link, messages call it by the job's.
    const fs::path link = result_folder().parent_path() / "scene" / spec().name();
    fs::create_directory(link.parent_path(), ignored);
    fs::create_directory_symlink(input.root, link, ignored);
    if (Exists(link))
      return InputPath{location.path() == "." ? link : link / location.path(), link};
  }
  return input;
}

absl::Status Job::ReserveMemory(uint64_t bytes) {
  memory_.Release(std::exchange(reserved_bytes_, 0));
  const bool held_device = holds_device_;
  bool waited = false;
  const auto on_queued = [&] {
    waited = true;
    // The jobs that have the memory may be waiting for it.
    if (std::exchange(holds_device_, false)) device_.Release();
    Info("waiting for memory, which other jobs of this worker hold");
    SetStage(v1::Progress::PREFETCHED, "waiting for memory");
  };
  RETURN_IF_ERROR(memory_.Reserve(
      bytes, [this] { return stop_requested(); }, on_queued));
  reserved_bytes_ = bytes;
  if (waited) SetStage(v1::Progress::PREPARING);
  return held_device ? AcquireDevice().status() : absl::OkStatus();
}

absl::StatusOr<Backend*> Job::ShareDevice() {
  return device_.Share([this] { return stop_requested(); });
}

absl::StatusOr<Backend*> Job::AcquireDevice() {
  if (holds_device_) return ShareDevice();
  ASSIGN_OR_RETURN(Backend* const backend,
                   device_.Acquire([this] { return stop_requested(); },
                                   [this] { SetStage(v1::Progress::PREFETCHED); }));
  holds_device_ = true;
  const std::string fallback = device_.Describe().fallback;
  if (!fallback.empty()) Warn(fallback);
  SetStage(v1::Progress::COMPUTING);
  return backend;
}

void Job::ReleaseDevice(v1::Progress::Stage next) {
  if (std::exchange(holds_device_, false)) device_.Release();
  SetStage(next);
}

void Job::SetStage(v1::Progress::Stage stage, const std::string& activity) {
  {
    const std::lock_guard lock(mutex_);
    report_.mutable_progress()->set_stage(stage);
    report_.mutable_progress()->set_activity(activity);
  }
  on_news_();
}

void Job::SetActivity(const std::string& activity, int step, int total_steps) {
  v1::Progress progress;
  progress.set_activity(ValidUtf8(activity));
  progress.set_step(step);
  progress.set_total_steps(total_steps);
  SetProgress(progress, peak_memory_bytes_);
}

void Job::SetProgress(v1::Progress progress, size_t peak_memory_bytes) {
  const std::lock_guard lock(mutex_);
  peak_memory_bytes_ = std::max(peak_memory_bytes_.load(), peak_memory_bytes);
  progress.set_stage(report_.progress().stage());
  *report_.mutable_progress() = std::move(progress);
}

void Job::AddLine(v1::LogLine::Level level, const std::string& text) {
  const std::string valid = ValidUtf8(text.substr(0, kMaxLineBytes));
  const bool is_warning = level == v1::LogLine::WARNING;
  Log(is_warning ? LogLevel::kWarning : LogLevel::kInfo, valid, lease().job_id());
  const std::lock_guard lock(mutex_);
  if (is_warning && std::ranges::count(warnings_, valid) == 0) warnings_.push_back(valid);
  if (report_.log_size() >= kMaxUnsentLines) return;
  v1::LogLine* line = report_.add_log();
  line->set_level(level);
  line->set_text(valid);
}

std::vector<std::string> Job::warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

void Job::SetMetric(const std::string& name, double value) {
  const std::lock_guard lock(mutex_);
  (*outcome_.mutable_metrics())[name] = value;
}

absl::Status Job::CheckStop() const {
  return stop_requested() ? absl::CancelledError("stopped") : absl::OkStatus();
}

absl::Status Job::RunGuarded(const JobFunction& function) {
  RETURN_IF_ERROR(MakeFolders(result_folder()));
  try {
    RETURN_IF_ERROR(function(*this));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        "the worker ran out of memory. Lower --resolution or --max-gaussians.");
  } catch (const std::exception& error) {
    return absl::UnknownError(error.what());
  }
  RETURN_IF_ERROR(WriteFileList(spec().kind(), result_folder()));
  // The server will find the result by this path, even after a power cut.
  std::filesystem::path folder = result_folder();
  for (int level = 0; level < 4; ++level, folder = folder.parent_path()) {
    RETURN_IF_ERROR(SyncFolder(folder));
  }
  return absl::OkStatus();
}

void Job::Run(const JobFunction& function) {
  const absl::Status status = RunGuarded(function);
  const bool fault = holds_device_ && absl::IsInternal(status);
  if (std::exchange(holds_device_, false)) device_.Release(fault ? status : absl::OkStatus());
  memory_.Release(std::exchange(reserved_bytes_, 0));
  v1::Outcome::Kind kind =
      outcome_.part_steps().empty() ? v1::Outcome::SUCCEEDED : v1::Outcome::SPLIT;
  if (!status.ok()) {
    RemoveTree(result_folder());
    kind = absl::IsCancelled(status) ? v1::Outcome::HANDED_BACK : v1::Outcome::FAILED;
  }
  Log(kind == v1::Outcome::FAILED ? LogLevel::kError : LogLevel::kInfo,
      status.ok() ? "done" : std::string(status.message()), lease().job_id());
  {
    const std::lock_guard lock(mutex_);
    outcome_.set_kind(kind);
    outcome_.set_device_fault(fault);
    outcome_.set_missing_program(MissingProgram(status));
    *outcome_.mutable_error() = ToProto(status);
    *report_.mutable_outcome() = outcome_;
  }
  on_news_();
}

void Job::RequestStop(bool will_resume) {
  will_resume_ = will_resume;
  stop_requested_ = true;
  device_.Interrupt();
  memory_.Interrupt();
}

v1::Report Job::MakeReport() const {
  const std::lock_guard lock(mutex_);
  return report_;
}

void Job::Acknowledge(const v1::Report& sent) {
  const std::lock_guard lock(mutex_);
  report_.mutable_log()->DeleteSubrange(0, sent.log_size());
  report_.set_log_offset(sent.log_offset() + sent.log_size());
}

}  // namespace splatkiln
