// Reads a model back from its levels of detail, which core/model/levels writes.
#include <algorithm>
#include <set>

#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/edits.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/sog.h"
#include "core/model/json.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// Of the files that hold level 0.
std::set<std::string> FinestFiles(const Json& meta) {
  std::set<std::string> names;
  for (std::vector nodes = {&meta.at("tree")}; !nodes.empty();) {
    const Json& node = *nodes.back();
    nodes.pop_back();
    if (node.contains("children")) {
      for (const Json& child : node["children"]) nodes.push_back(&child);
    } else if (node.at("lods").contains("0")) {
      names.insert(meta.at("filenames").at(node["lods"]["0"].at("file").get<size_t>()));
    }
  }
  if (meta.contains("environment")) names.insert(meta["environment"]);
  return names;
}

bool IsOwnChunk(const fs::path& folder, const std::string& name) {
  const fs::path chunk = fs::path(name).parent_path();
  return IsPlainRelativePath(name) && ResolveWithin(folder, name).ok() &&
         std::ranges::all_of(FolderEntries(folder / chunk), [&](const fs::path& file) {
           return ResolveWithin(folder, chunk / file.filename()).ok();
         });
}

absl::StatusOr<Model> ReadFinest(const Json& meta, const fs::path& folder) {
  Model model;
  for (const std::string& name : FinestFiles(meta)) {
    if (!IsOwnChunk(folder, name)) return Damaged(name + " is missing, or leads out of its folder");
    ASSIGN_OR_RETURN(Model part, DecodeSogFolder(folder / name));
    if (model.size() + part.size() > kMaxGaussiansInFile)
      return Damaged("it holds too many Gaussians");
    if (model.size() == 0) {
      model = std::move(part);
    } else {
      Append(model, part);
    }
  }
  model.antialiased |= meta.value("model", "") == kSogAntialiased;
  return model;
}

}  // namespace

absl::StatusOr<Model> DecodeLod(const fs::path& meta_json) {
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(meta_json));
  return ReadJson(file.bytes(), "its tree", "Export the model again.", [&](const Json& meta) {
    return ReadFinest(meta, fs::absolute(meta_json).parent_path());
  });
}

}  // namespace splatkiln
