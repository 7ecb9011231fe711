#include "core/results/export/convert.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/math/activation.h"
#include "core/model/edits.h"
#include "core/model/formats/formats.h"
#include "core/model/formats/paper_folder.h"
#include "core/model/subject/subject.h"
#include "core/model/subject/up.h"
#include "core/results/export/export.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

bool WritesFolder(const Conversion& conversion) { return !conversion.output.has_extension(); }

// The file or folder that the output takes up.
fs::path PlaceOf(const Conversion& conversion) {
  const fs::path& output = conversion.output;
  std::error_code error;
  return NamesLevels(output)
             ? fs::weakly_canonical(fs::absolute(output, error), error).parent_path()
             : output;
}

bool StandsUp(const Conversion& conversion) { return conversion.upright || conversion.up; }

bool Keeps(const Conversion& conversion, const Model& model, size_t i) {
  const Vec3d p = PositionOf(model, i);
  const auto& box = conversion.box;
  const auto& ball = conversion.ball;
  if (box && MaxComponent((p - box->corner) * (p - box->opposite)) > 0) return false;
  if (ball && Length(p - ball->center) > ball->radius) return false;
  return Sigmoid<double>(model.opacity_logit[i]) >= conversion.min_opacity;
}

Similarity Motion(const Conversion& conversion, const Model& model,
                  const std::vector<NamedCamera>& cameras, std::optional<Vec3d> up) {
  Similarity motion;
  if (conversion.center) motion.translation = -FindSubject(model, cameras, up).center;
  if (up && StandsUp(conversion))
    motion = motion.Then({.rotation = RotationBetween(*up, kViewersUp)});
  for (int axis = 0; axis < 3; ++axis) {
    const double half_angle = conversion.rotate_degrees[axis] * kDegree / 2;
    Vec3d about{};
    about[axis] = std::sin(half_angle);
    motion = motion.Then({.rotation = {std::cos(half_angle), about.x, about.y, about.z}});
  }
  return motion.Then({.scale = conversion.scale, .translation = conversion.translation});
}

bool OutputUsesCameras(const Conversion& conversion) {
  const auto is = [&](const char* end) {
    return absl::EndsWithIgnoreCase(conversion.output.string(), end);
  };
  return WritesFolder(conversion) || is(".sog") || is(".html") || is(".las") ||
         NamesLevels(conversion.output);
}

absl::StatusOr<std::vector<NamedCamera>> NeededCameras(const Conversion& conversion, Vec3d offset) {
  const bool required = conversion.cut_out || (conversion.upright && !conversion.up);
  if (!required && !conversion.center && !OutputUsesCameras(conversion))
    return std::vector<NamedCamera>();
  const fs::path path =
      conversion.cameras.empty() ? FindCameras(conversion.input) : conversion.cameras;
  if (!path.empty()) return ReadCameras(path, offset);
  if (!required) return std::vector<NamedCamera>();
  return absl::FailedPreconditionError(
      absl::StrCat(conversion.input.string(), ": it has no cameras.json to tell ",
                   conversion.cut_out ? "what the subject is. Give --cameras FILE."
                                      : "which way is up. Give --cameras FILE or --up X,Y,Z."));
}

absl::Status CheckOutputIsFree(const Conversion& conversion) {
  const fs::path place = PlaceOf(conversion);
  std::error_code error;
  const bool taken =
      fs::exists(place, error) && !(fs::is_directory(place, error) && fs::is_empty(place, error));
  if (!taken || conversion.overwrite) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat(place.string(), ": this exists. Choose another name, or add --force."));
}

}  // namespace

absl::Status CheckConversion(const Conversion& conversion) {
  const CropBox box = conversion.box.value_or(CropBox{});
  const Ball ball = conversion.ball.value_or(Ball{{}, 1});
  const Vec3d up = conversion.up.value_or(Vec3d{0, 1, 0});
  const Vec3d sum = box.corner + box.opposite + ball.center + up + conversion.rotate_degrees +
                    conversion.translation;
  const std::initializer_list<std::pair<bool, const char*>> rules = {
      {std::isfinite(Length(sum) + conversion.scale), "Every number must be finite."},
      {conversion.scale > 0, "--scale must be above 0."},
      {ball.radius > 0, "--crop-sphere needs a radius above 0."},
      {Length(up) > 0, "--up must not be 0,0,0."},
      {conversion.min_opacity >= 0 && conversion.min_opacity < 1,
       "--min-opacity must be at least 0 and below 1."},
      {conversion.sh_degree >= 0 && conversion.sh_degree <= kMaxShDegree,
       "--sh-degree must be 0, 1, 2 or 3."},
      {!conversion.output.empty(), "The output needs a name."}};
  for (const auto& [holds, message] : rules) {
    if (!holds) return absl::InvalidArgumentError(message);
  }
  return WritesFolder(conversion) ? absl::OkStatus() : CheckExportName(conversion.output);
}

absl::StatusOr<ConversionResult> Convert(const Conversion& conversion) {
  RETURN_IF_ERROR(CheckConversion(conversion));
  RETURN_IF_ERROR(CheckOutputIsFree(conversion));
  ConversionResult result;
  ASSIGN_OR_RETURN(Model model, ReadModel(conversion.input, result.warnings));
  PaperRun run;
  ASSIGN_OR_RETURN(run.cameras, NeededCameras(conversion, model.offset));
  result.gaussians_read = model.size();

  const std::vector<NamedCamera> cameras = TrainedOn(run.cameras);
  // Before the ground is cut away, which has a say in it.
  std::optional<Vec3d> up = conversion.up;
  if (up) up = Normalized(*up);
  if (!up && (conversion.upright || conversion.cut_out)) up = FindUp(model, AsHeld(cameras));
  if (const absl::Status cut = conversion.cut_out ? CutOut(model, cameras, *up) : absl::OkStatus();
      !cut.ok()) {
    return absl::Status(cut.code(), absl::StrCat(conversion.input.string(), ": ", cut.message()));
  }
  KeepIf(model, [&](size_t i) { return Keeps(conversion, model, i); });
  result.gaussians_written = model.size();
  if (model.size() == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(conversion.input.string(),
                     ": no Gaussian is left. Widen the crop or lower --min-opacity."));
  }
  LowerShDegree(model, conversion.sh_degree);
  const Similarity motion = Motion(conversion, model, cameras, up);
  Transform(model, motion);
  Transform(run.cameras, motion);
  if (const Vec3d offset = model.offset; !motion.IsIdentity() && Length(offset) > 0) {
    result.warnings.push_back(absl::StrFormat(
        "Floats cannot hold the model that far from the origin, so (%.17g, %.17g, %.17g) is kept "
        "apart as its offset, which other viewers ignore.",
        offset.x, offset.y, offset.z));
  }

  fs::path file = conversion.output;
  if (WritesFolder(conversion)) {
    if (run.cameras.empty()) {
      result.warnings.emplace_back(
          "The folder has no cameras.json, which the paper's viewer needs. Give --cameras FILE.");
    }
    // Readers take the largest iteration, which must be this model.
    if (const int newest = Max(NewestPaperIteration(conversion.input), NewestPaperIteration(file));
        newest >= 0) {
      run.iteration = newest;
    }
    RETURN_IF_ERROR(WritePaperFolder(model, run, file));
    file = NewestPaperModel(file);
  } else {
    if (file.has_parent_path()) RETURN_IF_ERROR(MakeFolders(file.parent_path()));
    // Whoever turns the model has said how it is to stand.
    if (StandsUp(conversion) || Length(conversion.rotate_degrees) > 0) up = kViewersUp;
    const Presentation presentation = {
        NamesLevels(file) ? PlaceOf(conversion).filename() : file.stem(), TrainedOn(run.cameras),
        up};
    RETURN_IF_ERROR(Export(model, presentation, file, result.warnings));
  }
  result.bytes = SizeOrZero(file);
  if (NamesLevels(file)) {
    const fs::path folder = PlaceOf(conversion);
    ASSIGN_OR_RETURN(const std::vector<fs::path> parts, FilesBelow(folder));
    for (const fs::path& part : parts)
      result.bytes += part.extension() == ".webp" ? SizeOrZero(folder / part) : 0;
  }
  return result;
}

}  // namespace splatkiln
