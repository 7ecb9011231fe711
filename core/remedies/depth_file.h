#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "core/capture/lens.h"
#include "core/image/photo_codec.h"

namespace splatkiln {

// The photo that a depth map is of.
struct MappedPhoto {
  std::string name;
  Lens lens;
  int orientation = 1;  // As in View.
};

// Reads the PNG in `folder` that has the photo's name, and turns it to fit the lens. It may not lie
// outside `root`, if set.
absl::StatusOr<GreyImage> ReadDepthFile(const MappedPhoto& photo,
                                        const std::filesystem::path& folder,
                                        const std::filesystem::path& root);

}  // namespace splatkiln
