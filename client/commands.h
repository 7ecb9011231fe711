// The client's commands. To add one: write an Add...Command in a file of its own, and call it from
// main.cc. A command that runs a job needs only its flags and RunJob (run_job.h).
#pragma once

#include <map>
#include <string>

#include "common/program/flags.h"
#include "proto/connection.h"

namespace splatkiln {

struct CommonFlags {
  ConnectionOptions connection;
  bool json = false;
};

// --json and the connection's flags.
void AddCommonFlags(const Command& command, CommonFlags* flags);
void AddLabelFlag(const Command& command, const std::string& help,
                  std::map<std::string, std::string>* labels);

void AddRunCommands(const Command& program);    // run, submit
void AddModelCommands(const Command& program);  // eval, render, convert
void AddJobCommands(const Command& program);    // Those that take JOB... or --label.
void AddInspectCommand(const Command& program);
void AddPoseCommand(const Command& program);
void AddMeshCommand(const Command& program);
void AddListCommands(const Command& program);  // list, workers

}  // namespace splatkiln
