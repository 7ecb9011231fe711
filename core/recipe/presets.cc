#include "core/recipe/presets.h"

#include <algorithm>
#include <cmath>

#include "core/recipe/brightness.h"

namespace splatkiln {
namespace {

// What a preset spends on the reference capture, an outdoor scene of 160 one-megapixel photos.
struct Effort {
  double steps, gaussians;
  double most_for_small_photos = 1;  // Times the steps.
};
constexpr Effort kFastEffort = {4000, 1.2e6, 1.4};
constexpr Effort kQualityEffort = {16000, 2.8e6};
constexpr double kReferencePhotos = 160, kReferencePixels = 1e6;

// The training pixels that show something: not transparent, and not masked out.
double SubjectPixels(const Scene& scene) {
  double total = 0;
  for (const View& view : scene.train) {
    const Photo& photo = view.photo;
    const size_t pixels = size_t(view.camera.width) * view.camera.height;
    const size_t stride = view.source ? 1 : 97;
    size_t blank = 0;
    for (size_t i = 0; i < std::max(photo.alpha.size(), photo.weight.size()); i += stride) {
      const bool shows = (photo.alpha.empty() || photo.alpha[i] > 0) &&
                         (photo.weight.empty() || photo.weight[i] > 0);
      if (!shows) blank += stride;
    }
    // It may be a thumbnail.
    if (blank > 0) blank = blank * pixels / (size_t(photo.width) * photo.height);
    total += double(pixels - std::min(blank, pixels));
  }
  return total;
}

// Photos overlap and fine detail is sparse, so effort grows more slowly than either. The views of
// one photo do not overlap, and each needs its own steps and Gaussians.
Effort ScaleToCapture(Effort effort, const Scene& scene) {
  constexpr double kFewestStepsShare = 0.7, kFewestPasses = 20, kFewestGaussians = 20000;
  const double photos = double(scene.train.size()) / scene.views_per_photo;
  const double more_photos = photos / kReferencePhotos;
  const double more_pixels = SubjectPixels(scene) / double(scene.train.size()) / kReferencePixels;
  // Small photos show less in a step, and their steps cost less.
  const double for_size =
      std::clamp(std::pow(more_pixels, -0.4), 1.0, effort.most_for_small_photos);
  const double more_steps = std::max(for_size * std::max(kFewestStepsShare, std::sqrt(more_photos)),
                                     kFewestPasses * photos / kFastEffort.steps);
  const double gaussians =
      std::max(kFewestGaussians,
               effort.gaussians * std::pow(more_photos, 0.6) * std::pow(more_pixels, 0.75));
  return {effort.steps * more_steps * scene.views_per_photo, gaussians * scene.views_per_photo};
}

// The pull on scales buys speed with detail. It adds up over a long run, and among few photos it
// opens holes where large Gaussians would cover what none of them shows.
double ShareOfPull(const Scene& scene, int iterations) {
  return std::min(1.0, kFastEffort.steps / iterations) *
         std::min(1.0, Square(double(scene.train.size()) / kReferencePhotos));
}

// Whole passes over the photos, so that every view has its say in each round. A run of only a few
// passes would then have too few rounds to grow in, and gets shorter ones.
int GrowthInterval(int growing_steps, int views) {
  constexpr double kRounds = 30;
  constexpr int kFewestRounds = 11, kShortestInterval = 100;
  const int passes = std::max(1, int(std::lround(growing_steps / kRounds / views)));
  return std::min(passes * views, std::max(kShortestInterval, growing_steps / kFewestRounds));
}

// On one fixed background, Gaussians of its colour cost nothing and fill the empty space. Blender's
// scenes are meant to be seen on theirs.
bool NeedsRandomBackground(const Scene& scene) {
  return !scene.subject_bounds && HasEmptySpace(scene);
}

}  // namespace

bool HasEmptySpace(const Scene& scene) {
  return std::ranges::any_of(scene.train,
                             [](const View& view) { return !view.photo.alpha.empty(); });
}

Recipe FitPreset(Preset preset, const Scene& scene, int iterations, bool mesh) {
  Recipe recipe;
  if (preset == Preset::kPaper) return recipe;
  ForEachKnob(recipe, []<typename T>(const Knob& knob, T& member) { member = T(knob.fast); });

  // Where neighbouring photos disagree, further Gaussians only learn each photo by heart, and the
  // views between them get worse.
  const bool quality = preset == Preset::kQuality && !ExposureJumps(scene);
  const Effort effort = ScaleToCapture(quality ? kQualityEffort : kFastEffort, scene);
  // They win back most of the sharpness that the surface terms cost.
  const double mesh_steps = HasEmptySpace(scene) ? 1.7 : 2;
  const double more_steps = mesh && !quality ? mesh_steps : 1;
  recipe.iterations = iterations > 0 ? iterations : int(effort.steps * more_steps);
  recipe.by_error.target_gaussians = int(effort.gaussians);
  recipe.adam.shrink *= quality ? 0 : ShareOfPull(scene, recipe.iterations);
  const auto share = [&](double part) { return std::max(1, int(part * recipe.iterations)); };
  recipe.sh_interval = share(0.13);
  recipe.resolution.full_size_iter = share(0.38);
  recipe.adam.position_lr_max_steps = recipe.iterations;
  recipe.density.densify_until_iter = share(0.58);
  recipe.density.densification_interval =
      GrowthInterval(recipe.density.densify_until_iter, int(scene.train.size()));
  recipe.loss.random_background = NeedsRandomBackground(scene);
  // Outlines fix much of an object's shape, so firmer or more patches would only cost sharpness and
  // time.
  if (HasEmptySpace(scene)) {
    recipe.surface.patch_weight /= 6;
    recipe.surface.surface_interval = 3;
    recipe.surface.normal_weight *= 2;
    recipe.surface.distortion_weight *= 2;
  }
  return recipe;
}

}  // namespace splatkiln
