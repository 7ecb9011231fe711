#include "core/model/formats/formats.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "common/streamed_model.h"
#include "core/model/edits.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/paper_folder.h"
#include "core/model/formats/ply.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

template <absl::StatusOr<Encoded> (*Encode)(const Model&)>
absl::StatusOr<Encoded> NoCameras(const Model& model, const std::vector<NamedCamera>& /*cameras*/) {
  return Encode(model);
}

struct Format {
  const char* ending;
  absl::StatusOr<Encoded> (*encode)(const Model&, const std::vector<NamedCamera>&);
  bool keeps_offset;
  bool keeps_antialiased;
};
constexpr std::array<Format, 6> kFormats = {
    {{".compressed.ply", NoCameras<EncodeCompressedPly>, true, true},
     {".ply", NoCameras<EncodePly>, true, true},
     {".splat", NoCameras<EncodeSplat>, false, false},
     {".spz", NoCameras<EncodeSpz>, false, true},
     {".sog", EncodeSog, true, true},
     {".glb", NoCameras<EncodeGlb>, true, true}}};

absl::StatusOr<Format> FormatOf(const fs::path& path) {
  for (const Format& format : kFormats) {
    if (absl::EndsWithIgnoreCase(path.string(), format.ending)) return format;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), ": the name gives no format. End it in ", kModelEndings, "."));
}

template <typename T>
absl::StatusOr<T> Naming(const fs::path& path, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return absl::Status(result.status().code(),
                      absl::StrCat(path.string(), ": ", result.status().message()));
}

// Content decides, since downloads lose their names. Only .splat has no signature.
absl::StatusOr<Model> DecodeFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  const std::string_view bytes = file.bytes();
  const auto named = [&](const char* end) { return absl::EndsWithIgnoreCase(path.string(), end); };
  if (named(".splat")) return Naming(path, DecodeSplat(bytes));
  if (named(kLodMetaName)) return Naming(path, DecodeLod(path));
  if (named("meta.json")) return Naming(path, DecodeSogFolder(path));
  if (bytes.starts_with("glTF")) return Naming(path, DecodeGlb(bytes));
  if (bytes.starts_with("PK")) return Naming(path, DecodeSog(bytes));
  if (bytes.starts_with("\x1f\x8b") || bytes.starts_with("NGSP")) {
    return Naming(path, DecodeSpz(bytes));
  }
  if (!bytes.starts_with("ply") && !named(".ply")) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), ": this is not a model that splatkiln reads. Give a ",
                     kModelEndings, " file."));
  }
  ASSIGN_OR_RETURN(const PlyFile ply, PlyFile::Open(path));
  return Naming(path, ply.RowCount("chunk") > 0 ? DecodeCompressedPly(ply) : DecodePly(ply));
}

// Other tools write an opacity of 0 or 1, and a size of 0, as infinite logits and logarithms.
void MakeLimitsFinite(Model& model) {
  constexpr float kLimit = 30;
  const auto limit = [](float& value) {
    if (std::isinf(value)) value = std::copysign(kLimit, value);
  };
  ParallelFor(model.size(), [&](size_t i) {
    limit(model.opacity_logit[i]);
    for (int axis = 0; axis < 3; ++axis) {
      if (model.log_scale[i][axis] < 0) limit(model.log_scale[i][axis]);
    }
  });
}

bool IsDrawable(const Model& model, size_t i) {
  Vec3f sum = model.position[i] + model.log_scale[i];
  for (size_t k = 0; k < model.sh_count(); ++k) sum += model.sh[i * model.sh_count() + k];
  return std::isfinite(sum.x + sum.y + sum.z + model.opacity_logit[i]) &&
         std::isfinite(std::exp(MaxComponent(model.log_scale[i]))) &&
         std::isnormal(Dot(model.rotation[i], model.rotation[i]));
}

}  // namespace

absl::StatusOr<fs::path> FindModelFile(const fs::path& path) {
  if (std::error_code error; !fs::is_directory(path, error)) return path;
  for (const fs::path& file :
       {path / "model.ply", NewestPaperModel(path), path / "meta.json", path / kLodMetaName}) {
    if (std::error_code error; fs::is_regular_file(file, error)) return file;
  }
  return absl::NotFoundError(absl::StrCat(
      path.string(),
      ": the folder holds no model.ply, point_cloud/iteration_N/point_cloud.ply or meta.json. "
      "Name the model's file."));
}

absl::StatusOr<Model> ReadModel(const fs::path& path, std::vector<std::string>& warnings) {
  ASSIGN_OR_RETURN(const fs::path file, FindModelFile(path));
  ASSIGN_OR_RETURN(Model model, DecodeFile(file));
  MakeLimitsFinite(model);
  const size_t stored = model.size();
  KeepIf(model, [&](size_t i) { return IsDrawable(model, i); });
  if (model.size() == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        file.string(), ": it holds no Gaussian that can be drawn. Train or export it again."));
  }
  if (model.size() < stored) {
    warnings.push_back(absl::StrFormat(
        "%s: %d of %d Gaussians hold NaN, an infinite value or a zero rotation, and are left out.",
        file.filename().string(), stored - model.size(), stored));
  }
  return model;
}

bool HasModelEnding(const fs::path& path) { return FormatOf(path).ok(); }

absl::StatusOr<Encoded> EncodeModel(const Model& model, const fs::path& path,
                                    std::vector<std::string>& warnings,
                                    const std::vector<NamedCamera>& cameras) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  if (model.size() == 0) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the model is empty."));
  }
  ASSIGN_OR_RETURN(Encoded encoded, Naming(path, format.encode(model, cameras)));
  if (const Vec3d offset = model.offset; Length(offset) > 0 && !format.keeps_offset) {
    encoded.warnings.push_back(absl::StrFormat(
        "the format has no room for the model's offset. Add (%.17g, %.17g, %.17g) to reach the "
        "capture's frame.",
        offset.x, offset.y, offset.z));
  }
  if (model.antialiased && !format.keeps_antialiased) {
    encoded.warnings.emplace_back(
        "the format cannot mark a model as antialiased. Turn that on in the viewer.");
  }
  for (const std::string& warning : encoded.warnings) {
    warnings.push_back(absl::StrCat(path.filename().string(), ": ", warning));
  }
  return encoded;
}

absl::Status WriteModel(const Model& model, const fs::path& path,
                        std::vector<std::string>& warnings,
                        const std::vector<NamedCamera>& cameras) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  // The largest format is never whole in memory.
  if (model.size() > 0 && format.encode == NoCameras<EncodePly>) return WritePly(model, path);
  ASSIGN_OR_RETURN(const Encoded encoded, EncodeModel(model, path, warnings, cameras));
  return WriteFileAtomically(path, {encoded.head, encoded.body.view()});
}

}  // namespace splatkiln
