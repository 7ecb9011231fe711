// File operations that report failure as a status which names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace splatkiln {

absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path);

// Passes the file on in pieces of at most a mebibyte, from `offset` to its end or the first error.
absl::Status ReadInPieces(const std::filesystem::path& path, int64_t offset,
                          absl::FunctionRef<absl::Status(std::string_view)> consume);

// Creates the file if need be, and syncs nothing.
absl::Status WriteAt(const std::filesystem::path& path, int64_t offset, std::string_view data);

absl::Status SyncFile(const std::filesystem::path& path);
absl::Status MakeFolders(const std::filesystem::path& folder);
absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);
// Makes the folder `prefix` plus random letters, for this user alone.
absl::StatusOr<std::filesystem::path> MakeUniqueFolder(const std::filesystem::path& prefix);

// These treat what cannot be read as absent.
bool Exists(const std::filesystem::path& path);
int64_t SizeOrZero(const std::filesystem::path& path);
std::vector<std::filesystem::path> FolderEntries(const std::filesystem::path& folder);  // Sorted.
void RemoveTree(const std::filesystem::path& path);
void Touch(const std::filesystem::path& path);  // Makes now its time of last change.

// The regular files below `folder`, relative to it and sorted. Links are followed.
absl::StatusOr<std::vector<std::filesystem::path>> FilesBelow(const std::filesystem::path& folder);

// Whether `path` is relative and has no empty, "." or ".." part and no NUL.
bool IsPlainRelativePath(std::string_view path);

// Whether `path` is `folder` or below it, by their spelling alone.
bool IsWithin(const std::filesystem::path& folder, const std::filesystem::path& path);

// Follows the links in `root`/`path`. Messages name only `path`.
// NOT_FOUND: nothing is there. PERMISSION_DENIED: it leads out of `root`.
absl::StatusOr<std::filesystem::path> ResolveWithin(const std::filesystem::path& root,
                                                    const std::filesystem::path& path);

}  // namespace splatkiln
