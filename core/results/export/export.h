// Every file that a model can become: those that hold it, a web page, and a point cloud.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/model/levels/lod.h"
#include "core/results/viewer/page.h"

namespace splatkiln {

absl::Status CheckExportName(const std::filesystem::path& path);

// Writes atomically, in the format that the name gives. OUT_OF_RANGE: that cannot hold the model.
absl::Status Export(const Model& model, const Presentation& presentation,
                    const std::filesystem::path& path, std::vector<std::string>& warnings);

// The model in levels of detail, and a page that streams them.
absl::Status ExportLevels(const Model& model, const Presentation& presentation,
                          const std::filesystem::path& folder, const LodOptions& options = {});
inline bool NamesLevels(const std::filesystem::path& path) {
  return path.filename() == kLodMetaName;
}

}  // namespace splatkiln
