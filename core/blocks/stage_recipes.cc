#include "core/blocks/stage_recipes.h"

#include <algorithm>
#include <cmath>

#include "core/train/looks/look_learner.h"

namespace splatkiln {
namespace {

// Shares of the whole's Gaussians and steps.
const double kCoarseGaussians =
    getenv("kCoarseGaussians") ? atof(getenv("kCoarseGaussians")) : 0.15;
const double kCoarseSteps = getenv("kCoarseSteps") ? atof(getenv("kCoarseSteps")) : 0.25;
const double kBlockSteps = getenv("kBlockSteps")
                               ? atof(getenv("kBlockSteps"))
                               : 1.0;  // And by the share of the photos that the block has.
const double kMendSteps = getenv("kMendSteps") ? atof(getenv("kMendSteps")) : 0.08;
// Of each side of the photos.
const double kCoarseResolution =
    getenv("kCoarseResolution") ? atof(getenv("kCoarseResolution")) : 0.5;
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

// Blocks that each learnt the photos' looks would each settle on another average exposure.
void KeepCoarseLooks(Knobs& knobs) {
  knobs["even_exposure"] = knobs["leave_out_transients"] = kLookOff;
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
  int steps = Share(kCoarseSteps, whole.iterations);
  // It learns the photos' looks for all stages.
  if (whole.iterations >= kFewestStepsForRemedies) steps = std::max(steps, kFewestStepsForRemedies);
  Knobs knobs = Sized(given, whole, steps, CoarseGaussians(whole, room));
  knobs["filter_3d"] = 0;  // It is baked into a stage's result, and the blocks' is the one to have.
  // The rise to full size is cut short.
  const double first = whole.resolution.initial_resolution;
  const double rise = std::max(kCoarseResolution - first, 1e-3);
  knobs["full_size_iter"] = std::min(1e8, std::ceil(steps * (1 - first) / rise));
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
  KeepCoarseLooks(knobs);
  return knobs;
}

Knobs MendKnobs(const Knobs& given, const Recipe& whole, size_t views,
                const std::vector<Block>& blocks, size_t gaussians) {
  constexpr double kFewestSteps = 0.05, kMostSteps = 0.5;
  // There is the more to settle, the more blocks a photo shows.
  double blocks_per_view = 0;
  for (const Block& block : blocks) blocks_per_view += double(block.views.size()) / double(views);
  const double share = std::clamp(kMendSteps * (blocks_per_view - 1), kFewestSteps, kMostSteps);
  Knobs knobs = Sized(given, whole, Share(share, whole.iterations), int64_t(gaussians));
  KeepCoarseLooks(knobs);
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
