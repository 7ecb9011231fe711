#include "core/train/presets.h"

#include <algorithm>
#include <cmath>

namespace splatkiln {

Recipe FitPreset(Preset preset, const Scene& scene, int iterations) {
  Recipe recipe;
  if (preset == Preset::kPaper) return recipe;

  const int views = int(scene.train.size());
  double pixels = 0;
  for (const View& view : scene.train) pixels += double(view.camera.width) * view.camera.height;
  const bool quality = preset == Preset::kQuality;
  recipe.iterations = iterations > 0 ? iterations : quality ? 30000 : 8000;
  const auto share = [&](double part) { return std::max(1, int(part * recipe.iterations)); };
  recipe.max_gaussians = std::max(20000, int(pixels / (quality ? 70 : 175)));
  recipe.sh_interval = share(0.05);
  recipe.initial_resolution = 0.35;
  recipe.full_size_iter = share(0.6);
  recipe.sparse_adam = recipe.compact_sh = recipe.grow_by_error = true;
  recipe.beta2 = 0.99;
  recipe.position_lr_init = 2e-4;
  recipe.position_lr_final = 2e-5;
  recipe.position_lr_max_steps = recipe.iterations;
  recipe.position_depth_power = 1;
  recipe.feature_lr = 0.008;
  recipe.higher_sh_lr_share = 0.12;
  recipe.opacity_lr = 0.04;
  recipe.scaling_lr = 0.012;
  recipe.rotation_lr = 0.003;
  recipe.cooldown = 0.3;
  recipe.cooldown_floor = 0.05;
  recipe.densify_from_iter = 0;
  recipe.densify_until_iter = share(0.75);
  // Whole passes over the photos, so that every view has its say before a Gaussian is pruned.
  recipe.densification_interval =
      views * std::max(1, int(std::lround(recipe.iterations / 50.0 / views)));
  recipe.growth_until = 0.85;
  recipe.max_growth = 0.5;
  recipe.min_weight = 0.2;
  recipe.opacity_fade = 0.01;
  recipe.size_power = 0.5;
  recipe.views_power = 0.5;
  recipe.temperature = 0.3;
  return recipe;
}

}  // namespace splatkiln
