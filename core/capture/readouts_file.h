// No format of poses knows a rolling shutter. So they hold the camera that best stands in for one,
// and this file beside a COLMAP model holds the true camera.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/capture/reconstruction.h"

namespace splatkiln {

inline constexpr const char* kReadoutsFile = "readouts.txt";

// Both have the same photos in the same order. Empty if no lens has a readout turn.
std::string FormatReadouts(const Reconstruction& exact, const Reconstruction& stand_in);

// Turns the stand-ins back. One that another program has changed since is left as it is.
absl::Status ApplyReadouts(std::string_view text, Reconstruction& reconstruction);

}  // namespace splatkiln
