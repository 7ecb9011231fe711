#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/display.h"
#include "client/run_job.h"
#include "client/transfer.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "proto/job_options.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

struct ReconstructFlags {
  CommonFlags common;
  std::vector<std::string> scenes;
  std::string start_model;
  std::string extended;
  std::string name;
  std::map<std::string, std::string> labels;
  int priority = 0;
  absl::Duration deadline = absl::InfiniteDuration();
  std::string config;
  v1::JobOptions options;

  std::string output;  // These two are run's.
  bool force = false;
  std::string request_id;  // This is submit's.
};

void AddReconstructFlags(const Command& command, ReconstructFlags& flags) {
  command.Add({"-s,--source-path,--source_path", "The scene, as train.py names it", "SCENE"},
              &flags.scenes);
  command.Add({"--from", "Train this model further: a file, or job:ID", "MODEL"},
              &flags.start_model);
  AddExtendFlag(command, &flags.extended);
  command.Add(
      {"--config", "Job options from a file, such as a result's config.json; flags win", "FILE"},
      &flags.config);
  command.Add({"--name", "The job's name (default: the scene's)", "NAME"}, &flags.name);
  AddLabelFlag(command, "Label the job; may be repeated", &flags.labels);
  command.Add({"--priority", "Higher runs first among your jobs", "N"}, &flags.priority);
  command.Add({"--deadline", "Fail the job unless it has ended by then"}, &flags.deadline);
  AddCommonFlags(command, &flags.common);
  AddOptionFlags(command, &flags.options);
}

absl::StatusOr<v1::JobSpec> SpecOf(const ReconstructFlags& flags) {
  v1::JobSpec spec;
  v1::JobOptions& options = *spec.mutable_options();
  if (!flags.config.empty()) RETURN_IF_ERROR(ReadConfig(flags.config, &options));
  OverrideOptions(flags.options, &options);
  const absl::Status valid = ValidateJobOptions(options);
  if (!valid.ok()) return UsageError(std::string(valid.message()));
  if (!flags.name.empty() && flags.name != JobNameFor(flags.name)) {
    return UsageError("--name takes one line of at most 100 bytes, without / or a leading dot");
  }
  spec.set_name(flags.name);
  spec.mutable_labels()->insert(flags.labels.begin(), flags.labels.end());
  spec.set_priority(flags.priority);
  if (flags.deadline == absl::InfiniteDuration()) return spec;
  if (flags.deadline > kMaxLifetime) return UsageError("--deadline is at most ten years");
  *spec.mutable_deadline() = ToProto(flags.deadline);
  return spec;
}

// As after `photos/*.JPG`. No photo is a capture by itself.
absl::Status RefusePhotos(const std::vector<std::string>& scenes) {
  const std::string endings =
      absl::StrCat(std::string(kPhotoExtensions), " ", std::string(kOtherPhotoExtensions), " ");
  for (const std::filesystem::path scene : scenes) {
    std::error_code ignored;
    if (!scene.has_extension() || std::filesystem::is_directory(scene, ignored) ||
        !absl::StrContains(endings, absl::AsciiStrToLower(scene.extension().string()) + " ")) {
      continue;
    }
    return UsageError(absl::StrCat(scene.string(),
                                   " is one photo. Give the folder that holds them all: ",
                                   scene.has_parent_path() ? scene.parent_path().string() : "."));
  }
  return absl::OkStatus();
}

absl::Status Run(const ReconstructFlags& flags) {
  RETURN_IF_ERROR(RefusePhotos(flags.scenes));
  if (flags.scenes.size() != 1 || flags.scenes[0].empty() || flags.output.empty()) {
    return UsageError("run takes one SCENE and -o DIR. For several scenes, use submit.");
  }
  JobRun run = {.inputs = {{"scene", flags.scenes[0]},
                           {"model", flags.start_model},
                           {"poses", flags.extended}},
                .output = flags.output,
                .force = flags.force,
                .show = [&](const v1::Job& job) {
                  PrintResult(job, "model.ply", flags.common.json);
                  return absl::OkStatus();
                }};
  ASSIGN_OR_RETURN(run.spec, SpecOf(flags));
  return RunJob(flags.common, run);
}

absl::Status Submit(const ReconstructFlags& flags) {
  if (flags.scenes.empty()) return UsageError("submit takes at least one SCENE");
  RETURN_IF_ERROR(RefusePhotos(flags.scenes));
  ASSIGN_OR_RETURN(v1::JobSpec shared, SpecOf(flags));
  ASSIGN_OR_RETURN(const auto client, Client::Connect(flags.common.connection));
  for (const auto& [role, argument] :
       {std::pair{"model", flags.start_model}, {"poses", flags.extended}}) {
    if (argument.empty()) continue;
    ASSIGN_OR_RETURN((*shared.mutable_inputs())[role], SendInput(*client, role, argument));
  }
  std::vector<v1::SubmitJobsRequest> batches;
  for (const std::string& scene : flags.scenes) {
    if (batches.empty() || batches.back().jobs_size() == kMaxBatch) {
      const std::string suffix = batches.empty() ? "" : absl::StrCat("#", batches.size());
      batches.emplace_back().set_request_id(
          flags.request_id.empty() ? "" : ValidUtf8(flags.request_id) + suffix);
    }
    v1::JobSpec& spec = *batches.back().add_jobs() = shared;
    ASSIGN_OR_RETURN((*spec.mutable_inputs())["scene"], SendInput(*client, "scene", scene));
    if (spec.name().empty()) spec.set_name(DefaultJobName(scene));
  }
  for (const v1::SubmitJobsRequest& batch : batches) {
    ASSIGN_OR_RETURN(const v1::JobList list, client->Submit(batch));
    if (flags.common.json) {
      PrintJobs({list.jobs().begin(), list.jobs().end()}, /*json=*/true);
    } else {
      for (const v1::Job& job : list.jobs()) PrintLine(job.id());
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddRunCommands(const Command& program) {
  const auto flags = std::make_shared<ReconstructFlags>();

  const Command run = program.AddCommand("run", "Train a model, and wait for it");
  run.Add({"SCENE", "A capture: a project, an archive, a folder of photos or a video"},
          &flags->scenes);
  run.Add({"-o,-m,--output,--model-path,--model_path", "Where the results go", "DIR"},
          &flags->output);
  run.Add({"--force", "Replace the results that are there"}, &flags->force);
  AddReconstructFlags(run, *flags);
  run.OnRun([flags] { return Run(*flags); });

  const Command submit =
      program.AddCommand("submit", "Queue a job for each scene, and print its id");
  submit.Add({"SCENE", "Captures here, or under the server's data root"}, &flags->scenes);
  submit.Add(
      {"--request-id", "A repeat with this id returns the first jobs, and queues none", "ID"},
      &flags->request_id);
  AddReconstructFlags(submit, *flags);
  submit.OnRun([flags] { return Submit(*flags); });
}

}  // namespace splatkiln
