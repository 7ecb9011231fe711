// Reduced copies of views, for work that needs no detail.
#pragma once

#include "core/capture/scene.h"

namespace splatkiln {

View ReduceView(const View& view, double pixels);  // To at most about that many.

// At most `photos` of the training views, evenly spread, each of at most `pixels`.
Scene Reduce(const Scene& scene, double pixels, size_t photos = SIZE_MAX);

}  // namespace splatkiln
