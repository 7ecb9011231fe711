// What the values of depth maps mean, which the capture's points tell.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace splatkiln {

// scale * value + offset is the depth, or its inverse.
struct DepthScale {
  bool is_inverse = false;
  double scale = 0, offset = 0;

  // Zero where it could be anything.
  double InverseDepth(uint16_t value) const;
};

// A point, and the map's value where it would show. Many points are hidden.
struct DepthSighting {
  uint16_t value;
  double inverse_depth;
};

struct DepthFit {
  DepthScale scale;
  int votes = 0;  // The sightings that bear it out, or none if they are too few.
};

// One map, read each way.
struct DepthFits {
  DepthFit proportional;     // To depth, as a sensor's values are.
  DepthFit linear, inverse;  // Networks stretch either over each map's whole range.
};

DepthFits FitDepthScales(absl::Span<const DepthSighting> sightings);

// Reads all maps the way that explains most points. Where they have one unit, it also serves those
// that show no points, such as the maps of blank walls. Other such maps get no scale.
std::vector<std::optional<DepthScale>> ChooseDepthScales(absl::Span<const DepthFits> maps);

}  // namespace splatkiln
