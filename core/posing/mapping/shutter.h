// Undoes a rolling shutter, where the errors that are left follow the photos' rows.
#pragma once

#include "core/posing/features/match_photos.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// Whether a turn during each readout explains much of the error, and more than lenses could.
bool ShowsRollingShutter(const SparseMap& map);

// Finds the map's readout turns. After each round, `retrack` is to follow and triangulate the
// features anew from `straightened`, which starts as a copy of `matched`.
void FitReadouts(const MatchedPhotos& matched, absl::FunctionRef<void()> retrack,
                 MatchedPhotos& straightened, SparseMap& map);

}  // namespace splatkiln::posing
