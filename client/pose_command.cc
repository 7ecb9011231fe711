#include <memory>

#include "client/display.h"
#include "client/run_job.h"
#include "proto/job_options.h"

namespace splatkiln {

void AddPoseCommand(const Command& program) {
  struct Flags {
    CommonFlags common;
    std::string output;
    JobRun run;
  };
  const auto flags = std::make_shared<Flags>();
  const Command command = program.AddCommand("pose", "Find the poses of photos or a video");
  command.Add({.names = "SCENE", .help = "A capture, as for run", .required = true},
              &flags->run.inputs["scene"]);
  command.Add({"-o,--output", "Where sparse/0 and transforms.json go", "DIR", true},
              &flags->output);
  command.Add({"--force", "Replace the poses that are there"}, &flags->run.force);
  AddExtendFlag(command, &flags->run.inputs["poses"]);
  AddCommonFlags(command, &flags->common);
  AddOptionFlags(command, flags->run.spec.mutable_options(), TakenBy<v1::Flag::POSE>);
  command.OnRun([flags] {
    flags->run.spec.set_kind(v1::JobSpec::POSE);
    flags->run.output = flags->output;
    flags->run.show = [&](const v1::Job& job) {
      PrintResult(job, "sparse/0", flags->common.json);
      return absl::OkStatus();
    };
    return RunJob(flags->common, flags->run);
  });
}

}  // namespace splatkiln
