// Gives training views the depths of their photos' maps, for seeds and for the loss.
#pragma once

#include <cstddef>
#include <functional>

#include "absl/status/statusor.h"
#include "core/capture/scene.h"
#include "core/remedies/depth_file.h"

namespace splatkiln {

// A picture of the photo's depth or of its inverse, through its lens, at any size and in any unit.
// It is called from several threads, and for as long as views decode their photos on demand.
using DepthMapOf = std::function<absl::StatusOr<GreyImage>(const MappedPhoto&)>;

// Fits the maps to the scene's points, or to those of stereo. Returns how many views got depths.
absl::StatusOr<size_t> AddDepthMaps(const DepthMapOf& map_of, Scene& scene,
                                    const std::function<bool()>& cancelled = {});

}  // namespace splatkiln
