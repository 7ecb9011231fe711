#include "core/results/export/export.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/formats/formats.h"
#include "core/model/subject/up.h"
#include "core/results/export/las.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

bool IsPage(const fs::path& path) { return absl::EndsWithIgnoreCase(path.string(), ".html"); }
bool IsLas(const fs::path& path) { return absl::EndsWithIgnoreCase(path.string(), ".las"); }

bool IsKnownUpright(const Model& model, const Presentation& presentation) {
  if (!presentation.up && presentation.cameras.empty()) return false;
  const Vec3d up = presentation.up ? *presentation.up : FindUp(model, AsHeld(presentation.cameras));
  return Dot(up, kViewersUp) > std::cos(5 * kDegree);
}

absl::Status WritePage(const Model& model, const Presentation& presentation, const fs::path& path,
                       std::vector<std::string>& warnings) {
  std::vector<std::string> own;
  const absl::StatusOr<std::string> page = MakeViewerPage(model, presentation, own);
  if (!page.ok()) {
    return {page.status().code(), absl::StrCat(path.string(), ": ", page.status().message())};
  }
  for (const std::string& warning : own)
    warnings.push_back(path.filename().string() + ": " + warning);
  return WriteFileAtomically(path, {*page});
}

}  // namespace

absl::Status CheckExportName(const fs::path& path) {
  if (IsPage(path) || IsLas(path) || NamesLevels(path) || HasModelEnding(path))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), ": the name gives no format. End it in .html, .las, ",
                   kModelEndings, ", or name it ", kLodMetaName, "."));
}

absl::Status Export(const Model& model, const Presentation& presentation, const fs::path& path,
                    std::vector<std::string>& warnings) {
  if (model.size() > 0 && NamesLevels(path))
    return ExportLevels(model, presentation, path.parent_path());
  if (model.size() > 0 && IsPage(path)) return WritePage(model, presentation, path, warnings);
  if (model.size() > 0 && IsLas(path))
    return WriteLas(model, IsKnownUpright(model, presentation), path);
  return WriteModel(model, path, warnings, presentation.cameras);
}

absl::Status ExportLevels(const Model& model, const Presentation& presentation,
                          const fs::path& folder, const LodOptions& options) {
  RemoveTree(folder / kLodPageName);
  RETURN_IF_ERROR(WriteLod(model, presentation.cameras, folder, options));
  return WriteFileAtomically(folder / kLodPageName, {ViewerPage(model, presentation).Streaming()});
}

}  // namespace splatkiln
