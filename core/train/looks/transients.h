// People, cars and other things that some photos show and the rest do not.
#pragma once

#include <opencv2/core.hpp>

#include "absl/types/span.h"
#include "core/backend/renderer.h"
#include "core/math/look.h"

namespace splatkiln {

// Where one photo differs from the model.
struct Disagreement {
  Camera camera{};
  cv::Mat1f error;
  cv::Mat1f depth;  // The model's. Zero where it or the photo shows nothing.
  cv::Mat1b edges;  // Near those of the photo that the model lacks.
};

// `render` has depth, and `exposure` gives it the photo's look.
Disagreement FindDisagreement(const View& view, const Frame& render, const Exposure& exposure,
                              Vec3f background);

// Masks the regions where `view` disagrees with the model while its neighbours agree with it. What
// the model draws badly in every view, what too few neighbours see, and what has no outline in the
// photo, such as sheen and the model's own haze, is kept.
CellMask MaskTransients(absl::Span<const Disagreement> all, size_t view,
                        absl::Span<const int> neighbors, int fewest_witnesses);

// Of the picture, less that share of each side.
double MaskedShare(const CellMask& mask, double margin = 0);

}  // namespace splatkiln
