// Which files in a folder are a job's. The files that these return are relative to that folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "splatkiln/v1/jobs.pb.h"

namespace splatkiln {

// Lists all that is in `folder` in files-KIND.json. Results of several kinds may share a folder.
absl::Status WriteFileList(v1::JobSpec::Kind kind, const std::filesystem::path& folder);

// What any job of this kind would overwrite.
std::vector<std::filesystem::path> FilesInTheWay(v1::JobSpec::Kind kind,
                                                 const std::filesystem::path& folder);

// An earlier result of this kind: the files that its list names, unless they or their subfolder
// have changed in size, and its copies in other forms.
std::vector<std::filesystem::path> EarlierResult(v1::JobSpec::Kind kind,
                                                 const std::filesystem::path& folder);

// Whether the folder has a result of this kind whose list does not name `file`.
bool ResultDisowns(v1::JobSpec::Kind kind, const std::filesystem::path& folder,
                   const std::string& file);

// The subfolder that has the poses of the result in `folder`. Empty if it has none.
std::filesystem::path PosesOfResultIn(const std::filesystem::path& folder);

// What the result stands for as the input `role` of another job. Empty if it has no such file.
std::filesystem::path OfferedFile(v1::JobSpec::Kind kind, const std::string& role,
                                  const std::filesystem::path& folder);

}  // namespace splatkiln
