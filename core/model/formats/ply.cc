#include "core/model/formats/ply.h"

#include "absl/strings/str_cat.h"
#include "common/atomic_stream.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/ply_layout.h"
#include "core/model/layout.h"
#include "core/model/packing.h"

namespace splatkiln {
namespace {

// 2DGS stores discs, with two scales. They become ellipsoids this much thinner, as a logarithm.
constexpr float kDiscLogThickness = -7;

// The constant band of SH is (column - zero) * gain.
struct ColorColumns {
  std::vector<PlyColumn> columns;
  float zero = 0, gain = 1;
};

// Some tools store plain colours in place of f_dc.
absl::StatusOr<ColorColumns> FindColors(const PlyFile& file) {
  const auto dc = RequireColumns(file, "vertex", "f_dc_0 f_dc_1 f_dc_2");
  if (dc.ok()) return ColorColumns{*dc};
  const auto rgb = RequireColumns(file, "vertex", "red green blue");
  if (!rgb.ok()) return dc.status();
  const PlyColumn& green = (*rgb)[1];
  float white = green.type() == PlyType::kUint16 ? UINT16_MAX : UINT8_MAX;
  if (const size_t rows = file.RowCount("vertex"); green.type() >= PlyType::kFloat && rows > 0) {
    // Floats run to 1 or to 255, and a trained colour may lie well above white.
    if (SampledMedian(rows, [&](size_t i) { return green[i] > 2 ? 1.0F : 0.0F; }) == 0) white = 1;
  }
  return ColorColumns{*rgb, white / 2, DcFromColor(1.5F) / white};
}

std::string HeaderOf(const Model& model) {
  // The paper's viewer takes the count from the third line, so comments come after it.
  return absl::StrCat(
      kPlyOpening, "element vertex ", model.size(), "\n", CommentLines(model),
      PropertyLines("float", "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2"),
      RestPropertyLines("float", model),
      PropertyLines("float", "opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"),
      "end_header\n");
}

size_t RowBytes(const Model& model) {
  return (3 + model.sh_count()) * sizeof(Vec3f) + sizeof(float) + sizeof(Quatf);
}

void StoreRows(const Model& model, size_t first, size_t count, char* rows) {
  const size_t sh_count = model.sh_count(), row_bytes = RowBytes(model);
  ParallelFor(count, [&](size_t row) {
    const size_t i = first + row;
    const Vec3f* sh = &model.sh[i * sh_count];
    char* to = StoreBytes(rows + row * row_bytes, model.position[i]);
    to = StoreBytes(to, Vec3f{});  // The normal.
    to = StoreBytes(to, sh[0]);
    for (size_t k = 1; k < sh_count; ++k) to = StoreBytes(to, sh[k].x);
    for (size_t k = 1; k < sh_count; ++k) to = StoreBytes(to, sh[k].y);
    for (size_t k = 1; k < sh_count; ++k) to = StoreBytes(to, sh[k].z);
    to = StoreBytes(to, model.opacity_logit[i]);
    to = StoreBytes(to, model.log_scale[i]);
    StoreBytes(to, model.rotation[i]);
  });
}

}  // namespace

absl::StatusOr<Model> DecodePly(const PlyFile& file) {
  const auto columns = [&](const char* names) { return RequireColumns(file, "vertex", names); };
  ASSIGN_OR_RETURN(const auto position, columns("x y z"));
  const bool linear = FindColumn(file, "vertex", "opacity_linear").has_value();
  ASSIGN_OR_RETURN(const auto opacity, columns(linear ? "opacity_linear" : "opacity"));
  ASSIGN_OR_RETURN(const auto scale, columns("scale_0 scale_1"));
  ASSIGN_OR_RETURN(const auto rotation, columns("rot_0 rot_1 rot_2 rot_3"));
  ASSIGN_OR_RETURN(const ColorColumns colors, FindColors(file));
  const std::optional<PlyColumn> third_scale = FindColumn(file, "vertex", "scale_2");
  Model model;
  ASSIGN_OR_RETURN(const auto rest, PrepareModel(file, "vertex", model));

  // Doubles far from the origin, as in a georeferenced model, would not survive as floats.
  Vec3d origin{};
  if (position[0].type() == PlyType::kDouble && model.size() > 0) {
    constexpr double kFar = 1e4;
    const Vec3d first = {std::round(position[0][0]), std::round(position[1][0]),
                         std::round(position[2][0])};
    if (std::isfinite(Length(first)) && Length(first) > kFar) origin = first;
    model.offset += origin;
  }
  const size_t sh_count = model.sh_count();
  ParallelFor(model.size(), [&](size_t i) {
    const auto at = [i](const PlyColumn& column) { return static_cast<float>(column[i]); };
    model.position[i] =
        (Vec3d{position[0][i], position[1][i], position[2][i]} - origin).As<float>();
    model.opacity_logit[i] = at(opacity[0]);
    model.log_scale[i] = {
        at(scale[0]), at(scale[1]),
        third_scale ? at(*third_scale) : Min(at(scale[0]), at(scale[1])) + kDiscLogThickness};
    if (linear) SetLinearOpacity(model, i, at(opacity[0]));
    model.rotation[i] = {at(rotation[0]), at(rotation[1]), at(rotation[2]), at(rotation[3])};
    Vec3f* sh = &model.sh[i * sh_count];
    for (int channel = 0; channel < 3; ++channel) {
      sh[0][channel] = (at(colors.columns[channel]) - colors.zero) * colors.gain;
    }
    for (size_t k = 1; k < sh_count; ++k) {
      sh[k] = {at(rest[RestIndex(sh_count, k, 0)]), at(rest[RestIndex(sh_count, k, 1)]),
               at(rest[RestIndex(sh_count, k, 2)])};
    }
  });
  return model;
}

absl::StatusOr<Encoded> EncodePly(const Model& model) {
  Bytes rows(model.size() * RowBytes(model));
  StoreRows(model, 0, model.size(), rows.data());
  return Encoded{HeaderOf(model), std::move(rows), {}};
}

absl::Status WritePly(const Model& model, const std::filesystem::path& path) {
  constexpr size_t kRowsAtOnce = 1 << 16;
  return StreamFileAtomically(path, [&](AppendToFile append) -> absl::Status {
    RETURN_IF_ERROR(append(HeaderOf(model)));
    Bytes rows(Min(kRowsAtOnce, model.size()) * RowBytes(model));
    for (size_t first = 0; first < model.size(); first += kRowsAtOnce) {
      const size_t count = Min(kRowsAtOnce, model.size() - first);
      StoreRows(model, first, count, rows.data());
      RETURN_IF_ERROR(append(rows.view().substr(0, count * RowBytes(model))));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Model> ReadPly(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const PlyFile file, PlyFile::Open(path));
  absl::StatusOr<Model> model = DecodePly(file);
  if (model.ok()) return model;
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": ", model.status().message()));
}

}  // namespace splatkiln
