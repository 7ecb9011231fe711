// The programs that only some jobs need, and that a worker may therefore lack.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace splatkiln {

// Looks along PATH at each call, so that one installed later counts without a restart.
std::vector<std::string> InstalledPrograms();

// The program whose absence `failure` reports, or "".
std::string MissingProgram(const absl::Status& failure);

}  // namespace splatkiln
