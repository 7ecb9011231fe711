#include "client/run_job.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/display.h"
#include "client/private_service.h"
#include "client/transfer.h"
#include "common/files.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "proto/job_options.h"
#include "proto/messages.h"
#include "proto/result_files.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kTimeToStop = absl::Seconds(3);

absl::StatusOr<std::string> Submit(Client& client, const JobRun& run) {
  v1::SubmitJobsRequest request;
  v1::JobSpec& spec = *request.add_jobs() = run.spec;
  for (const auto& [role, argument] : run.inputs) {
    if (argument.empty()) continue;
    ASSIGN_OR_RETURN((*spec.mutable_inputs())[role], SendInput(client, role, argument));
    if (run.spec.name().empty() && (role == "scene" || spec.name().empty())) {
      spec.set_name(DefaultJobName(argument));
    }
  }
  ASSIGN_OR_RETURN(const v1::JobList list, client.Submit(request));
  return list.jobs(0).id();
}

absl::StatusOr<v1::Job> Follow(Client& client, const std::string& id, bool show_queue) {
  ProgressLine line;
  ASSIGN_OR_RETURN(v1::Job job, client.Watch(id, [&](const v1::Job& update) {
    if (show_queue || update.state() != v1::Job::QUEUED) line.Show(update);
  }));
  RETURN_IF_ERROR(StatusOf(job));
  return job;
}

// On a connection of its own, since the main thread is within a call.
absl::Status Cancel(const ConnectionOptions& server, const std::string& id, absl::Duration wait) {
  v1::JobIds ids;
  ids.add_ids(id);
  ASSIGN_OR_RETURN(const auto client, Client::Connect(server, absl::Now() + wait));
  RETURN_IF_ERROR(client->Cancel(ids).status());
  return client->Wait(id, absl::Now() + wait).status();
}

absl::StatusOr<v1::Job> RunOnServer(const ConnectionOptions& server, const JobRun& run,
                                    const fs::path& folder) {
  ASSIGN_OR_RETURN(const auto client, Client::Connect(server));
  ASSIGN_OR_RETURN(const std::string id, Submit(*client, run));
  absl::FPrintF(stderr, "job %s\n", id);
  const OnInterrupt cancel([&] {
    const bool cancelled = Cancel(server, id, absl::ZeroDuration()).ok();
    absl::FPrintF(stderr, "\n%s job %s.\n", cancelled ? "Cancelled" : "Could not cancel", id);
  });
  ASSIGN_OR_RETURN(v1::Job job, Follow(*client, id, /*show_queue=*/true));
  RETURN_IF_ERROR(FetchResults(*client, job, folder, run.force));
  return job;
}

absl::StatusOr<v1::Job> RunPrivately(const JobRun& run, const fs::path& folder) {
  for (const auto& [role, argument] : run.inputs) {
    if (!argument.empty() && !Exists(argument)) {
      return absl::NotFoundError(argument + ": no such file or folder");
    }
  }
  // Inside `folder`, so that results are renamed into place and never copied.
  ASSIGN_OR_RETURN(const auto scratch, ScratchFolder::Make(folder / ".splatkiln-"));
  ASSIGN_OR_RETURN(const auto service,
                   PrivateService::Start(scratch->path(), BackendOf(run.spec.options())));
  ASSIGN_OR_RETURN(const std::string id, Submit(service->client(), run));
  // The worker is killed next. A job that has stopped first leaves nothing half-made in the cache.
  const OnInterrupt cancel(
      [&] { Cancel({.server = service->address()}, id, kTimeToStop).IgnoreError(); });
  ASSIGN_OR_RETURN(v1::Job job, Follow(service->client(), id, /*show_queue=*/false));
  const absl::Status moved = MoveResults(job, scratch->path() / job.output(), folder, run.force);
  if (moved.ok()) return job;
  RETURN_IF_ERROR(Rename(scratch->path() / job.output(), folder / job.output()));
  return absl::Status(moved.code(), absl::StrCat(moved.message(), " The new results are in ",
                                                 (folder / job.output()).string()));
}

}  // namespace

absl::Status StatusOf(const v1::Job& job) {
  if (job.state() == v1::Job::SUCCEEDED) return absl::OkStatus();
  if (job.state() == v1::Job::FAILED) return FromProto(job.error());
  return absl::AbortedError(
      absl::StrCat("job ", job.id(), HasEnded(job) ? " was " : " is still ", NameOf(job.state())));
}

void AddExtendFlag(const Command& command, std::string* result) {
  command.Add(
      {"--extend", "Add the scene's new photos to this result: a folder, or job:ID", "RESULT"},
      result);
}

absl::Status RunJob(const CommonFlags& flags, const JobRun& run) {
  const absl::Status valid = ValidateJobOptions(run.spec.options());
  if (!valid.ok()) return UsageError(std::string(valid.message()));
  if (std::error_code ignored;
      run.inputs.contains("poses") && fs::equivalent(run.inputs.at("poses"), run.output, ignored)) {
    return UsageError("--extend never changes the old result. Give -o another folder.");
  }
  std::unique_ptr<ScratchFolder> temporary;
  if (run.output.empty()) {
    std::error_code error;
    const fs::path parent = fs::temp_directory_path(error);
    ASSIGN_OR_RETURN(temporary, ScratchFolder::Make((error ? "/tmp" : parent) / "splatkiln-"));
  }
  const fs::path& folder = temporary ? temporary->path() : run.output;
  for (const fs::path& name : FilesInTheWay(run.spec.kind(), folder)) {
    if (!run.force) RETURN_IF_ERROR(RefuseToOverwrite(folder / name));
  }
  const auto remove_if_new_and_empty = [&, is_new = !Exists(folder)] {
    if (is_new) rmdir(folder.c_str());
  };
  RETURN_IF_ERROR(MakeFolders(folder));
  const OnInterrupt tidy_on_interrupt(remove_if_new_and_empty);
  const absl::Cleanup tidy = remove_if_new_and_empty;

  ASSIGN_OR_RETURN(v1::Job job, flags.connection.server.empty()
                                    ? RunPrivately(run, folder)
                                    : RunOnServer(flags.connection, run, folder));
  job.set_output(ValidUtf8(folder));
  return run.show(job);
}

}  // namespace splatkiln
