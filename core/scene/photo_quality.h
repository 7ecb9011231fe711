#pragma once

#include "core/scene/scene.h"

namespace splatkiln {

// Comparable only between photos of one capture.
struct PhotoQuality {
  double sharpness = 0;   // The Laplacian's root mean square, over the mean grey.
  double brightness = 0;  // The mean in linear light, 0 to 1.
};

// Reads a sparse grid of pixels, so that it costs nothing beside decoding. Skips masked ones.
PhotoQuality MeasureQuality(const Photo& photo);

}  // namespace splatkiln
