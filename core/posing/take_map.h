// From the mapper's state to a capture, whose photos' ids are the map's indices.
#pragma once

#include "core/capture/capture.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// Replaces the lenses, and erases the photos that have no pose.
absl::Status TakePoses(const SparseMap& map, Capture& capture);

// The capture must have no points yet.
void TakePoints(const SparseMap& map, Capture& capture);

}  // namespace splatkiln::posing
