// The programs that only some jobs need, and that a worker may therefore lack.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace splatkiln {

// Those that are in PATH now.
std::vector<std::string> InstalledPrograms();

// A FAILED_PRECONDITION that carries the name of the program as a payload.
absl::Status MissingProgramError(const std::string& program, const std::string& message);
// That name, or "" for any other status.
std::string MissingProgram(const absl::Status& failure);

}  // namespace splatkiln
