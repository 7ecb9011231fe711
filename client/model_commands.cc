// The commands that work on a finished model.
#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/convert_job.h"
#include "client/display.h"
#include "client/local_model.h"
#include "client/run_job.h"
#include "client/view_command.h"
#include "common/files.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "core/model/cameras.h"
#include "core/model/formats/formats.h"
#include "core/results/export/convert.h"
#include "proto/job_options.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kModelHelp = "A model's file in any format, a result's folder, or job:ID";

struct ModelJobFlags {
  CommonFlags common;
  JobRun run;
  std::string output;
};

template <v1::Flag::Command kCommand>
void AddModelJobFlags(const Command& command, ModelJobFlags& flags) {
  command.Add({"--force", "Replace the results that are there"}, &flags.run.force);
  AddCommonFlags(command, &flags.common);
  AddOptionFlags(command, flags.run.spec.mutable_options(), TakenBy<kCommand>);
}

absl::Status RunModelJob(ModelJobFlags& flags) {
  flags.run.output = flags.output;
  return RunJob(flags.common, flags.run);
}

absl::Status ShowScores(const v1::Job& job, bool json) {
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(fs::path(job.output()) / "metrics.json"));
  const Json metrics = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!metrics.contains("views")) return absl::DataLossError("the job's metrics.json is damaged");
  if (json) {
    PrintLine(metrics.dump());
    return absl::OkStatus();
  }
  std::vector<std::vector<std::string>> rows = {{"PHOTO", "PSNR", "SSIM"}};
  const bool has_lpips = metrics.contains("lpips");
  if (has_lpips) rows[0].emplace_back("LPIPS");
  const auto add = [&](const Json& scores) {
    rows.push_back({OneLine(scores.value("name", "mean")),
                    absl::StrFormat("%.2f", scores.value("psnr", 0.0)),
                    absl::StrFormat("%.4f", scores.value("ssim", 0.0))});
    if (has_lpips) rows.back().push_back(absl::StrFormat("%.4f", scores.value("lpips", 0.0)));
  };
  for (const Json& view : metrics["views"]) add(view);
  add(metrics);
  PrintTable(rows);
  return absl::OkStatus();
}

void AddEvalCommand(const Command& program) {
  const auto flags = std::make_shared<ModelJobFlags>();
  auto& inputs = flags->run.inputs;
  const Command command = program.AddCommand("eval", "Score a model on a scene's held-out photos");
  command.Add({.names = "MODEL", .help = kModelHelp, .required = true}, &inputs["model"]);
  command.Add({.names = "SCENE", .help = "The model's capture", .required = true},
              &inputs["scene"]);
  command.Add({"--lpips", "Add LPIPS, by this ONNX network", "FILE"}, &inputs["lpips"]);
  command.Add({"-o,--output", "Keep metrics.json here", "DIR"}, &flags->output);
  AddModelJobFlags<v1::Flag::EVAL>(command, *flags);
  command.OnRun([flags] {
    flags->run.spec.set_kind(v1::JobSpec::EVALUATE);
    flags->run.show = [&](const v1::Job& job) { return ShowScores(job, flags->common.json); };
    return RunModelJob(*flags);
  });
}

absl::Status Render(ModelJobFlags& flags) {
  JobRun& run = flags.run;
  const v1::RenderSettings& settings = run.spec.render();
  const bool has_path = !run.inputs["path"].empty(), has_scene = !run.inputs["scene"].empty();
  if (int{has_path} + int{settings.orbit()} + int{settings.tour()} > 1) {
    return UsageError("choose one of --path, --orbit and --tour");
  }
  if (settings.has_frames() && !settings.orbit() && !settings.tour()) {
    return UsageError("--frames needs --orbit or --tour");
  }
  if ((settings.has_orbit_radius() || settings.has_orbit_height() || settings.has_fov()) &&
      !settings.orbit()) {
    return UsageError("--orbit-radius, --orbit-height and --fov need --orbit");
  }
  const v1::JobOptions& options = run.spec.options();
  if (!has_scene && (settings.has_views() || options.has_resolution() || options.has_images())) {
    return UsageError("--views, --resolution and --images need --scene. For a size, use --width.");
  }
  run.spec.set_kind(v1::JobSpec::RENDER);
  run.show = [&](const v1::Job& job) {
    PrintLine(flags.common.json ? ToJson(job) : job.output() + ": " + DescribeMetrics(job));
    return absl::OkStatus();
  };
  return RunModelJob(flags);
}

void AddRenderCommand(const Command& program) {
  const auto flags = std::make_shared<ModelJobFlags>();
  auto& inputs = flags->run.inputs;
  const Command command = program.AddCommand("render", "Draw a model into pictures or a video");
  command.Add({.names = "MODEL", .help = kModelHelp, .required = true}, &inputs["model"]);
  command.Add({"-o,--output", "Where the pictures go", "DIR", true}, &flags->output);
  command.Add(
      {"--scene", "Use this capture's cameras (default: the model's cameras.json)", "SCENE"},
      &inputs["scene"]);
  command.Add({"--path", "Follow a nerfstudio camera path", "FILE"}, &inputs["path"]);
  AddOptionFlags(command, flags->run.spec.mutable_render());
  AddModelJobFlags<v1::Flag::RENDER>(command, *flags);
  command.OnRun([flags] { return Render(*flags); });
}

// A flag whose value is numbers between commas, as many as `shape` has names.
void AddNumbers(const Command& command, const char* name, const std::string& shape,
                const char* help, const std::function<void(const std::vector<double>&)>& set) {
  command.Add({name, help, shape}, Command::Arity::kOne, [=](const std::string& text) {
    const std::vector<std::string> words = absl::StrSplit(text, ',');
    std::vector<double> numbers(std::ranges::count(shape, ',') + 1);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (words.size() != numbers.size() || !absl::SimpleAtod(words[i], &numbers[i])) {
        return UsageError(absl::StrCat("'", text, "' is not ", shape));
      }
    }
    set(numbers);
    return absl::OkStatus();
  });
}

struct ConvertFlags {
  std::string input, output, cameras;
  Conversion conversion;
  CommonFlags common;
};

absl::Status RunConvert(ConvertFlags& flags) {
  Conversion& conversion = flags.conversion;
  conversion.input = flags.input;
  conversion.output = flags.output;
  conversion.cameras = flags.cameras;
  const absl::Status valid = CheckConversion(conversion);
  if (!valid.ok()) return UsageError(std::string(valid.message()));
  const bool is_job = flags.input.starts_with("job:") && !Exists(flags.input);
  ASSIGN_OR_RETURN(const ConversionResult result,
                   is_job ? ConvertOnServer(flags.common, conversion) : Convert(conversion));
  PrintWarnings(result.warnings);
  const Json summary = {{"output", flags.output},
                        {"bytes", result.bytes},
                        {"gaussians", result.gaussians_written},
                        {"gaussians_read", result.gaussians_read},
                        {"warnings", result.warnings}};
  PrintLine(flags.common.json ? summary.dump(-1, ' ', false, Json::error_handler_t::replace)
                              : absl::StrFormat("%s: %d Gaussians, %.2f MB", flags.output,
                                                result.gaussians_written,
                                                static_cast<double>(result.bytes) / 1e6));
  return absl::OkStatus();
}

void AddConvertCommand(const Command& program) {
  const auto flags = std::make_shared<ConvertFlags>();
  Conversion& edits = flags->conversion;
  const Command command = program.AddCommand("convert", "Change a model's format, and edit it");
  command.Add({"IN", kModelHelp, "", true}, &flags->input);
  command.Add({"OUT",
               "Ends in .html, .ply, .compressed.ply, .splat, .spz, .sog, .glb or .las, or is "
               "DIR/lod-meta.json; without an ending, the paper's folder",
               "", true},
              &flags->output);
  command.Add({"--cut-out", "Keep only the subject that the cameras circle"}, &edits.cut_out);
  AddNumbers(command, "--crop-box", "X,Y,Z,X,Y,Z", "Keep what is between two corners",
             [&](const auto& n) {
               edits.box = {{n[0], n[1], n[2]}, {n[3], n[4], n[5]}};
             });
  AddNumbers(command, "--crop-sphere", "X,Y,Z,RADIUS", "Keep what is within a sphere",
             [&](const auto& n) {
               edits.ball = {{n[0], n[1], n[2]}, n[3]};
             });
  command.Add({"--min-opacity", "Drop fainter Gaussians; from 0 to 1", "N"}, &edits.min_opacity);
  command.Add({"--sh-degree", "Keep less of how colours change with the view; 0 keeps none", "N"},
              &edits.sh_degree);
  command.Add({"--upright", "Turn the model so that its cameras are level"}, &edits.upright);
  command.Add({"--cameras", "The model's cameras.json (default: the one beside it)", "FILE"},
              &flags->cameras);
  AddNumbers(command, "--up", "X,Y,Z", "Turn the model so that this direction is up",
             [&](const auto& n) {
               edits.up = {n[0], n[1], n[2]};
             });
  command.Add({"--center", "Put the subject's middle at the origin"}, &edits.center);
  AddNumbers(command, "--rotate", "X,Y,Z", "Then turn it by these degrees about x, y and z in turn",
             [&](const auto& n) {
               edits.rotate_degrees = {n[0], n[1], n[2]};
             });
  command.Add({"--scale", "Then scale it about the origin", "N"}, &edits.scale);
  AddNumbers(command, "--translate", "X,Y,Z", "Then move it", [&](const auto& n) {
    edits.translation = {n[0], n[1], n[2]};
  });
  command.Add({"--force", "Replace OUT if it exists"}, &edits.overwrite);
  AddCommonFlags(command, &flags->common);
  command.OnRun([flags] { return RunConvert(*flags); });
}

}  // namespace

void AddModelCommands(const Command& program) {
  AddEvalCommand(program);
  AddRenderCommand(program);
  AddConvertCommand(program);
  AddViewCommand(program);
}

}  // namespace splatkiln
