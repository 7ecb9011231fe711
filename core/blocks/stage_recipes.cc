#include "core/blocks/stage_recipes.h"

#include <algorithm>
#include <cmath>

namespace splatkiln {
namespace {

// Shares of the whole's Gaussians and steps.
const double kCoarseGaussians =
    getenv("kCoarseGaussians") ? atof(getenv("kCoarseGaussians")) : 0.15;
const double kCoarseSteps = getenv("kCoarseSteps") ? atof(getenv("kCoarseSteps")) : 0.25;
const double kBlockSteps = getenv("kBlockSteps")
                               ? atof(getenv("kBlockSteps"))
                               : 1.0;  // And by the share of the photos that the block has.
const double kMendSteps = getenv("kMendSteps") ? atof(getenv("kMendSteps")) : 0.1;
// Of each side of the photos.
const double kCoarseResolution =
    getenv("kCoarseResolution") ? atof(getenv("kCoarseResolution")) : 0.5;
const double kFirstBlockResolution =
    getenv("kFirstBlockResolution") ? atof(getenv("kFirstBlockResolution")) : 0.3;
const double kMendRates = getenv("kMendRates") ? atof(getenv("kMendRates")) : 0.3;

constexpr double kTolerableExcess = 1.25;
constexpr double kWithMargins = 1.3;

int Share(double share, int64_t whole) {
  return std::max(1, int(std::lround(share * double(whole))));
}

int CoarseGaussians(const Recipe& whole, int64_t room) {
  constexpr int kFewest = 100;
  return std::max(std::min(Share(kCoarseGaussians, whole.max_gaussians), Share(1.0 / 3, room)),
                  std::min(kFewest, whole.max_gaussians));
}

// Steps that the user named keep their place in the shorter run.
Knobs Sized(Knobs knobs, const Recipe& whole, int steps, int64_t gaussians) {
  for (const char* name : {"position_lr_max_steps", "densify_from_iter", "densify_until_iter",
                           "densification_interval"}) {
    if (const auto given = knobs.find(name); given != knobs.end())
      given->second = std::ceil(given->second * steps / whole.iterations);
  }
  knobs["iterations"] = steps;
  knobs["max_gaussians"] = knobs["target_gaussians"] = double(std::max<int64_t>(gaussians, 1));
  knobs["random_background"] = whole.loss.random_background ? 1 : 0;
  return knobs;
}

}  // namespace

int BlocksNeeded(const Recipe& whole, int64_t room) {
  if (whole.max_gaussians <= kTolerableExcess * double(room)) return 1;
  // At worst a block's photos see all of the coarse model.
  const int64_t own = room - CoarseGaussians(whole, room);
  const double blocks = std::ceil(kWithMargins * whole.max_gaussians / double(own));
  return own > 0 && blocks <= kMostBlocks ? int(blocks) : 1;
}

Knobs CoarseKnobs(const Knobs& given, const Recipe& whole, int64_t room) {
  const int steps = Share(kCoarseSteps, whole.iterations);
  Knobs knobs = Sized(given, whole, steps, CoarseGaussians(whole, room));
  knobs["filter_3d"] = 0;  // It is baked into a stage's result, and the blocks' is the one to have.
  // The rise to full size is cut short.
  const double first = whole.resolution.initial_resolution;
  knobs["full_size_iter"] =
      std::min(1e8, std::ceil(steps * (1 - first) / (kCoarseResolution - first)));
  return knobs;
}

size_t CoarseSeeds(const Recipe& whole, int64_t room) {
  return CeilDiv(CoarseGaussians(whole, room), 2);
}

int BlockSteps(const Recipe& whole, size_t views, const Block& block) {
  return Share(kBlockSteps * double(block.views.size()) / double(views), whole.iterations);
}

Knobs BlockKnobs(const Knobs& given, const Recipe& whole, size_t views, const Block& block,
                 size_t surroundings) {
  Knobs knobs = Sized(given, whole, BlockSteps(whole, views, block),
                      Share(block.share, whole.max_gaussians) + int64_t(surroundings));
  knobs["initial_resolution"] = kFirstBlockResolution;
  return knobs;
}

Knobs MendKnobs(const Knobs& given, const Recipe& whole, size_t gaussians) {
  Knobs knobs = Sized(given, whole, Share(kMendSteps, whole.iterations), int64_t(gaussians));
  const Recipe::Adam& adam = whole.adam;
  knobs["densify_until_iter"] = knobs["full_size_iter"] = 0;
  knobs["filter_3d"] = 0;
  knobs["cooldown"] = 1;
  knobs["position_lr_init"] = knobs["position_lr_final"] = adam.position_lr_final;
  knobs["feature_lr"] = kMendRates * adam.feature_lr;
  knobs["opacity_lr"] = kMendRates * adam.opacity_lr;
  knobs["scaling_lr"] = kMendRates * adam.scaling_lr;
  knobs["rotation_lr"] = kMendRates * adam.rotation_lr;
  return knobs;
}

}  // namespace splatkiln
