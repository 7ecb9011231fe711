// Jobs that release 0.1.0 paused were trained on photos and poses that it had corrected first. They
// go on with the same corrections, which it stored as "calibration 1".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/capture/scene.h"

namespace splatkiln {

// Returns its notes for the user. No bytes change nothing. DATA_LOSS if they are damaged, or for
// another scene.
absl::StatusOr<std::vector<std::string>> ApplyReleasedCalibration(std::string_view bytes,
                                                                  Scene& scene);

}  // namespace splatkiln
