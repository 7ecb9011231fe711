// Reduced copies of views, for work that needs no detail.
#pragma once

#include "core/capture/scene.h"

namespace splatkiln {

View ReduceView(const View& view, double pixels);  // To at most about that many.

// The indices of at most `most` views, evenly spread, given the photo that each is of. Takes a
// panorama's faces in turn, where an even stride might hit the same one each time.
std::vector<size_t> SpreadViews(const std::vector<PhotoId>& photo_ids, size_t most);

// At most `photos` of the training views, evenly spread, each of at most `pixels`.
Scene Reduce(const Scene& scene, double pixels, size_t photos = SIZE_MAX);

}  // namespace splatkiln
