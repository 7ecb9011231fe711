// Which cameras stand and look most alike.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "core/capture/scene.h"

namespace splatkiln {

struct Stance {
  Vec3d center, forward;
};

using Neighbors = std::vector<std::vector<int>>;

// For each stance, up to `count` others of the first `among`, the nearest first.
Neighbors FindNeighbors(absl::Span<const Stance> stances, size_t count, size_t among = SIZE_MAX);
Neighbors FindNeighbors(const std::vector<View>& views, size_t count);

}  // namespace splatkiln
