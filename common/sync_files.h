#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/status.h"

namespace splatkiln {

// Puts files or folders of one file system on disk, as SyncFile would one by one.
absl::Status SyncFiles(const std::vector<std::filesystem::path>& paths);

}  // namespace splatkiln
