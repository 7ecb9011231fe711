#pragma once

#include "core/posing/features/features.h"

namespace splatkiln::posing {

// Keeps the matches whose neighbours moved, turned and grew as they did; chance matches have no
// such neighbours. Drops those that moved less than `least_motion`, as on a watermark.
// The result names each spot once, by its first keypoint, and does not depend on the given order.
std::vector<Match> KeepCoherent(absl::Span<const Keypoint> first, absl::Span<const Keypoint> second,
                                absl::Span<const Match> matches, float least_motion);

}  // namespace splatkiln::posing
