#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace splatkiln::posing {

// A COLMAP project of an aerial survey of the generated town, with its true poses.
absl::Status WritePosedSurvey(int photos, int width, const std::filesystem::path& folder,
                              double enlargement = 1);

}  // namespace splatkiln::posing
