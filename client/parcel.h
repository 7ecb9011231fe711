// Decides which files travel to the server for each input.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace splatkiln {

struct Parcel {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> files;  // Below the folder.
};

// What the input `role` means by `given`, with links followed. A result's folder means its model.
absl::StatusOr<std::filesystem::path> ResolveInput(const std::string& role,
                                                   const std::filesystem::path& given);

// The resolved `input`, and whatever a worker will look for beside it.
absl::StatusOr<Parcel> ParcelOf(const std::string& role, const std::filesystem::path& input);

bool IsHidden(const std::filesystem::path& path);

}  // namespace splatkiln
