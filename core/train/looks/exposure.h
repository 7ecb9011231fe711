// Exposure, white balance and vignetting that differ between photos.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "core/backend/renderer.h"
#include "core/capture/neighbors.h"
#include "core/math/look.h"

namespace splatkiln {

// What takes the render to the photo. `render` has alpha, and the photo's size.
Exposure FitExposure(const Photo& photo, const CellMask& ignored, const Frame& render,
                     bool with_shading);

// Root mean squares over photos and channels, in stops.
double SpreadInStops(absl::Span<const Exposure> exposures);
// The part of that which neighbouring views do not share.
double ErraticStops(absl::Span<const Exposure> exposures, const Neighbors& neighbors);

// Takes the mean off the exposures, so that the model gets the capture's average look. Given
// `neighbors`, also what each shares with them, as a view between them would.
void AnchorExposures(absl::Span<Exposure> exposures, const Neighbors& neighbors = {});

}  // namespace splatkiln
