// Takes drift and doming out of a map, by its photos' GPS fixes.
#pragma once

#include "core/posing/gps.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// The map must be in the frame of the places, and may leave it. Returns whether it has changed. It
// stays as it is, bit for bit, unless it proves to be what kept cameras and fixes apart.
bool BendToPlaces(const Places& places, SparseMap& map);

}  // namespace splatkiln::posing
