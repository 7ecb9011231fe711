// PlayCanvas's .sog: an image for each attribute, and a palette of SH. Version 2, which every
// viewer of the format opens, is written; 2 and 3 are read.
#include "core/model/formats/sog.h"

#include "absl/strings/str_cat.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/webp_writer.h"
#include "core/model/json.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

constexpr int kVersion = 2, kNewestVersion = 3;

// Adds the images of the attributes that are coded.
absl::Status AddImages(const Model& model, const SogCodes& codes, std::span<const uint32_t> order,
                       NamedFiles& files) {
  constexpr size_t kEntriesPerRow = 64;
  const std::array<std::pair<const char*, const std::vector<Texel>*>, 7> images = {
      {{"means_l.webp", &codes.low},
       {"means_u.webp", &codes.high},
       {"quats.webp", &codes.rotations},
       {"scales.webp", &codes.scales},
       {"sh0.webp", &codes.colors},
       {"shN_labels.webp", &codes.labels},
       {"shN_centroids.webp", &codes.entries}}};
  std::vector<absl::StatusOr<std::string>> made(images.size(), "");
  const auto make = [&](size_t n) {
    const std::vector<Texel>& texels = *images[n].second;
    if (texels.empty()) return;
    Texture texture;
    if (&texels == &codes.entries) {
      texture = {kEntriesPerRow * (model.sh_count() - 1), texels};
      texture.texels.resize(texture.width * CeilDiv(texels.size(), texture.width));
    } else {
      texture.width = 4 * static_cast<size_t>(std::ceil(std::sqrt(order.size()) / 4));
      texture.texels.resize(4 * texture.width * CeilDiv(order.size(), 4 * texture.width));
      ParallelFor(order.size(), [&](size_t i) { texture.texels[i] = texels[order[i]]; });
    }
    made[n] = EncodeWebp(texture);
  };
  ParallelFor(images.size(), make, 1);
  for (size_t n = 0; n < images.size(); ++n) {
    if (images[n].second->empty()) continue;
    ASSIGN_OR_RETURN(files[images[n].first], std::move(made[n]));
  }
  return absl::OkStatus();
}

std::string MetaOf(const Model& model, const SogCodes& codes, size_t count) {
  const auto files = [](auto... names) { return Json::array({names...}); };
  Json meta = {{"version", kVersion},
               {"count", count},
               {"antialias", model.antialiased},
               {"asset", {{"generator", "splatkiln"}, {kOffsetKey, model.offset}}},
               {"means",
                {{"mins", codes.bounds.low},
                 {"maxs", codes.bounds.high},
                 {"files", files("means_l.webp", "means_u.webp")}}},
               {"quats", {{"files", files("quats.webp")}}},
               {"scales", {{"codebook", codes.scale_levels}, {"files", files("scales.webp")}}},
               {"sh0", {{"codebook", codes.color_levels}, {"files", files("sh0.webp")}}}};
  if (model.antialiased) meta["model"] = kSogAntialiased;  // The key that viewers heed.
  if (model.sh_degree > 0) {
    meta["shN"] = {{"count", codes.entries.size() / (model.sh_count() - 1)},
                   {"bands", model.sh_degree},
                   {"codebook", codes.sh_levels},
                   {"files", files("shN_centroids.webp", "shN_labels.webp")}};
  }
  return JsonText(meta);
}

using FileReader = absl::FunctionRef<absl::StatusOr<std::string_view>(const std::string& name)>;

absl::StatusOr<std::vector<Texel>> ReadTexels(const Json& group, size_t number, size_t needed,
                                              FileReader read) {
  ASSIGN_OR_RETURN(const std::string_view bytes, read(group.at("files").at(number)));
  ASSIGN_OR_RETURN(Texture texture, DecodeWebp(bytes, needed));
  return std::move(texture.texels);
}

absl::Status ReadHigherSh(const Json& group, size_t count, size_t terms, FileReader read,
                          SogCodes& codes) {
  codes.sh_levels = group.at("codebook");
  ASSIGN_OR_RETURN(codes.entries, ReadTexels(group, 0, terms, read));
  ASSIGN_OR_RETURN(codes.labels, ReadTexels(group, 1, count, read));
  for (size_t i = 0; i < count; ++i) {
    if ((codes.LabelOf(i) + 1) * terms > codes.entries.size())
      return Damaged("an SH label is outside the palette");
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> ReadGaussians(const Json& meta, FileReader read) {
  Model model;
  model.sh_degree = meta.contains("shN") ? meta["shN"].at("bands").get<int>() : 0;
  const int version = meta.value("version", 1);
  if (version < kVersion || version > kNewestVersion ||
      meta.at("count").get<size_t>() > kMaxGaussiansInFile || model.sh_degree < 0 ||
      model.sh_degree > kMaxShDegree) {
    return absl::InvalidArgumentError(
        absl::StrCat("only SOG version 2 or 3 is read, with at most ", kMaxGaussiansInFile,
                     " Gaussians of SH degree 3 or less. Export it again with a current tool."));
  }
  const size_t count = meta.at("count");
  const Json& means = meta.at("means");
  SogCodes codes = {.version = version, .bounds = {means.at("mins"), means.at("maxs")}};
  ASSIGN_OR_RETURN(codes.low, ReadTexels(means, 0, count, read));
  ASSIGN_OR_RETURN(codes.high, ReadTexels(means, 1, count, read));
  ASSIGN_OR_RETURN(codes.rotations, ReadTexels(meta.at("quats"), 0, count, read));
  ASSIGN_OR_RETURN(codes.scales, ReadTexels(meta.at("scales"), 0, count, read));
  ASSIGN_OR_RETURN(codes.colors, ReadTexels(meta.at("sh0"), 0, count, read));
  codes.scale_levels = meta["scales"].at("codebook");
  codes.color_levels = meta["sh0"].at("codebook");
  if (model.sh_degree > 0)
    RETURN_IF_ERROR(ReadHigherSh(meta["shN"], count, model.sh_count() - 1, read, codes));
  model.antialiased = meta.value("antialias", false) || meta.value("model", "") == kSogAntialiased;
  model.offset = meta.value(Json::json_pointer("/asset") / kOffsetKey, Vec3d{});
  model.Resize(count);
  codes.Restore(model);
  return model;
}

absl::StatusOr<Model> ReadSog(FileReader read) {
  ASSIGN_OR_RETURN(const std::string_view text, read(kSogMetaName));
  return ReadJson(text, kSogMetaName, "Export the model again.",
                  [&](const Json& meta) { return ReadGaussians(meta, read); });
}

}  // namespace

absl::StatusOr<NamedFiles> SogFiles(const Model& model, const SogCodes& codes,
                                    std::span<const uint32_t> order) {
  NamedFiles files = {{kSogMetaName, MetaOf(model, codes, order.size())}};
  RETURN_IF_ERROR(AddImages(model, codes, order, files));
  return files;
}

absl::StatusOr<NamedFiles> SogFiles(const Model& model, const std::vector<NamedCamera>& cameras,
                                    absl::FunctionRef<std::vector<uint32_t>()> order) {
  SogCodes codes;
  std::vector<uint32_t> ordered;
  ParallelInvoke(
      [&] {
        codes.CodeColors(model,
                         codes.CodeHigherSh(model, cameras, PaletteShape::Usual(model.size())));
      },
      [&] { ParallelInvoke([&] { ordered = order(); }, [&] { codes.CodeShapes(model); }); });
  return SogFiles(model, codes, ordered);
}

absl::StatusOr<Encoded> EncodeSog(const Model& model, const std::vector<NamedCamera>& cameras) {
  Encoded file;
  const auto order = [&] { return SpatialOrder(model); };
  ASSIGN_OR_RETURN(const NamedFiles files, SogFiles(model, cameras, order));
  ASSIGN_OR_RETURN(file.head, Zip(files));
  if (SogPositionsAreCoarse(model)) {
    file.warnings.emplace_back(
        "detail is lost: the model is too wide for the format's 16-bit positions. Crop it or move "
        "it to the origin with `splatkiln convert`, or use .compressed.ply.");
  }
  return file;
}

absl::StatusOr<Model> DecodeSog(std::string_view bytes) {
  ASSIGN_OR_RETURN(const NamedFiles files, Unzip(bytes));
  return ReadSog([&](const std::string& name) -> absl::StatusOr<std::string_view> {
    const auto found = files.find(name);
    if (found == files.end()) return Damaged("the zip lacks " + name);
    return found->second;
  });
}

absl::StatusOr<Model> DecodeSogFolder(const std::filesystem::path& meta_json) {
  std::vector<MappedFile> files;
  return ReadSog([&](const std::string& name) -> absl::StatusOr<std::string_view> {
    const std::filesystem::path beside =
        meta_json.parent_path() / std::filesystem::path(name).filename();
    ASSIGN_OR_RETURN(files.emplace_back(),
                     MappedFile::Open(name == kSogMetaName ? meta_json : beside));
    return files.back().bytes();
  });
}

}  // namespace splatkiln
