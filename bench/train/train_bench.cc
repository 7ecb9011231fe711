// Trains one run for each line of standard input, with the photos loaded only once, and prints its
// time, held-out quality and memory. See docs/performance.md.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "bench/train/order_report.h"
#include "bench/train/stage_report.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/views/load_scene.h"
#include "core/cpu/backend.h"
#include "core/model/formats/ply.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "cuda/backend.h"

namespace splatkiln {
namespace {

constexpr char kUsage[] = R"(Usage: train_bench [cuda|cpu] < RUNS
Each line of RUNS is: SCENE fast|quality|paper [WORD...]
  KNOB=VALUE    any knob of options.proto or core/recipe/tuning.proto
  resolution=N  as the job option
  photos=X      train on X times the photos, by repeating or dropping some
  enlarge=N     repeat each training pixel N times each way
  stages        print each stage's time beside its floor, for each quarter of the run
  render        time the held-out views at 1920x1080
  sort          with render: in the order along each pixel's ray, and compare both orders
  load=FILE     only render this model
  save=FILE     write the model
)";

struct Run {
  std::string scene, save, load;
  Preset preset = Preset::kFast;
  double resolution = 0, photos = 1, enlarge = 1;
  bool stages = false, render = false, sort = false;
  Knobs knobs;
};

absl::StatusOr<Run> ParseRun(const std::string& line) {
  const std::map<std::string, Preset> presets = {
      {"fast", Preset::kFast}, {"quality", Preset::kQuality}, {"paper", Preset::kPaper}};
  const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  if (words.size() < 2 || !presets.contains(words[1])) return absl::InvalidArgumentError(kUsage);
  Run run = {.scene = words[0], .preset = presets.at(words[1])};
  const std::map<std::string, bool*> switches = {
      {"stages", &run.stages}, {"render", &run.render}, {"sort", &run.sort}};
  const std::map<std::string, std::string*> files = {{"save", &run.save}, {"load", &run.load}};
  const std::map<std::string, double*> numbers = {
      {"resolution", &run.resolution}, {"photos", &run.photos}, {"enlarge", &run.enlarge}};
  for (size_t i = 2; i < words.size(); ++i) {
    const std::pair<std::string, std::string> word =
        absl::StrSplit(words[i], absl::MaxSplits('=', 1));
    const auto& [name, value] = word;
    if (switches.contains(name)) {
      *switches.at(name) = true;
    } else if (files.contains(name)) {
      *files.at(name) = value;
    } else if (!absl::SimpleAtod(value,
                                 numbers.contains(name) ? numbers.at(name) : &run.knobs[name])) {
      return absl::InvalidArgumentError(kUsage);
    }
  }
  if (!(run.photos > 0 && run.enlarge >= 1)) return absl::InvalidArgumentError(kUsage);
  return run;
}

View Enlarged(View view, int factor) {
  const Photo small = view.photo;
  view.camera = view.camera.Resized(small.width * factor, small.height * factor);
  view.photo.width = view.camera.width;
  view.photo.height = view.camera.height;
  for (const auto plane : {&Photo::rgb, &Photo::alpha, &Photo::weight, &Photo::shift}) {
    const size_t depth = (small.*plane).size() / small.width / small.height;
    (view.photo.*plane).resize((small.*plane).size() * factor * factor);
    auto to = (view.photo.*plane).begin();
    for (int y = 0; y < view.photo.height && depth > 0; ++y) {
      for (int x = 0; x < view.photo.width; ++x) {
        to = std::copy_n(&(small.*plane)[(y / factor * small.width + x / factor) * depth], depth,
                         to);
      }
    }
  }
  return view;
}

// The capture with more or fewer photos and pixels, to show how cost and quality scale.
Scene Rescaled(const Scene& scene, const Run& run) {
  Scene result = {{}, scene.test, scene.points, scene.subject_bounds, scene.background};
  result.train.resize(size_t(std::ceil(double(scene.train.size()) * run.photos)));
  const auto fill = [&](size_t i) {
    const View& view = scene.train[i * scene.train.size() / result.train.size()];
    result.train[i] = run.enlarge > 1 ? Enlarged(view, int(run.enlarge)) : view;
  };
  ParallelFor(result.train.size(), fill, 1);
  return result;
}

absl::StatusOr<Score> MeanScore(Renderer& renderer, absl::Span<const View> views,
                                Vec3f background) {
  Score mean;
  for (const View& view : views) {
    ASSIGN_OR_RETURN(const Score score, renderer.Compare(view, background));
    mean.psnr += score.psnr / double(views.size());
    mean.ssim += score.ssim / double(views.size());
  }
  return mean;
}

class Bench {
 public:
  absl::Status Open(const std::string& backend) {
    if (backend == "cpu") {
      backend_ = OpenCpuBackend();
    } else if (backend == "cuda") {
      ASSIGN_OR_RETURN(backend_, OpenCudaBackend(0, &profile_));
    } else {
      return absl::InvalidArgumentError(kUsage);
    }
    absl::PrintF("%s\n", backend_->device());
    return absl::OkStatus();
  }

  absl::Status Measure(const std::string& line) {
    ASSIGN_OR_RETURN(const Run run, ParseRun(line));
    const int resolution = int(run.resolution);
    Scene& loaded = scenes_[{run.scene, resolution}];
    if (loaded.train.empty()) {
      ASSIGN_OR_RETURN(loaded, LoadScene(run.scene, {.eval = true, .resolution = resolution}));
    }
    if (!run.load.empty()) {
      ASSIGN_OR_RETURN(Model model, ReadPly(run.load));
      absl::PrintF("%s\n", line);
      return MeasureRendering(std::move(model), loaded, run.sort);
    }
    const bool as_loaded = run.photos == 1 && run.enlarge == 1;
    return as_loaded ? MeasureTraining(run, loaded, line)
                     : MeasureTraining(run, Rescaled(loaded, run), line);
  }

 private:
  absl::Status MeasureTraining(const Run& run, const Scene& scene, const std::string& line) {
    ASSIGN_OR_RETURN(const Recipe recipe, MakeRecipe(run.preset, scene, run.knobs));
    ASSIGN_OR_RETURN(const auto trainer,
                     Trainer::Start(*backend_, scene, recipe, SeedModel(scene, recipe)));
    Progress progress;
    for (int quarter = 1; quarter <= 4; ++quarter) {
      const int end = int(int64_t{recipe.iterations} * quarter / 4);
      profile_ = {.times_stages = run.stages};
      while (progress.step < end) {
        ASSIGN_OR_RETURN(progress, trainer->Advance(end));
      }
      if (run.stages) PrintStages(profile_, OptimizerOf(recipe));
    }
    ASSIGN_OR_RETURN(const Score score,
                     MeanScore(trainer->renderer(), scene.test, scene.background));
    absl::PrintF("%6.2f s %7.3f dB %.4f %8d Gaussians %5d MiB  loss %.4f | %s\n", progress.seconds,
                 score.psnr, score.ssim, progress.gaussians, progress.peak_memory_bytes >> 20,
                 progress.loss, line);
    for (const std::string& warning : trainer->Warnings()) absl::PrintF("  %s\n", warning);

    if (!run.render && run.save.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Model model, trainer->ExportModel());
    if (!run.save.empty()) RETURN_IF_ERROR(WritePly(model, run.save));
    return run.render ? MeasureRendering(std::move(model), scene, run.sort) : absl::OkStatus();
  }

  // One frame at a time, each waited for before the next starts.
  absl::Status MeasureRendering(Model model, const Scene& scene, bool sort_by_pixel) {
    constexpr int kWidth = 1920, kHeight = 1080;
    ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(*backend_, std::move(model)));
    const auto draw_all = [&](bool times_stages) -> absl::Status {
      profile_ = {.times_stages = times_stages, .leaves_frames_on_device = true};
      for (const View& view : scene.test) {
        const double focal = view.camera.fx * kWidth / view.camera.width;
        const Camera camera = {kWidth,
                               kHeight,
                               focal,
                               focal,
                               kWidth / 2.0,
                               kHeight / 2.0,
                               view.camera.rotation,
                               view.camera.translation};
        RETURN_IF_ERROR(renderer->Render(camera, {.sort_by_pixel = sort_by_pixel}).status());
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(draw_all(false));  // Lets the buffers grow.
    RETURN_IF_ERROR(draw_all(true));
    PrintStages(profile_, Optimizer::kCompact);
    constexpr int kRounds = 20;
    const absl::Time start = absl::Now();
    for (int round = 0; round < kRounds; ++round) RETURN_IF_ERROR(draw_all(false));
    const double rate =
        kRounds * double(scene.test.size()) / absl::ToDoubleSeconds(absl::Now() - start);
    ASSIGN_OR_RETURN(const Score score, MeanScore(*renderer, scene.test, scene.background));
    absl::PrintF("  %.0f frames a second at %dx%d; %.3f dB at the photos' size\n", rate, kWidth,
                 kHeight, score.psnr);
    profile_ = {};
    return sort_by_pixel ? PrintOrders(*renderer, scene) : absl::OkStatus();
  }

  CudaProfile profile_;
  std::unique_ptr<Backend> backend_;
  std::map<std::pair<std::string, int>, Scene> scenes_;
};

absl::Status MeasureAll(const std::string& backend) {
  Bench bench;
  RETURN_IF_ERROR(bench.Open(backend));
  absl::Status result;
  for (std::string line; !absl::IsInternal(result) && std::getline(std::cin, line);) {
    if (line.empty() || line[0] == '#') continue;
    const absl::Status status = bench.Measure(line);
    if (!status.ok()) {
      absl::PrintF("failed: %s | %s\n", status.message(), line);
      result = status;
    }
    std::fflush(stdout);
  }
  return result;
}

}  // namespace
}  // namespace splatkiln

int main(int argc, char** argv) {
  const absl::Status status = splatkiln::MeasureAll(argc > 1 ? argv[1] : "cuda");
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
