// Judges a capture's own poses by a few of its photos. No model has a say: one with wrong shapes
// would blame exact cameras.
#pragma once

#include <optional>
#include <vector>

#include "core/backend/feature_device.h"
#include "core/capture/views/load_scene.h"
#include "core/posing/features/watch.h"

namespace splatkiln::posing {

// Medians over the matches of a pair of photos, and then means over the pairs, in their pixels.
struct PoseMiss {
  double given = 0;  // How far two features are from fitting the views' poses.
  double least = 0;  // And from the relative pose that suits them best, which leaves their noise.

  bool IsWorthAdjusting() const;
};

// Such a capture is posed without this check. That shows a wrong lens or a slow drift, as a few
// pairs of photos cannot, and gives more points.
bool IsCheapToPose(const Scene& scene);

// Of device memory, which is enough.
inline constexpr size_t kPoseCheckBytes = size_t{512} << 20;

// Each two are a pair. Small pictures hide what a pose misses by, so where `options` reduced the
// scene, which was loaded from `path`, these photos are read again.
absl::StatusOr<std::vector<View>> ViewsToCheck(const Scene& scene,
                                               const std::filesystem::path& path,
                                               const LoadOptions& options);

// Nothing if too few of the photos match.
absl::StatusOr<std::optional<PoseMiss>> MeasurePoseMiss(FeatureDevice& device,
                                                        const std::vector<View>& to_check,
                                                        Watch& watch);

}  // namespace splatkiln::posing
