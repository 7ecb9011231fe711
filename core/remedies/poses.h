// Camera poses that are slightly wrong.
#pragma once

#include "absl/types/span.h"
#include "core/math/pose_change.h"
#include "core/remedies/correction.h"
#include "core/train/renderer.h"

namespace splatkiln {

struct PoseFit {
  Camera camera{};    // From which the pilot best matches the photo.
  double depth = 0;   // The median of what it sees. Zero if the photo gives no hold.
  float degrees = 0;  // By how much the picture moved, as a root mean square.
};

// `render` has depth, and was drawn from the view's camera.
PoseFit FitPose(const View& view, const Frame& render, Vec3f background);

// Sets each correction's camera to the fit's, less the turn, shift and scaling of the whole capture
// that the fits share against the `given` views. So the model stays in the capture's frame.
void AnchorPoses(absl::Span<const PoseFit> fits, absl::Span<const View> given,
                 absl::Span<Correction> corrections);

}  // namespace splatkiln
