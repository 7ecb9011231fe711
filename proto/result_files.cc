#include "proto/result_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "common/atomic_file.h"
#include "common/files.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "proto/job_kinds.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string ListName(v1::JobSpec::Kind kind) { return "files-" + NameOf(kind) + ".json"; }

void AddMatches(const fs::path& folder, const fs::path& pattern, std::vector<fs::path>& files) {
  std::vector<fs::path> found = {""};
  for (const fs::path& part : pattern) {
    for (const fs::path& parent : std::exchange(found, {})) {
      for (const fs::path& entry : FolderEntries(folder / parent)) {
        const fs::path name = entry.filename();
        if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0) found.push_back(parent / name);
      }
    }
  }
  files.insert(files.end(), found.begin(), found.end());
}

// By name. Empty without a list.
Json ListedSizes(v1::JobSpec::Kind kind, const fs::path& folder) {
  const fs::path path = folder / ListName(kind);
  std::error_code ignored;
  if (!ResolveWithin(folder, ListName(kind)).ok() || !fs::is_regular_file(path, ignored))
    return Json::object();
  const Json list =
      Json::parse(ReadWholeFile(path).value_or(""), nullptr, /*allow_exceptions=*/false);
  return list.contains("files") ? list["files"] : Json::object();
}

// A folder has one mesh, which came with its model or from a later job. Only a list tells it from
// a user's own, since many programs give these names.
void AddMeshOfOtherKind(v1::JobSpec::Kind kind, const fs::path& folder,
                        std::vector<fs::path>& files) {
  if (kind != v1::JobSpec::RECONSTRUCT && kind != v1::JobSpec::MESH) return;
  const auto other = kind == v1::JobSpec::MESH ? v1::JobSpec::RECONSTRUCT : v1::JobSpec::MESH;
  const Json sizes = ListedSizes(other, folder);
  for (const auto& [name, size] : sizes.items()) {
    if (name.starts_with("mesh") && IsPlainRelativePath(name) && size == SizeOrZero(folder / name))
      files.emplace_back(name);
  }
  if (other == v1::JobSpec::MESH) files.emplace_back(ListName(other));
}

}  // namespace

absl::Status WriteFileList(v1::JobSpec::Kind kind, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesBelow(folder));
  Json sizes = Json::object();
  for (const fs::path& file : files) {
    if (file != ListName(kind)) sizes[ValidUtf8(file)] = SizeOrZero(folder / file);
  }
  return WriteFileAtomically(folder / ListName(kind), {Json{{"files", sizes}}.dump(2), "\n"});
}

std::vector<fs::path> FilesInTheWay(v1::JobSpec::Kind kind, const fs::path& folder) {
  std::vector<fs::path> files;
  for (const std::string& name : DeclarationOf(kind).writes()) AddMatches(folder, name, files);
  return files;
}

std::vector<fs::path> EarlierResult(v1::JobSpec::Kind kind, const fs::path& folder) {
  std::vector<fs::path> files = FilesInTheWay(kind, folder);
  // Without a whole result beside them, files of these names are somebody's own.
  const auto is_there = [&](const std::string& name) {
    std::vector<fs::path> matches;
    AddMatches(folder, name, matches);
    return !matches.empty();
  };
  if (Exists(folder / ListName(kind)) ||
      std::ranges::all_of(DeclarationOf(kind).writes(), is_there)) {
    for (const std::string& name : DeclarationOf(kind).copies()) AddMatches(folder, name, files);
  }
  std::vector<fs::path> listed;
  std::set<fs::path> changed_folders;
  const Json sizes = ListedSizes(kind, folder);
  for (const auto& [name, size] : sizes.items()) {
    if (!IsPlainRelativePath(name) || !Exists(folder / name)) continue;
    if (size == SizeOrZero(folder / name)) {
      listed.emplace_back(name);
    } else if (fs::path(name).has_parent_path()) {
      changed_folders.insert(fs::path(name).parent_path());
    }
  }
  // Where somebody has put in a COLMAP model of their own, some files keep their size by chance.
  std::ranges::copy_if(listed, std::back_inserter(files), [&](const fs::path& file) {
    return !changed_folders.contains(file.parent_path());
  });
  AddMeshOfOtherKind(kind, folder, files);
  std::erase_if(files, [&](const fs::path& file) {
    std::error_code ignored;
    return !ResolveWithin(folder, file).ok() || !fs::is_regular_file(folder / file, ignored);
  });
  return files;
}

bool ResultDisowns(v1::JobSpec::Kind kind, const fs::path& folder, const std::string& file) {
  const Json sizes = ListedSizes(kind, folder);
  return !sizes.empty() && !sizes.contains(file);
}

fs::path PosesOfResultIn(const fs::path& folder) {
  // A result may lie beside its capture's own poses, or an earlier result's.
  for (const fs::path poses : {"sparse/0", "model-sparse/0"}) {
    if (Exists(folder / poses) &&
        !ResultDisowns(v1::JobSpec::RECONSTRUCT, folder, poses / "images.bin"))
      return poses;
  }
  return {};
}

fs::path OfferedFile(v1::JobSpec::Kind kind, const std::string& role, const fs::path& folder) {
  std::vector<fs::path> files;
  for (const v1::KindDeclaration::Offer& offer : DeclarationOf(kind).offers()) {
    if (offer.role() == role) AddMatches(folder, offer.file(), files);
  }
  return files.empty() ? fs::path() : files.front();
}

}  // namespace splatkiln
