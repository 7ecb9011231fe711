// The page that a link itself opens.
#pragma once

#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "server/storage.h"

namespace splatkiln {

// The result's own viewer, the one that streams first. Failing that, a page that is made at the
// first call and then kept: a viewer of the result's model, or else a list of its files.
// UNAVAILABLE: a page is being made. Ask again soon.
absl::StatusOr<std::filesystem::path> PageOf(const Storage& storage, const v1::Job& job);

// The folder of the levels of detail that the page asks for, if there is one.
std::optional<std::filesystem::path> LevelsOf(const Storage& storage, const v1::Job& job);

// Holds a folder for each job that has such a page.
std::filesystem::path PagesFolder();

}  // namespace splatkiln
