// Finds each lens well enough to start from: the one under which pairs of photos fit poses best.
#pragma once

#include "core/posing/adjust/bundle.h"
#include "core/posing/features/match_photos.h"

namespace splatkiln::posing {

// How far a lens's first guess is to be believed.
enum class LensSource {
  kGuess,
  kGiven,  // With poses that are being adjusted. Most likely near, but it may be anything.
  kExif,   // The focal length is recorded, but the photos may have been cropped since.
  kKnown,
};

inline bool MayBeFarOff(LensSource source) { return source <= LensSource::kGiven; }

absl::Status SearchLenses(const MatchedPhotos& matched, absl::Span<const LensSource> sources,
                          Watch& watch, Cameras& cameras);

// Whether the photos turn about one spot, and so show no depth.
bool OnlyTurns(const MatchedPhotos& matched, const Cameras& cameras);

}  // namespace splatkiln::posing
