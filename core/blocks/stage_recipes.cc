#include "core/blocks/stage_recipes.h"

#include <algorithm>
#include <cmath>

#include "core/blocks/pieces.h"
#include "core/model/edits.h"
#include "core/model/layout.h"
#include "core/train/looks/look_learner.h"

namespace splatkiln {
namespace {

// Shares of the whole's.
constexpr double kCoarseGaussians = 0.15, kCoarseSteps = 0.15;
constexpr double kCoarseResolution = 0.5;  // Of each side of the photos.

int Share(double share, int64_t whole) {
  return std::max(1, int(std::lround(share * double(whole))));
}

int CoarseGaussians(const Recipe& whole, int64_t room) {
  constexpr int kFewest = 100;
  return std::max(std::min(Share(kCoarseGaussians, whole.max_gaussians), Share(1, room)),
                  std::min(kFewest, whole.max_gaussians));
}

int FocusGaussians(const Recipe& whole, const Block& block) {
  return Share(block.share, whole.max_gaussians);
}

// For the rest of what its photos show, which is dropped afterwards and so needs less detail.
int SurroundingGaussians(const Recipe& whole, const Block& block) {
  constexpr double kDetail = 0.5, kMost = 1.5;
  const double pixels_per_own = (1 - block.cover) / std::max(block.cover, 1e-6);
  return Share(std::min(kMost, kDetail * pixels_per_own), FocusGaussians(whole, block));
}

// Steps that the user named keep their place in the shorter run.
Knobs Sized(Knobs knobs, const Recipe& whole, int steps, int64_t gaussians) {
  constexpr double kShortest = 100;  // Rounds that come sooner fade more than training restores.
  for (const char* name : {"position_lr_max_steps", "densify_from_iter", "densify_until_iter",
                           "densification_interval"}) {
    const auto given = knobs.find(name);
    if (given == knobs.end()) continue;
    const double least = given->first == "densification_interval" ? kShortest : 0;
    given->second = std::max(std::ceil(given->second * steps / whole.iterations),
                             std::min(given->second, least));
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
  constexpr double kTolerableExcess = 1.25, kWithMarginAndSurroundings = 1.8;
  if (room == 0 || whole.max_gaussians <= kTolerableExcess * double(room)) return 1;
  const double blocks = std::ceil(kWithMarginAndSurroundings * whole.max_gaussians / double(room));
  return int(std::min<double>(blocks, kMostBlocks));
}

Knobs CoarseKnobs(const Knobs& given, const Recipe& whole, int64_t room) {
  int steps = Share(kCoarseSteps, whole.iterations);
  // It learns the photos' looks for all stages.
  if (whole.iterations >= kFewestStepsForRemedies) steps = std::max(steps, kFewestStepsForRemedies);
  Knobs knobs = Sized(given, whole, steps, CoarseGaussians(whole, room));
  // The rise to full size is cut short.
  const double first = whole.resolution.initial_resolution;
  const double rise = std::max(kCoarseResolution - first, 1e-3);
  knobs["full_size_iter"] = std::min(1e8, std::ceil(steps * (1 - first) / rise));
  return knobs;
}

Model CoarseSeeds(Model seeds, const Recipe& whole, int64_t room) {
  KeepStrongest(CeilDiv(CoarseGaussians(whole, room), 2), seeds);
  return seeds;
}

int BlockSteps(const Recipe& whole, size_t views, const Block& block) {
  return Share(double(block.views.size()) / double(views), whole.iterations);
}

Knobs BlockKnobs(const Knobs& given, const Recipe& whole, size_t views, const Block& block) {
  double scale = 1;
  if (const auto cap = given.find("max_gaussians"); cap != given.end() && cap->second > 0)
    scale = std::min(scale, cap->second / (kMostExcessOfBlocks * whole.max_gaussians));
  const int gaussians = FocusGaussians(whole, block) + SurroundingGaussians(whole, block);
  Knobs knobs = Sized(given, whole, BlockSteps(whole, views, block), Share(scale, gaussians));
  KeepCoarseLooks(knobs);
  return knobs;
}

Model BlockSeeds(Model seeds, const Recipe& whole, const Block& block, const Scene& scene) {
  KeepInView(scene.train, seeds);
  std::vector<Model> surroundings = {seeds};
  Model& outside = surroundings.front();
  KeepIf(outside, [&](size_t i) { return !block.focus.Contains(PositionOf(outside, i)); });
  KeepStrongest(SurroundingGaussians(whole, block) / 2, outside);
  KeepWithin(block.focus, seeds);
  KeepStrongest(FocusGaussians(whole, block), seeds);
  AddPieces(std::move(surroundings), seeds);
  return seeds;
}

Knobs MendKnobs(const Knobs& given, const Recipe& whole, size_t views,
                const std::vector<Block>& blocks, size_t gaussians) {
  // Shares of the whole's.
  constexpr double kStepsPerOtherBlock = 0.12, kFewestSteps = 0.05, kMostSteps = 0.5, kRates = 0.5;
  // There is the more to settle, the more blocks a photo shows.
  const double share = std::clamp(kStepsPerOtherBlock * (BlocksPerView(blocks, views) - 1),
                                  kFewestSteps, kMostSteps);
  Knobs knobs = Sized(given, whole, Share(share, whole.iterations), int64_t(gaussians));
  KeepCoarseLooks(knobs);
  const Recipe::Adam& adam = whole.adam;
  knobs["densify_until_iter"] = knobs["full_size_iter"] = 0;
  knobs["filter_3d"] = 0;  // The blocks have baked it in.
  knobs["cooldown"] = 1;
  knobs["position_lr_init"] = knobs["position_lr_final"] = adam.position_lr_final;
  knobs["feature_lr"] = kRates * adam.feature_lr;
  knobs["opacity_lr"] = kRates * adam.opacity_lr;
  knobs["scaling_lr"] = kRates * adam.scaling_lr;
  knobs["rotation_lr"] = kRates * adam.rotation_lr;
  return knobs;
}

}  // namespace splatkiln
