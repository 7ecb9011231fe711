#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "core/backend/renderer.h"

namespace splatkiln {

// Prints how near the held-out views' surface depths are to those in `folder`: 16-bit PNGs of
// thousandths under the views' names, with zero for empty space.
absl::Status PrintDepthErrors(Renderer& renderer, const Scene& scene,
                              const std::filesystem::path& folder);

// Writes the first held-out view's normals as a JPEG.
absl::Status WriteNormals(Renderer& renderer, const Scene& scene,
                          const std::filesystem::path& path);

// Prints, for both orders of blending, the held-out PSNR, and how well frames agree when the camera
// only turns.
absl::Status PrintOrders(Renderer& renderer, const Scene& scene);

}  // namespace splatkiln
