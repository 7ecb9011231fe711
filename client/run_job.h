// One job from its inputs to its results, for `run` and the commands like it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "client/commands.h"
#include "splatkiln/v1/jobs.pb.h"

namespace splatkiln {

struct JobRun {
  v1::JobSpec spec;  // Without inputs. An empty name is taken from the scene or model.
  std::map<std::string, std::string> inputs;  // By role, as the user typed them; "" is none.

  // Where the results go. Empty: a temporary folder that lasts until `show` has returned.
  std::filesystem::path output;
  // Without it, a job whose files are in the way is refused before it starts.
  bool force = false;

  // Prints the result of a job that has succeeded. The job's `output` is the local folder.
  std::function<absl::Status(const v1::Job&)> show;
};

// Uses the server that `flags` name, or else starts a private one. Shows progress and warnings,
// and cancels the job on Ctrl-C. A failed job's error is the result.
absl::Status RunJob(const CommonFlags& flags, const JobRun& run);

// For the input "poses".
void AddExtendFlag(const Command& command, std::string* result);

// OK if the job has succeeded, and otherwise why not.
absl::Status StatusOf(const v1::Job& job);

}  // namespace splatkiln
