#include "worker/kinds/model_jobs.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/formats/formats.h"
#include "core/model/placement.h"
#include "core/results/cameras_json.h"
#include "core/results/film/camera_paths.h"
#include "core/results/film/film.h"
#include "core/results/film/tour.h"
#include "core/train/session_renderer.h"
#include "worker/kinds/all_kinds.h"
#include "worker/metrics_json.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// Files that are found beside an input must stay within its root too.
absl::Status CheckWithin(const InputPath& input, const fs::path& file) {
  if (input.root.empty()) return absl::OkStatus();
  return ResolveWithin(input.root, file.lexically_relative(input.root)).status();
}

// Users know an input by its own name, not by where the server keeps it.
template <typename T>
absl::StatusOr<T> WithoutRoot(const InputPath& input, absl::StatusOr<T> result) {
  if (result.ok() || input.root.empty()) return result;
  return absl::Status(result.status().code(),
                      absl::StripPrefix(result.status().message(), input.root.string() + "/"));
}

auto ReportViews(Job& job, const char* activity, size_t total) {
  return [&job, activity, total](size_t done) {
    job.SetActivity(activity, static_cast<int>(done), static_cast<int>(total));
    return job.CheckStop();
  };
}

absl::Status ScoreOnDevice(Job& job, Model model, const Scene& scene, JobMetrics& metrics) {
  ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
  metrics.backend = backend->name();
  metrics.device = backend->device();
  metrics.seconds.Lap("wait_for_device");
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(*backend, std::move(model)));
  ASSIGN_OR_RETURN(
      metrics.evaluation,
      EvaluateHeldOut(job, *renderer, scene, ReportViews(job, "scoring", scene.test.size())));
  metrics.seconds.Lap("evaluate");
  if (!job.HasInput("lpips")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const InputPath network, job.Input("lpips"));
  RETURN_IF_ERROR(AddLpips(*renderer, scene.test, scene.background, network.path,
                           metrics.evaluation,
                           ReportViews(job, "running LPIPS", scene.test.size())));
  metrics.seconds.Lap("lpips");
  return absl::OkStatus();
}

// The capture's cameras, from the scene or else a cameras.json. There may be none.
absl::Status LoadCapture(Job& job, Film& film) {
  const std::string& views = job.spec().render().views();
  const bool split = views == "test" || views == "train";
  if (job.HasInput("scene")) {
    ASSIGN_OR_RETURN(const PreparedCapture capture, PrepareJobScene(job));
    LoadOptions options = LoadOptionsOf(job, capture);
    options.eval = split;
    options.poses_only = true;
    ASSIGN_OR_RETURN(Scene scene, LoadJobScene(job, capture, options));
    if (split) (views == "test" ? scene.train : scene.test).clear();
    film.cameras = CamerasOf(scene);
    film.background = scene.background;
    if (!film.cameras.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "The scene has too few photos to hold any out. Drop --views.");
  }
  if (split) return absl::InvalidArgumentError("--views test and train need --scene.");
  if (job.spec().options().white_background()) film.background = {1, 1, 1};
  ASSIGN_OR_RETURN(const InputPath input, FindJobCameras(job));
  if (input.path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(film.cameras, WithoutRoot(input, ReadCameras(input.path, film.offset)));
  return absl::OkStatus();
}

OrbitShape ShapeOf(const v1::RenderSettings& settings) {
  OrbitShape shape = {.width = settings.width(), .height = settings.height()};
  if (settings.has_frames()) shape.frames = settings.frames();
  if (settings.has_orbit_radius()) shape.radius = settings.orbit_radius();
  if (settings.has_orbit_height()) shape.rise = settings.orbit_height();
  if (settings.has_fov()) shape.vertical_degrees = settings.fov();
  return shape;
}

// Replaces the capture's cameras with a moving one, where the job asks for that or has no others.
absl::Status PlanMotion(Job& job, const Model& model, Film& film) {
  const v1::RenderSettings& settings = job.spec().render();
  if (job.HasInput("path")) {
    ASSIGN_OR_RETURN(const InputPath input, job.Input("path"));
    ASSIGN_OR_RETURN(CameraPath path, WithoutRoot(input, ReadNerfstudioPath(input.path)));
    film.cameras = std::move(path.cameras);
    if (path.frames_per_second > 0) film.frames_per_second = path.frames_per_second;
  } else if (settings.tour()) {
    if (film.cameras.empty()) {
      return absl::InvalidArgumentError(
          "--tour needs cameras. Give --scene, or a result's own model.");
    }
    film.cameras =
        Tour(model, film.cameras, settings.has_fps() ? settings.fps() : film.frames_per_second,
             settings.has_frames() ? std::optional(settings.frames()) : std::nullopt);
  } else if (settings.orbit() || film.cameras.empty()) {
    film.cameras = Orbit(FindSubject(model, film.cameras), ShapeOf(settings));
  } else {
    return absl::OkStatus();
  }
  film.format = FilmFormat::kMp4;
  return absl::OkStatus();
}

absl::Status ApplySettings(const v1::RenderSettings& settings, Film& film) {
  film.transparent = settings.transparent();
  if (film.transparent && settings.has_format() && settings.format() != "png") {
    return absl::InvalidArgumentError("Only PNG carries alpha. Drop --format, or --transparent.");
  }
  if (settings.format() == "png" || film.transparent) film.format = FilmFormat::kPng;
  if (settings.format() == "jpeg") film.format = FilmFormat::kJpeg;
  if (settings.format() == "mp4") film.format = FilmFormat::kMp4;
  if (!settings.channels().empty()) film.channels.clear();
  for (const std::string& name : settings.channels()) {
    if (name == "color") film.channels.push_back(Channel::kColor);
    if (name == "depth") film.channels.push_back(Channel::kDepth);
    if (name == "alpha") film.channels.push_back(Channel::kAlpha);
    if (name == "normal") film.channels.push_back(Channel::kNormal);
  }
  film.sort_by_pixel = settings.sort() == "pixel";
  film.width = settings.width();
  film.height = settings.height();
  if (settings.has_fps()) film.frames_per_second = settings.fps();
  return absl::OkStatus();
}

// A scene's cameras are in the capture's frame, which --upright took the model out of.
absl::Status ReturnToCapture(const InputPath& input, Model& model) {
  const fs::path path = FindBeside(input.path, kPlacementName);
  if (path.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckWithin(input, path));
  ASSIGN_OR_RETURN(const Similarity placement, WithoutRoot(input, ReadPlacement(path)));
  Transform(model, placement.Inverse());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InputPath> FindJobModel(Job& job) {
  ASSIGN_OR_RETURN(const InputPath input, job.Input("model"));
  ASSIGN_OR_RETURN(const fs::path file, WithoutRoot(input, FindModelFile(input.path)));
  const bool is_sog_folder = absl::EndsWithIgnoreCase(file.string(), ".json");
  for (const fs::path& part :
       is_sog_folder ? FolderEntries(file.parent_path()) : std::vector{file}) {
    RETURN_IF_ERROR(CheckWithin(input, part));
  }
  return InputPath{file, input.root};
}

absl::StatusOr<InputPath> FindJobCameras(Job& job) {
  if (job.HasInput("cameras")) return job.Input("cameras");
  ASSIGN_OR_RETURN(InputPath input, job.Input("model"));
  input.path = FindCameras(input.path);
  if (input.path.empty()) {  // The folder's model may be a link to one that has cameras.
    ASSIGN_OR_RETURN(const InputPath model, FindJobModel(job));
    input.path = FindCameras(model.path);
  }
  if (!input.path.empty()) RETURN_IF_ERROR(CheckWithin(input, input.path));
  return input;
}

absl::StatusOr<Model> LoadJobModel(Job& job) {
  job.SetActivity("reading the model");
  ASSIGN_OR_RETURN(const InputPath input, FindJobModel(job));
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(Model model, WithoutRoot(input, ReadModel(input.path, warnings)));
  for (const std::string& warning : warnings) job.Warn(warning);
  // A result that is extended keeps the frame that it was moved to.
  if (job.HasInput("scene") && !job.HasInput("path") && !job.HasInput("poses"))
    RETURN_IF_ERROR(ReturnToCapture(input, model));
  return model;
}

absl::StatusOr<Evaluation> EvaluateHeldOut(Job& job, Renderer& renderer, const Scene& scene,
                                           OnView on_view) {
  ASSIGN_OR_RETURN(Evaluation evaluation,
                   Evaluate(renderer, scene.test, scene.background, on_view));
  job.SetMetric("psnr", evaluation.mean.psnr);
  job.SetMetric("ssim", evaluation.mean.ssim);
  return evaluation;
}

namespace {

absl::Status EvaluateModel(Job& job) {
  JobMetrics metrics;
  ASSIGN_OR_RETURN(Model model, LoadJobModel(job));
  metrics.gaussians = model.size();
  ASSIGN_OR_RETURN(const PreparedCapture capture, PrepareJobScene(job));
  LoadOptions options = LoadOptionsOf(job, capture);
  options.eval = true;
  ASSIGN_OR_RETURN(Scene scene, LoadJobScene(job, capture, options));
  if (scene.test.empty()) {
    return absl::InvalidArgumentError("The scene has too few photos to hold any out.");
  }
  scene.train.clear();
  metrics.seconds.Lap("load");
  RETURN_IF_ERROR(ScoreOnDevice(job, std::move(model), scene, metrics));
  job.ReleaseDevice();
  if (const auto lpips = metrics.evaluation.mean_lpips) job.SetMetric("lpips", *lpips);
  job.SetMetric("gaussians", static_cast<double>(metrics.gaussians));
  metrics.warnings = job.warnings();
  return WriteMetricsJson(metrics, job.result_folder() / "metrics.json");
}

absl::Status RenderModel(Job& job) {
  ASSIGN_OR_RETURN(Model model, LoadJobModel(job));
  Film film{.offset = model.offset};
  RETURN_IF_ERROR(LoadCapture(job, film));
  RETURN_IF_ERROR(PlanMotion(job, model, film));
  RETURN_IF_ERROR(ApplySettings(job.spec().render(), film));
  job.SetMetric("frames", static_cast<double>(film.cameras.size()));

  ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(*backend, std::move(model)));
  std::vector<std::string> warnings;
  RETURN_IF_ERROR(RenderFilm(*renderer, film, job.result_folder(), warnings,
                             ReportViews(job, "rendering", film.cameras.size())));
  for (const std::string& warning : warnings) job.Warn(warning);
  return absl::OkStatus();
}

const KindRegistration kEvaluate(v1::JobSpec::EVALUATE, EvaluateModel);
const KindRegistration kRender(v1::JobSpec::RENDER, RenderModel);

}  // namespace
}  // namespace splatkiln
