#pragma once

#include <cstddef>

#include "core/capture/scene.h"
#include "core/capture/sources/prepare_capture.h"
#include "worker/job.h"

namespace splatkiln {

// Gives `scene` the maps of --depths, if there are any. Returns how many views got one.
absl::StatusOr<size_t> AddJobDepths(Job& job, const PreparedCapture& capture, Scene& scene);

// The same for the whole capture, where the user hears of maps that fit nothing.
absl::Status AddAndCheckJobDepths(Job& job, const PreparedCapture& capture, Scene& scene);

}  // namespace splatkiln
