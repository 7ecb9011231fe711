#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace splatkiln {

// Writes `parts`, joined, so that `path` holds either its old content or all of the new, even
// after a crash: write to a neighbour, sync, rename. A full disk is RESOURCE_EXHAUSTED.
absl::Status WriteFileAtomically(const std::filesystem::path& path,
                                 const std::vector<std::string_view>& parts);

// Makes the renames and creations inside `folder` durable.
absl::Status SyncFolder(const std::filesystem::path& folder);

}  // namespace splatkiln
