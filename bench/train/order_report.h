#pragma once

#include "absl/status/status.h"
#include "core/backend/renderer.h"

namespace splatkiln {

// For splats in the order of their centres, and of each pixel's ray: the held-out PSNR, and how
// well two frames agree, after their exact warp, when the camera only turns. All are means over
// views.
absl::Status PrintOrders(Renderer& renderer, const Scene& scene);

}  // namespace splatkiln
