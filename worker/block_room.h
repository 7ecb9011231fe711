// What the memory of the device and of the host allow a split job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/backend/backend.h"
#include "core/capture/views/load_scene.h"
#include "core/recipe/recipe.h"
#include "worker/job.h"

namespace splatkiln {

struct SplitDecision {
  int blocks;
  Recipe whole;  // With no more Gaussians than the host can merge.
  int64_t room;  // For Gaussians on the device.
};

// None unless the job asks for blocks, or needs them and would gain by them.
absl::StatusOr<std::optional<SplitDecision>> DecideSplit(Job& job, Backend& backend,
                                                         const Scene& scene, const Recipe& recipe,
                                                         const Model& seeds);

// Has the photos leave room on the host for a merged model of this size.
void LeaveRoomToMerge(Job& job, size_t gaussians, int sh_degree, LoadOptions& options);

// Whether a merged model of this size can be trained further.
absl::StatusOr<bool> HasRoomToMend(Backend& backend, const Scene& scene, const Recipe& recipe,
                                   size_t gaussians);

// For one that cannot.
absl::StatusOr<std::unique_ptr<Renderer>> OpenMergedRenderer(Backend& backend, const Scene& scene,
                                                             const Recipe& recipe,
                                                             const Model& model);

}  // namespace splatkiln
