#include <memory>

#include "client/display.h"
#include "client/run_job.h"
#include "proto/job_options.h"

namespace splatkiln {
namespace {

struct MeshFlags {
  CommonFlags common;
  std::string output;
  JobRun run;
};

absl::Status RunMesh(MeshFlags& flags) {
  JobRun& run = flags.run;
  run.spec.set_kind(v1::JobSpec::MESH);
  run.output = flags.output;
  run.show = [&](const v1::Job& job) {
    PrintResult(job, "mesh.glb", flags.common.json);
    return absl::OkStatus();
  };
  return RunJob(flags.common, run);
}

}  // namespace

void AddMeshCommand(const Command& program) {
  const auto flags = std::make_shared<MeshFlags>();
  auto& inputs = flags->run.inputs;
  const Command command = program.AddCommand("mesh", "Make a textured mesh of a finished model");
  command.Add({"MODEL", "A result's folder, a model's file, or job:ID", "", true},
              &inputs["model"]);
  command.Add({"SCENE", "The model's capture", "", true}, &inputs["scene"]);
  command.Add({"-o,--output", "Where the mesh goes; the result's own folder will do", "DIR", true},
              &flags->output);
  command.Add({"--force", "Replace the mesh that is there"}, &flags->run.force);
  AddCommonFlags(command, &flags->common);
  AddOptionFlags(command, flags->run.spec.mutable_options(), TakenBy<v1::Flag::MESH>);
  command.OnRun([flags] { return RunMesh(*flags); });
}

}  // namespace splatkiln
