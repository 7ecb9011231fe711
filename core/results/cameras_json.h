#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "core/scene/scene.h"

namespace splatkiln {

// Writes the paper's cameras.json, held-out views first. Positions have the model's `offset` taken
// off, so that they line up with the values in its .ply.
absl::Status WriteCamerasJson(const Scene& scene, Vec3d offset, const std::filesystem::path& path);

}  // namespace splatkiln
