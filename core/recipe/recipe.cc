#include "core/recipe/recipe.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/recipe/presets.h"

namespace splatkiln {
namespace {

bool Heeds(Preset preset, const Knob& knob) {
  return preset == Preset::kPaper ? knob.for_paper : knob.for_fast_and_quality;
}

absl::Status CheckKnob(Preset preset, std::string_view name, double value) {
  std::optional<Knob> knob;
  bool whole = false;
  const Recipe any;
  ForEachKnob(any, [&]<typename T>(const Knob& candidate, T /*member*/) {
    if (candidate.name != name) return;
    knob = candidate;
    whole = std::is_integral_v<T>;
  });
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(std::string(name) + cause);
  };
  if (!knob) return refuse(" is not a training option.");
  if (!Heeds(preset, *knob)) {
    return refuse(knob->for_paper ? " needs --preset paper." : " needs --preset fast or quality.");
  }
  if (value >= knob->min && value <= knob->max && (!whole || value == std::floor(value)))
    return absl::OkStatus();
  return refuse(absl::StrFormat(" is %.10g, but must be a %s from %.10g to %.10g.", value,
                                whole ? "whole number" : "number", knob->min, knob->max));
}

}  // namespace

absl::Status CheckKnobs(Preset preset, const Knobs& knobs) {
  for (const auto& [name, value] : knobs) RETURN_IF_ERROR(CheckKnob(preset, name, value));
  return absl::OkStatus();
}

absl::StatusOr<Recipe> MakeRecipe(Preset preset, const Scene& scene, const Knobs& knobs) {
  RETURN_IF_ERROR(CheckKnobs(preset, knobs));
  const auto or_zero = [&](const char* name) { return knobs.contains(name) ? knobs.at(name) : 0; };
  Recipe recipe = FitPreset(preset, scene, int(or_zero("iterations")), or_zero("mesh") != 0);
  ForEachKnob(recipe, [&]<typename T>(const Knob& knob, T& member) {
    if (const auto given = knobs.find(knob.name); given != knobs.end()) member = T(given->second);
  });
  // What the photos need must have time to recover from the fading.
  constexpr double kStepsToRecover = 30, kLeastFade = 0.25;
  if (!knobs.contains("opacity_fade")) {
    recipe.by_error.opacity_fade *=
        std::clamp(recipe.density.densification_interval / kStepsToRecover, kLeastFade, 1.0);
  }
  if (const int target = recipe.by_error.target_gaussians; target > 0)
    recipe.max_gaussians =
        recipe.max_gaussians > 0 ? std::min(recipe.max_gaussians, target) : target;
  return recipe;
}

Knobs ListKnobs(Preset preset, const Recipe& recipe) {
  Knobs knobs;
  ForEachKnob(recipe, [&](const Knob& knob, auto member) {
    if (Heeds(preset, knob)) knobs.emplace(knob.name, double(member));
  });
  return knobs;
}

}  // namespace splatkiln
