#include "core/train/looks/look_learner.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_format.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/small_views.h"
#include "core/train/looks/exposure.h"
#include "core/train/looks/transients.h"

namespace splatkiln {
namespace {

// With fewer photos, even a coarse model fits each one's flaws.
constexpr size_t kFewestPhotos = 8;

struct Remedies {
  bool exposure, transients;

  bool any() const { return exposure || transients; }
};

// What one review says of each photo.
struct Findings {
  std::vector<Exposure> exposures;
  std::vector<CellMask> passers_by;
  Neighbors neighbors;
};

// The model soon learns to imitate exposure with view-dependent colour, so that is settled in the
// first few reviews. Passers-by show better as it sharpens.
int LastExposureStep(int first_review) { return 3 * first_review; }

std::vector<int> ReviewSteps(int iterations, int views) {
  constexpr double kEarlySpacing = 1.3, kLateSpacing = 1.8;
  constexpr int kFewestSteps = 230;
  const int first = std::min(iterations / 5, std::max(views, kFewestSteps));
  std::vector<int> steps;
  for (int step = first; step > 0 && step <= iterations / 2;) {
    steps.push_back(step);
    const int soon = int(std::ceil(step * kEarlySpacing));
    step = soon <= LastExposureStep(first) ? soon : int(std::ceil(step * kLateSpacing));
  }
  return steps;
}

bool HasExposure(const Look& look) { return Length(look.exposure.level) > 0; }
bool HasPassersBy(const Look& look) {
  return std::ranges::any_of(look.passers_by.words, std::identity());
}

// `looks` is empty, or has one for each view.
absl::StatusOr<Findings> Examine(const std::vector<View>& views, absl::Span<const Look> looks,
                                 Vec3f background, Recipe::Looks use, LookLearner::Draw draw) {
  constexpr size_t kBatch = 96;  // Bounds the memory that renders take.
  constexpr size_t kNeighbors = 8;
  const size_t count = views.size();
  const bool seeks_transients = use.leave_out_transients != kLookOff;
  Findings found = {std::vector<Exposure>(count), std::vector<CellMask>(count),
                    FindNeighbors(views, kNeighbors)};
  std::vector<Disagreement> disagreements(count);
  for (size_t first = 0; first < count; first += kBatch) {
    std::vector<Frame> renders(std::min(kBatch, count - first));
    for (size_t i = 0; i < renders.size(); ++i) {
      ASSIGN_OR_RETURN(renders[i], draw(views[first + i].camera, background));
    }
    const auto fit = [&](size_t in_batch) {
      const size_t i = first + in_batch;
      const Frame& render = renders[in_batch];
      found.exposures[i] =
          FitExposure(views[i].photo, looks.empty() ? CellMask() : looks[i].passers_by, render,
                      use.even_exposure == kLookWithShading);
      if (seeks_transients)
        disagreements[i] = FindDisagreement(views[i], render, found.exposures[i], background);
    };
    ParallelFor(renders.size(), fit, /*grain=*/1);
  }
  // One photo's word is too little to show that a capture has passers-by. Once it is known to, that
  // finds those which hide what only two photos see.
  const int witnesses = std::ranges::any_of(looks, HasPassersBy) ? 1 : 2;
  ParallelFor(
      seeks_transients ? count : 0,
      [&](size_t i) {
        found.passers_by[i] = MaskTransients(disagreements, i, found.neighbors[i], witnesses);
      },
      /*grain=*/1);
  return found;
}

// The limits lie well above what clean captures show.
Remedies Needed(const Findings& found) {
  constexpr double kErraticStops = 0.15, kTransientShare = 0.015;
  // Exposure that follows the viewpoint is learnt as view-dependent colour, and holds in new views.
  constexpr double kErraticShare = 0.6;
  // Among few photos, one that shows a car is not outvoted.
  constexpr double kLoneTransientShare = 0.0035;
  // Few photos see what lies at the edge of one, so there it may be the model that is wrong.
  constexpr double kMargin = 0.125;
  double masked = 0, most_in_one = 0;
  for (const CellMask& mask : found.passers_by) {
    const double share = MaskedShare(mask, kMargin) / double(found.passers_by.size());
    masked += share;
    most_in_one = std::max(most_in_one, share);
  }
  return {ErraticStops(found.exposures, found.neighbors) >
              std::max(kErraticStops, kErraticShare * SpreadInStops(found.exposures)),
          masked > kTransientShare || most_in_one > kLoneTransientShare};
}

// A remedy that was found needed once goes on.
Remedies Prescribe(Recipe::Looks use, Remedies needed, absl::Span<const Look> so_far) {
  const auto applies = [&](int its_use, bool is_needed, bool (*is_used)(const Look&)) {
    return its_use >= kLookAlways ||
           (its_use == kLookIfNeeded && (is_needed || std::ranges::any_of(so_far, is_used)));
  };
  return {applies(use.even_exposure, needed.exposure, HasExposure),
          applies(use.leave_out_transients, needed.transients, HasPassersBy)};
}

bool Insists(Recipe::Looks use) { return Prescribe(use, {}, {}).any(); }

}  // namespace

LookLearner::LookLearner(const Scene& scene, const Recipe& recipe, std::vector<Look> so_far)
    : scene_(scene),
      use_(recipe.looks),
      first_band_step_(recipe.sh_interval),
      looks_(std::move(so_far)) {
  for (int* use : {&use_.even_exposure, &use_.leave_out_transients}) {
    if (*use == kLookIfNeeded && recipe.iterations < kFewestStepsForRemedies) *use = kLookOff;
  }
  if (Prescribe(use_, {true, true}, {}).any() && scene.train.size() >= kFewestPhotos)
    review_steps_ = ReviewSteps(recipe.iterations, int(scene.train.size()));
  if (review_steps_.empty() || !looks_.empty() || Insists(use_)) return;
  constexpr size_t kGlancePhotos = 80;
  constexpr double kGlancePixels = 16e3;
  for_glance_ = std::async(std::launch::async,
                           [&scene] { return Reduce(scene, kGlancePixels, kGlancePhotos).train; });
}

bool LookLearner::ReviewsAfter(int step) const {
  if (!std::ranges::binary_search(review_steps_, step)) return false;
  if (step == review_steps_.front()) return true;
  return IsEarly(step) ? !looks_.empty() : Prescribe(use_, {}, looks_).transients;
}

bool LookLearner::IsEarly(int step) const {
  return !review_steps_.empty() && step <= LastExposureStep(review_steps_.front());
}

bool LookLearner::WantsPlainColors(int step) const {
  return !looks_.empty() && IsEarly(step) && review_steps_.front() < first_band_step_ &&
         Prescribe(use_, {}, looks_).exposure;
}

absl::Status LookLearner::Review(int step, Draw draw) {
  constexpr double kPixels = 32e3, kMostPixelsInAll = 64e6;
  if (for_glance_.valid()) {
    ASSIGN_OR_RETURN(const Findings glance,
                     Examine(for_glance_.get(), {}, scene_.background, use_, draw));
    if (!Prescribe(use_, Needed(glance), {}).any()) return absl::OkStatus();
  }
  const size_t count = scene_.train.size();
  if (small_.empty())
    small_ = Reduce(scene_, std::min(kPixels, kMostPixelsInAll / double(count))).train;
  ASSIGN_OR_RETURN(Findings found, Examine(small_, looks_, scene_.background, use_, draw));
  const Remedies remedies = Prescribe(use_, Needed(found), looks_);
  if (!remedies.any()) return absl::OkStatus();

  // What a photo shares with its neighbours is mostly sheen, which belongs in the model. Given back
  // any earlier, it would be learnt with the neighbours' flaws, and hide those from later reviews.
  const auto next = std::ranges::upper_bound(review_steps_, step);
  const bool settles = next == review_steps_.end() || !IsEarly(*next);
  const size_t neighbors = Clamp<size_t>(count / 10, 8, 32);
  AnchorExposures(absl::MakeSpan(found.exposures), settles && use_.even_exposure != kLookAlways
                                                       ? FindNeighbors(small_, neighbors)
                                                       : Neighbors());
  looks_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (remedies.exposure && IsEarly(step)) looks_[i].exposure = found.exposures[i];
    if (remedies.transients) looks_[i].passers_by = found.passers_by[i];
  }
  return absl::OkStatus();
}

std::vector<std::string> LookLearner::Notes() const {
  // Any looks are then an earlier run's, which has told of them.
  if (use_.even_exposure == kLookOff && use_.leave_out_transients == kLookOff) return {};
  if (Insists(use_) && scene_.train.size() < kFewestPhotos) {
    return {absl::StrFormat("No photo was corrected: that takes at least %d training photos.",
                            kFewestPhotos)};
  }
  std::vector<std::string> notes;
  if (std::ranges::any_of(looks_, HasExposure)) {
    std::vector<Exposure> exposures(looks_.size());
    std::ranges::transform(looks_, exposures.begin(), &Look::exposure);
    notes.push_back(absl::StrFormat(
        "The photos' exposure and colour vary by %.2f stops, so the model was given their average "
        "look. --exposure off takes them as they are.",
        SpreadInStops(exposures)));
  }
  if (const auto masked = std::ranges::count_if(looks_, HasPassersBy); masked > 0) {
    notes.push_back(absl::StrFormat(
        "%d of %d photos show things that the others do not, such as passers-by, and those "
        "regions were left out. --mask-transients off keeps them.",
        masked, looks_.size()));
  }
  return notes;
}

}  // namespace splatkiln
