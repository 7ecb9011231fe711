// Learns each training photo's Look while the model trains. At a few steps it reviews the photos:
// it draws the model small from each one's camera, and fits the look to the difference. The first
// review comes while the model is too coarse to explain a flaw away, and if that finds none there
// are no more. See docs/remedies.md.
#pragma once

#include <future>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/backend/renderer.h"
#include "core/math/look.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

// The values of Recipe::Looks.
enum LookUse { kLookOff, kLookIfNeeded, kLookAlways, kLookWithShading };

// Shorter runs are previews, which no remedy delays unless it is asked for.
inline constexpr int kFewestStepsForRemedies = 2500;

class LookLearner {
 public:
  // Gives colour, alpha and depth, free of aliasing.
  using Draw = absl::FunctionRef<absl::StatusOr<Frame>(const Camera&, Vec3f background)>;

  // `scene` outlives it. Its held-out photos are never read.
  LookLearner(const Scene& scene, const Recipe& recipe, std::vector<Look> so_far);

  bool ReviewsAfter(int step) const;
  absl::Status Review(int step, Draw draw);
  // Whether view-dependent colour should wait, as it would take up part of the exposure.
  bool WantsPlainColors(int step) const;

  // One for each training view, or none. They are all the state that there is.
  const std::vector<Look>& looks() const { return looks_; }
  const Look* Of(int view) const { return looks_.empty() ? nullptr : &looks_[view]; }
  // For the user: what was found and done.
  std::vector<std::string> Notes() const;

 private:
  bool IsEarly(int step) const;

  const Scene& scene_;
  Recipe::Looks use_;
  int first_band_step_;  // Once view-dependent colour has begun, it is too late to hold it back.
  std::vector<int> review_steps_;
  std::vector<Look> looks_;
  std::future<std::vector<View>> for_glance_;  // Made while the first steps run.
  std::vector<View> small_;                    // Made by the first review of all photos.
};

}  // namespace splatkiln
