// Gives a capture seeded flaws, and prints what each costs and how much of that its remedy wins
// back. See docs/remedies.md.
#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/capture/readers/read_capture.h"
#include "core/capture/views/load_scene.h"
#include "core/capture/views/measure_photos.h"
#include "core/cpu/backend.h"
#include "core/example/example_scene.h"
#include "core/image/photo_codec.h"
#include "core/image/photo_ops.h"
#include "core/math/quantile.h"
#include "core/posing/given_poses.h"
#include "core/posing/pose_check.h"
#include "core/recipe/brightness.h"
#include "core/remedies/depth_maps.h"
#include "core/remedies/depth_seeds.h"
#include "core/remedies/stereo_points.h"
#include "core/results/evaluate/evaluation.h"
#include "core/results/pictures.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "cuda/backend.h"
#include "tests/remedies/example_depths.h"
#include "tests/remedies/flaws.h"

namespace splatkiln {
namespace {

constexpr char kUsage[] = R"(Usage: remedies_bench cuda|cpu WORD...
The words act in order:
  scene=PATH     load a capture; `scene=example` generates one
  resolution=N   as the job option, for the scenes that follow
  KNOB=VALUE     a member of Recipe, such as iterations=3000
  preset=quality for the runs that follow; `preset=fast` goes back, and either forgets the knobs
  jumps          by how much neighbouring photos differ in brightness
  check          how far the photos' matches are from the poses
  adjust         adjust the poses, for the words that follow
  add-depths     read the maps in the capture's depths/, for the words that follow, which then
                 also score against the held-out ones
  train          train with the default remedies, but for poses
  off            train without them
  exposure, vignetting, transients, poses
                 train on the clean capture, and on the flawed one without and with remedies
  true-masks     train with just the pixels of `transients` masked, which no remedy can beat
  no-points      train from the capture's points, from random ones, and from those of stereo
  aliasing       train with and without the filters, and score at a quarter of the size
  zoom           the same, but train at a quarter of the size and score at the full one
  depths         on a generated scene of 12 views, train without and with depth maps
  floaters       on a generated scene, count the pixels that fast draws too near
  paper-floaters the same with the paper's recipe
  pictures=DIR   keep the views of those two, in colour and in depth, red where too near
)";

const ExampleOptions kExample = {.width = 256, .height = 192, .photos = 48};

const Knobs kRemediesOff = {{"even_exposure", kLookOff}, {"leave_out_transients", kLookOff}};

struct Flaw {
  std::function<void(Scene&)> inject;
  Knobs remedies;
};

std::map<std::string, Flaw> FlawsOfPhotos() {
  return {{"exposure", {[](Scene& scene) { VaryExposure(scene); }}},
          {"vignetting",
           {[](Scene& scene) { VaryVignetting(scene); }, {{"even_exposure", kLookWithShading}}}},
          {"transients", {PastePatches}}};
}

Scene WithPatchesMasked(const Scene& clean) {
  Scene flawed = clean;
  PastePatches(flawed);
  for (size_t view = 0; view < clean.train.size(); ++view) {
    const std::vector<uint8_t>& before = clean.train[view].photo.rgb;
    Photo& photo = flawed.train[view].photo;
    std::vector<uint8_t> untouched(before.size() / 3, 255);
    for (size_t i = 0; i < before.size(); ++i) {
      if (before[i] != photo.rgb[i]) untouched[i / 3] = 0;
    }
    MultiplyPlane(photo.weight, untouched);
  }
  return flawed;
}

Scene Quartered(Scene scene) {
  for (std::vector<View>* views : {&scene.train, &scene.test}) {
    for (View& view : *views)
      view = ResizeView(view, CeilDiv(view.photo.width, 4), CeilDiv(view.photo.height, 4));
  }
  return scene;
}

// Of those views that have depths.
absl::Status PrintDepthErrors(Renderer& renderer, const std::vector<View>& views) {
  std::vector<float> errors;
  for (const View& view : views) {
    const DepthBytes truth = BytesOf(view.photo.depths);
    if (truth.bytes == nullptr) continue;
    ASSIGN_OR_RETURN(
        const Frame frame,
        renderer.Render(view.camera.Resized(truth.width, truth.height), {.surface = true}));
    for (int i = 0; i < truth.width * truth.height; ++i) {
      const float inverse_depth = truth.At(i % truth.width, i / truth.width);
      if (inverse_depth > 0)
        errors.push_back(100 * std::abs(frame.surface_depth[i] * inverse_depth - 1));
    }
  }
  if (!errors.empty()) {
    absl::PrintF("    half of the depths are within %.1f%%, and nine in ten within %.1f%%\n",
                 Quantile(errors, 0.5), Quantile(errors, 0.9));
  }
  return absl::OkStatus();
}

class Bench {
 public:
  explicit Bench(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  absl::Status Do(const std::string& word) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(word, absl::MaxSplits('=', 1));
    if (!setting.second.empty()) return Set(setting.first, setting.second);
    absl::PrintF("%s\n", word);
    if (word == "depths") return Depths();
    if (word == "floaters") return Floaters(word, Preset::kFast);
    if (word == "paper-floaters") return Floaters(word, Preset::kPaper);
    if (scene_.train.empty()) return absl::InvalidArgumentError(kUsage);
    if (word == "aliasing") return Aliasing(scene_, Quartered(scene_).test);
    if (word == "zoom") return Aliasing(Quartered(scene_), scene_.test);
    if (word == "jumps") {
      absl::PrintF("  %.3f stops\n", BrightnessJumps(scene_));
      return absl::OkStatus();
    }
    if (word == "check") return Check(scene_);
    if (word == "train") return Train("remedied", scene_, preset_).status();
    if (word == "off") return Train("off", scene_, preset_, kRemediesOff).status();
    if (word == "add-depths") return AddDepthsOfScene();
    if (word == "adjust") return AdjustScene();
    if (word == "poses") return RecoverPoses();
    if (word == "true-masks")
      return Train("masked", WithPatchesMasked(scene_), preset_, kRemediesOff).status();
    if (word == "no-points") return NoPoints();

    const auto flaws = FlawsOfPhotos();
    const auto flaw = flaws.find(word);
    if (flaw == flaws.end()) return absl::InvalidArgumentError(kUsage);
    Scene flawed = scene_;
    flaw->second.inject(flawed);
    return Recover(flawed, flawed, flaw->second.remedies);
  }

 private:
  absl::Status Set(const std::string& name, const std::string& value) {
    if (name == "pictures") {
      pictures_ = value;
      return MakeFolders(pictures_);
    }
    clean_.reset();
    if (name == "preset") {
      absl::PrintF("%s: ", value);
      preset_ = value == "quality" ? Preset::kQuality : Preset::kFast;
      knobs_.clear();
      return absl::OkStatus();
    }
    if (name != "scene") {
      absl::PrintF("%s=%s ", name, value);
      const bool parsed = name == "resolution" ? absl::SimpleAtoi(value, &resolution_)
                                               : absl::SimpleAtod(value, &knobs_[name]);
      return parsed ? absl::OkStatus() : absl::InvalidArgumentError(kUsage);
    }
    absl::PrintF("== %s on %s\n", value, backend_->device());
    path_ = value;
    ASSIGN_OR_RETURN(scene_, value == "example"
                                 ? MakeExampleScene(kExample)
                                 : LoadScene(value, {.eval = true, .resolution = resolution_}));
    return absl::OkStatus();
  }

  // Prints the held-out score, which it also leaves in `psnr_`.
  absl::StatusOr<std::unique_ptr<Trainer>> Train(const std::string& label, const Scene& scene,
                                                 Preset preset = Preset::kFast, Knobs knobs = {}) {
    knobs.insert(knobs_.begin(), knobs_.end());
    ASSIGN_OR_RETURN(const Recipe recipe, MakeRecipe(preset, scene, knobs));
    ASSIGN_OR_RETURN(const std::vector<SeedPoint> from_depths, DepthSeeds(scene, recipe));
    ASSIGN_OR_RETURN(auto trainer, Trainer::Start(*backend_, scene, recipe,
                                                  SeedModel(scene, recipe, from_depths)));
    Progress progress;
    while (!trainer->done()) {
      ASSIGN_OR_RETURN(progress, trainer->Advance());
    }
    ASSIGN_OR_RETURN(const Evaluation scores,
                     Evaluate(trainer->renderer(), scene.test, scene.background));
    psnr_ = scores.mean.psnr;
    absl::PrintF("  %-9s %6.2f dB %.4f %7.2f s, %d Gaussians\n", label, psnr_, scores.mean.ssim,
                 progress.seconds, progress.gaussians);
    RETURN_IF_ERROR(PrintDepthErrors(trainer->renderer(), scene.test));
    for (const std::string& note : trainer->Warnings()) absl::PrintF("    %s\n", note);
    return trainer;
  }

  absl::StatusOr<double> CleanPsnr() {
    if (!clean_) {
      RETURN_IF_ERROR(Train("clean", scene_, preset_).status());
      clean_ = psnr_;
    }
    return *clean_;
  }

  absl::Status Check(const Scene& scene) {
    const absl::Time start = absl::Now();
    posing::Watch watch;
    ASSIGN_OR_RETURN(const auto device, backend_->OpenFeatures(posing::kPoseCheckBytes));
    ASSIGN_OR_RETURN(const std::vector<View> views, posing::ViewsToCheck(scene, {}, {}));
    ASSIGN_OR_RETURN(const auto found, posing::MeasurePoseMiss(*device, views, watch));
    const posing::PoseMiss miss = found.value_or(posing::PoseMiss());
    absl::PrintF("  matches miss by %.3f pixels, at least %.3f: %s, in %.3f s\n", miss.given,
                 miss.least, miss.IsWorthAdjusting() ? "adjust" : "keep",
                 absl::ToDoubleSeconds(absl::Now() - start));
    return absl::OkStatus();
  }

  absl::StatusOr<Capture> Read() const {
    ASSIGN_OR_RETURN(Capture capture, ReadCapture(CaptureFiles(), path_, ""));
    RETURN_IF_ERROR(MeasurePhotos(CaptureFiles(), {}, capture));
    return capture;
  }

  absl::StatusOr<Scene> Adjusted(Capture given) {
    const absl::Time start = absl::Now();
    posing::Watch watch;
    ASSIGN_OR_RETURN(const auto device, backend_->OpenFeatures(0));
    ASSIGN_OR_RETURN(auto result,
                     posing::AdjustGivenPoses(CaptureFiles(), std::move(given), /*holds_out=*/true,
                                              {[&] { return device.get(); }}, watch));
    if (!result) return absl::FailedPreconditionError("The features do not bear the poses out.");
    absl::PrintF(
        "  adjusted %d of %d photos by %.3f degrees, with %d lenses and %d points, in %.2f s\n",
        result->adjusted, result->capture.photos().size(), Degrees(result->typical_turn),
        result->capture.reconstruction.lenses.size(), result->capture.reconstruction.points.size(),
        absl::ToDoubleSeconds(absl::Now() - start));
    absl::PrintF("    %.0f%% of the error of reprojection is left\n", 100 * result->error_left);
    return SceneOfCapture(std::move(result->capture), {.eval = true, .resolution = resolution_});
  }

  absl::Status AdjustScene() {
    clean_.reset();
    ASSIGN_OR_RETURN(Capture given, Read());
    ASSIGN_OR_RETURN(scene_, Adjusted(std::move(given)));
    return absl::OkStatus();
  }

  absl::Status AddDepthsOfScene() {
    clean_.reset();
    const auto map_of = [folder = path_ / "depths"](const MappedPhoto& photo) {
      return ReadDepthFile(photo, folder, {});
    };
    ASSIGN_OR_RETURN(const size_t used, AddDepthMaps(map_of, scene_));
    absl::PrintF("  %d of %d maps fit\n", used, scene_.train.size());
    // Held-out maps only judge.
    std::swap(scene_.train, scene_.test);
    RETURN_IF_ERROR(AddDepthMaps(map_of, scene_).status());
    std::swap(scene_.train, scene_.test);
    return absl::OkStatus();
  }

  absl::Status RecoverPoses() {
    ASSIGN_OR_RETURN(Capture given, Read());
    DisturbPoses(given);
    ASSIGN_OR_RETURN(const Scene flawed,
                     SceneOfCapture(given, {.eval = true, .resolution = resolution_}));
    RETURN_IF_ERROR(Check(flawed));
    ASSIGN_OR_RETURN(const Scene adjusted, Adjusted(std::move(given)));
    return Recover(flawed, adjusted, {});
  }

  absl::Status Recover(const Scene& flawed_scene, const Scene& remedied, const Knobs& remedies) {
    ASSIGN_OR_RETURN(const double clean, CleanPsnr());
    RETURN_IF_ERROR(Train("flawed", flawed_scene, preset_, kRemediesOff).status());
    const double flawed = psnr_;
    RETURN_IF_ERROR(Train("remedied", remedied, preset_, remedies).status());
    absl::PrintF("  %+.2f dB from clean; %.0f%% of the loss came back\n", psnr_ - clean,
                 100 * (psnr_ - flawed) / (clean - flawed));
    return absl::OkStatus();
  }

  absl::Status NoPoints() {
    Scene bare = scene_;
    bare.points.clear();
    RETURN_IF_ERROR(CleanPsnr().status());
    RETURN_IF_ERROR(Train("random", bare).status());
    ASSIGN_OR_RETURN(const Recipe recipe, MakeRecipe(Preset::kFast, bare, knobs_));
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(FindStereoPoints(recipe, bare));
    absl::PrintF("  stereo took %.3f s for %d points\n", absl::ToDoubleSeconds(absl::Now() - start),
                 bare.stereo_points.size());
    return Train("stereo", bare).status();
  }

  absl::Status Aliasing(const Scene& scene, const std::vector<View>& resized) {
    const std::pair<std::string, Knobs> modes[] = {
        {"plain", {}},
        {"2D", {{"antialiasing", 1}}},
        {"2D and 3D", {{"antialiasing", 1}, {"filter_3d", 1}}}};
    for (const auto& [label, knobs] : modes) {
      ASSIGN_OR_RETURN(const auto trainer, Train(label, scene, Preset::kFast, knobs));
      ASSIGN_OR_RETURN(const Evaluation scores,
                       Evaluate(trainer->renderer(), resized, scene.background));
      absl::PrintF("    at the other size: %.2f dB %.4f\n", scores.mean.psnr, scores.mean.ssim);
    }
    return absl::OkStatus();
  }

  absl::Status Depths() {
    // Twelve photos to train on, and twelve between them to score.
    for (const int points : {2000, 300}) {
      const ExampleOptions options = {
          .width = kExample.width, .height = kExample.height, .photos = 12, .points = points};
      Scene scene = MakeExampleScene(options);
      scene.train.insert(scene.train.end(), scene.test.begin(), scene.test.end());
      scene.test.clear();
      for (int i = 0; i < options.photos; ++i) {
        const Camera camera = ExampleCamera(
            {.width = options.width, .height = options.height, .photos = 2 * options.photos},
            2 * i + 1);
        scene.test.push_back({.camera = camera, .photo = TraceExampleView(options, camera).photo});
      }
      absl::PrintF("  from %d points\n", points);
      RETURN_IF_ERROR(Train("without", scene).status());
      RETURN_IF_ERROR(AddDepthMaps(ExampleDepthMaps(options, DepthKind::kInverse), scene).status());
      RETURN_IF_ERROR(Train("as seeds", scene, Preset::kFast, {{"depth_weight", 0}}).status());
      RETURN_IF_ERROR(Train("in full", scene).status());
    }
    return absl::OkStatus();
  }

  absl::Status Floaters(const std::string& label, Preset preset) {
    constexpr int kViews = 12;
    constexpr float kOrbitRadius = 4;
    ASSIGN_OR_RETURN(const auto trainer, Train("held out", MakeExampleScene(kExample), preset));
    double too_near = 0;
    for (int i = 0; i < kViews; ++i) {
      // Raised and farther back, or lowered and nearer: a quarter of the orbit's radius away.
      const Vec3d shift = i % 2 == 0 ? Vec3d{0, 0.7, 0.7} : Vec3d{0, -0.5, -0.85};
      Camera camera = ExampleCamera(kExample, i * kExample.photos / kViews);
      camera.translation += shift;
      const std::vector<float> truth = TraceExampleView(kExample, camera).depth;
      ASSIGN_OR_RETURN(const Frame frame,
                       trainer->renderer().Render(camera, {.depth_and_alpha = true}));
      Photo depth = DepthPicture(frame, kOrbitRadius);
      for (size_t p = 0; p < truth.size(); ++p) {
        if (frame.alpha[p] <= 0.5F || frame.depth[p] >= 0.9F * truth[p]) continue;
        too_near += 100.0 / kViews / double(truth.size());
        depth.rgb[3 * p] = 255;
      }
      RETURN_IF_ERROR(Keep(absl::StrFormat("%s-color-%02d.png", label, i), ColorPicture(frame)));
      RETURN_IF_ERROR(Keep(absl::StrFormat("%s-depth-%02d.png", label, i), depth));
    }
    absl::PrintF("    off the path, %.2f%% of pixels are over 10%% too near\n", too_near);
    return absl::OkStatus();
  }

  absl::Status Keep(const std::string& name, const Photo& picture) const {
    if (pictures_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string png, EncodePng(picture));
    return WriteFileAtomically(pictures_ / name, {png});
  }

  std::unique_ptr<Backend> backend_;
  Scene scene_;
  int resolution_ = 0;
  std::filesystem::path path_;
  Preset preset_ = Preset::kFast;
  Knobs knobs_;
  std::filesystem::path pictures_;
  double psnr_ = 0;
  std::optional<double> clean_;
};

absl::Status Measure(const std::vector<std::string>& words) {
  if (words.size() < 2 || (words[0] != "cpu" && words[0] != "cuda"))
    return absl::InvalidArgumentError(kUsage);
  ASSIGN_OR_RETURN(auto backend, words[0] == "cpu" ? OpenCpuBackend() : OpenCudaBackend());
  Bench bench(std::move(backend));
  for (size_t i = 1; i < words.size(); ++i) {
    RETURN_IF_ERROR(bench.Do(words[i]));
    std::fflush(stdout);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace splatkiln

int main(int argc, char** argv) {
  const absl::Status status = splatkiln::Measure({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
