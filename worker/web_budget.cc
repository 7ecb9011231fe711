#include "worker/web_budget.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/blocks/pieces.h"
#include "core/results/budget/export_within.h"
#include "worker/job_recipe.h"

namespace splatkiln {
namespace {

size_t BytesOf(const v1::JobOptions& options) { return size_t(options.max_megabytes() * 1e6); }

// The job's own loss and remedies, with the pace of the preset fast.
absl::StatusOr<Recipe> TuningRecipe(const v1::JobOptions& options, const Scene& scene, int steps) {
  Knobs knobs = {{"iterations", steps}};
  for (const auto& knob : KnobsOf(options)) {
    if (knob.first == "seed" || knob.first == "lambda_dssim" || knob.first == "memory_limit_mib" ||
        knob.first == "random_background") {
      knobs.insert(knob);
    }
  }
  return MakeRecipe(Preset::kFast, scene, knobs);
}

}  // namespace

std::set<std::string> ExportsOf(const v1::JobOptions& options) {
  std::set<std::string> formats(options.export_().begin(), options.export_().end());
  formats.erase("ply");  // Every job writes it.
  if (options.has_max_megabytes() && std::ranges::none_of(formats, TakesBudget))
    formats.insert("sog");
  return formats;
}

bool HasBudget(const v1::JobOptions& options, const std::string& format) {
  return options.has_max_megabytes() && TakesBudget(format);
}

absl::Status CheckBudgets(const v1::JobOptions& options) {
  for (const std::string& format : ExportsOf(options)) {
    if (HasBudget(options, format)) RETURN_IF_ERROR(CheckBudget(format, BytesOf(options)));
  }
  return absl::OkStatus();
}

absl::Status ExportWithinBudget(Job& job, const TrainedWith& training,
                                const Arrangement& arrangement, const Model& model,
                                const Presentation& presentation, const std::string& format) {
  const v1::JobOptions& options = job.spec().options();
  const std::string name = "model." + format;
  Scene pictures;
  const auto make_tuner = [&]() -> absl::StatusOr<Tuner> {
    ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
    if (arrangement.cut_out && pictures.train.empty()) {
      Model in_place = model;
      Transform(in_place, arrangement.placement.Inverse());
      ASSIGN_OR_RETURN(pictures, PicturesOf(*backend, std::move(in_place), training.scene));
    }
    const Scene& teacher = arrangement.cut_out ? pictures : training.scene;
    ASSIGN_OR_RETURN(const Recipe recipe, TuningRecipe(options, teacher, training.steps));
    Tuner tuner = {*backend, teacher, recipe, arrangement.placement};
    if (!arrangement.cut_out) tuner.looks = training.looks;
    tuner.on_progress = [&](int done) {
      job.SetActivity("fitting " + name, done, Max(done, training.steps));
      return job.CheckStop();
    };
    return tuner;
  };
  std::vector<std::string> warnings;
  const auto export_strongest = [&](size_t count) {
    Model strongest = model;
    KeepStrongest(count, strongest);
    return ExportWithin(BytesOf(options), make_tuner, std::move(strongest), presentation,
                        job.result_folder() / name, warnings);
  };
  // Training chooses better, but takes several times the model's memory.
  constexpr size_t kAlwaysTried = 4'000'000, kBytesForEachTried = 3, kMostHalvings = 4;
  const size_t first_count =
      Min(model.size(), Max(kAlwaysTried, BytesOf(options) / kBytesForEachTried));
  size_t count = first_count;
  absl::StatusOr<size_t> kept = export_strongest(count);
  while (absl::IsResourceExhausted(kept.status()) && count / 2 > first_count >> kMostHalvings)
    kept = export_strongest(count /= 2);
  RETURN_IF_ERROR(kept.status());
  if (count < first_count)
    job.Warn(
        absl::StrFormat("The device had no room to train the whole model for %s, which is made of "
                        "its %d largest Gaussians.",
                        name, count));
  for (const std::string& warning : warnings) job.Warn(warning);
  job.Info(absl::StrFormat("%s holds %d of the %d Gaussians", name, *kept, model.size()));
  return absl::OkStatus();
}

}  // namespace splatkiln
