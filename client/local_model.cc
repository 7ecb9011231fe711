#include "client/local_model.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/display.h"
#include "common/files.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "common/streamed_model.h"
#include "core/model/formats/formats.h"
#include "core/model/json.h"
#include "core/model/packing.h"
#include "core/model/subject/subject.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

struct Wording {
  const char *name, *text;
};
// In the order of Setting.
constexpr std::array<Wording, 4> kSettings = {{{"alone", "an object, alone"},
                                               {"surrounded", "an object in its surroundings"},
                                               {"room", "a space, seen from within"},
                                               {"land", "land, seen from above"}}};

// As the flags of `convert` take it, to four digits of `size`.
std::string Numbers(Vec3d v, double size) {
  const int decimals = static_cast<int>(Clamp(4 - std::ceil(std::log10(size)), 0.0, 12.0));
  return absl::StrFormat("%.*f,%.*f,%.*f", decimals, v.x, decimals, v.y, decimals, v.z);
}

}  // namespace

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    absl::FPrintF(stderr, "warning: %s\n", OneLine(warning));
  }
}

absl::StatusOr<LocalModel> ReadLocalModel(const fs::path& path, const fs::path& cameras) {
  LocalModel local;
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(local.model, ReadModel(path, warnings));
  PrintWarnings(warnings);
  if (const fs::path file = cameras.empty() ? FindCameras(path) : cameras; !file.empty()) {
    ASSIGN_OR_RETURN(local.cameras, ReadCameras(file, local.model.offset));
  }
  return local;
}

bool IsModel(const fs::path& path) {
  if (std::error_code error; !fs::is_directory(path, error)) {
    return HasModelEnding(path) || path.filename() == "meta.json" ||
           path.filename() == kLodMetaName;
  }
  const absl::StatusOr<fs::path> file = FindModelFile(path);
  if (!file.ok()) return false;
  if (file->filename() == "meta.json") return Exists(path / "means_l.webp");
  if (file->filename() == kLodMetaName) return true;
  // A capture's folder may hold a mesh called model.ply, or a result of its own.
  return !FindCameras(path).empty() && !Exists(path / "images");
}

absl::Status InspectModel(const fs::path& path, bool json) {
  ASSIGN_OR_RETURN(const LocalModel local, ReadLocalModel(path));
  const Model& model = local.model;
  const Subject subject = FindSubject(model, TrainedOn(local.cameras));
  const Wording setting = kSettings[static_cast<size_t>(subject.setting)];
  Bounds bounds;
  for (const Vec3f position : model.position) bounds.Add(position);
  const Vec3d low = bounds.low.As<double>() + model.offset;
  const Vec3d high = bounds.high.As<double>() + model.offset;
  if (json) {
    PrintLine(JsonText(
        {{"gaussians", model.size()},
         {"sh_degree", model.sh_degree},
         {"antialiased", model.antialiased},
         {"cameras", local.cameras.size()},
         {"offset", model.offset},
         {"bounds", {{"min", low}, {"max", high}}},
         {"subject", {{"min", subject.low}, {"max", subject.high}, {"setting", setting.name}}},
         {"up", subject.up}}));
    return absl::OkStatus();
  }
  const auto box = [&](Vec3d a, Vec3d b) {
    return Numbers(a, subject.radius) + "," + Numbers(b, subject.radius);
  };
  PrintTable({{"Gaussians", absl::StrCat(model.size(), ", of SH degree ", model.sh_degree,
                                         model.antialiased ? ", antialiased" : "")},
              {"Shows", setting.text},
              {"Bounds", box(low, high)},
              {"Subject's box", box(subject.low, subject.high)},
              {"Up", Numbers(subject.up, 1) +
                         (local.cameras.empty() ? " (assumed: there is no cameras.json)" : "")}});
  return absl::OkStatus();
}

}  // namespace splatkiln
