#include <cstdio>

#include "client/commands.h"
#include "client/interrupt.h"
#include "common/program/stop_signal.h"

namespace splatkiln {
namespace {

void AddCompletionCommand(const Command& program) {
  const Command command = program.AddCommand("completion", "Print a script for tab completion");
  static std::string shell;
  command.Add({.names = "SHELL", .required = true, .choices = {"bash", "zsh"}}, &shell);
  command.OnRun([&program] {
    if (shell == "zsh") {
      std::puts("(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }");
      std::puts("autoload -U +X bashcompinit && bashcompinit");
    }
    std::fputs(program.BashCompletion().c_str(), stdout);
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace splatkiln

int main(int argc, char** argv) {
  splatkiln::HandleInterrupts();
  const splatkiln::Command program("splatkiln", "Turns photos into 3D Gaussian Splatting models.");
  splatkiln::AddRunCommands(program);
  splatkiln::AddInspectCommand(program);
  splatkiln::AddPoseCommand(program);
  splatkiln::AddModelCommands(program);
  splatkiln::AddMeshCommand(program);
  splatkiln::AddJobCommands(program);
  splatkiln::AddListCommands(program);
  splatkiln::AddCompletionCommand(program);
  splatkiln::ExitNow(program.Main(argc, argv));
}
