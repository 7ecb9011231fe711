#include "client/convert_job.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/private_service.h"
#include "client/run_job.h"
#include "client/transfer.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "common/streamed_model.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

void Append(Vec3d vector, google::protobuf::RepeatedField<double>* list) {
  for (const double value : {vector.x, vector.y, vector.z}) list->Add(value);
}

v1::ConvertSettings SettingsOf(const Conversion& conversion) {
  // Every field is named, so that a new edit cannot be left behind unnoticed.
  const auto& [input, output, cameras, overwrite, cut_out, box, ball, min_opacity, sh_degree,
               upright, up, center, rotate_degrees, scale, translation] = conversion;
  v1::ConvertSettings settings;
  settings.set_format(absl::EndsWithIgnoreCase(output.string(), ".compressed.ply")
                          ? "compressed.ply"
                          : absl::AsciiStrToLower(output.extension().string().substr(1)));
  settings.set_cut_out(cut_out);
  if (box) {
    Append(box->corner, settings.mutable_crop_box());
    Append(box->opposite, settings.mutable_crop_box());
  }
  if (ball) {
    Append(ball->center, settings.mutable_crop_sphere());
    settings.add_crop_sphere(ball->radius);
  }
  settings.set_min_opacity(min_opacity);
  settings.set_sh_degree(sh_degree);
  settings.set_upright(upright);
  if (up) Append(*up, settings.mutable_up());
  settings.set_center(center);
  Append(rotate_degrees, settings.mutable_rotate());
  settings.set_scale(scale);
  Append(translation, settings.mutable_translate());
  return settings;
}

}  // namespace

absl::StatusOr<ConversionResult> ConvertOnServer(CommonFlags flags, const Conversion& conversion) {
  const fs::path& output = conversion.output;
  if (!output.has_extension() || output.filename() == kLodMetaName) {
    return UsageError("a job converts to a file. For a folder, fetch the result first.");
  }
  if (!conversion.overwrite) RETURN_IF_ERROR(RefuseToOverwrite(output));
  if (flags.connection.server.empty()) flags.connection.server = kDefaultServerAddress;
  const fs::path folder = output.has_parent_path() ? output.parent_path() : ".";
  RETURN_IF_ERROR(MakeFolders(folder));
  ASSIGN_OR_RETURN(const auto scratch, ScratchFolder::Make(folder / ".splatkiln-"));

  JobRun run = {.inputs = {{"model", conversion.input}, {"cameras", conversion.cameras}},
                .output = scratch->path()};
  run.spec.set_kind(v1::JobSpec::CONVERT);
  run.spec.set_name(JobNameFor(output.stem()));
  *run.spec.mutable_convert() = SettingsOf(conversion);
  ConversionResult result;  // Without warnings: the job has shown them.
  run.show = [&](v1::Job job) {
    auto& metrics = *job.mutable_metrics();
    result.gaussians_read = static_cast<size_t>(metrics["gaussians_read"]);
    result.gaussians_written = static_cast<size_t>(metrics["gaussians"]);
    return Rename(scratch->path() / ("model." + run.spec.convert().format()), output);
  };
  RETURN_IF_ERROR(RunJob(flags, run));
  result.bytes = SizeOrZero(output);
  return result;
}

}  // namespace splatkiln
