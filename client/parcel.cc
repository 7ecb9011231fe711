#include "client/parcel.h"

#include <algorithm>

#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/cameras.h"
#include "core/model/formats/formats.h"
#include "core/model/placement.h"
#include "proto/result_files.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// A model is true only to the cameras, placement and poses of the job that made it.
Parcel ParcelOfModel(const fs::path& model) {
  Parcel parcel = {model.parent_path()};
  std::vector<fs::path> files = {model};
  for (const fs::path& companion : {FindCameras(model), FindBeside(model, kPlacementName)}) {
    if (companion.empty()) continue;
    files.push_back(companion);
    parcel.folder = companion.parent_path();  // Above a snapshot.
  }
  if (files.size() > 1 || model.stem() == "model") {
    if (const fs::path poses = PosesOfResultIn(parcel.folder); !poses.empty())
      std::ranges::copy(FolderEntries(parcel.folder / poses), std::back_inserter(files));
  }
  for (const fs::path& file : files) parcel.files.push_back(file.lexically_relative(parcel.folder));
  return parcel;
}

}  // namespace

absl::StatusOr<fs::path> ResolveInput(const std::string& role, const fs::path& given) {
  fs::path path = given;
  if (role == "model") {
    path = FindModelFile(given).value_or(given);  // Whoever opens it says what is wrong.
    // An unzipped SOG is all of its folder.
    if (path.extension() == ".json") path = fs::absolute(path).parent_path();
  }
  std::error_code error;
  path = fs::canonical(path, error);
  RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), given.string()));
  return path;
}

absl::StatusOr<Parcel> ParcelOf(const std::string& role, const fs::path& input) {
  const bool is_folder = fs::is_directory(input);
  if (role == "model") {
    if (!is_folder) return ParcelOfModel(input);
    RETURN_IF_ERROR(FindModelFile(input).status());
  }
  Parcel parcel = {is_folder ? input : input.parent_path(), {input.filename()}};
  // A scene's transforms.json brings its folder along.
  if (is_folder || (role == "scene" && input.extension() == ".json")) {
    ASSIGN_OR_RETURN(parcel.files, FilesBelow(parcel.folder));
    std::erase_if(parcel.files, IsHidden);
  }
  // Of a result to extend, the model and the pictures would be most of the bytes.
  if (role == "poses" && Exists(parcel.folder / "sparse/0")) {
    std::erase_if(parcel.files, [](const fs::path& name) {
      return name.parent_path() != "sparse/0" && name != "georeference.json";
    });
  }
  return parcel;
}

bool IsHidden(const fs::path& path) {
  return std::any_of(path.begin(), path.end(),
                     [](const fs::path& part) { return part.native().starts_with('.'); });
}

}  // namespace splatkiln
