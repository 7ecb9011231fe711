#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/model/formats/sog_files.h"

namespace splatkiln {

// Lossless, and made for textures whose rows hold one long list of noisy values.
absl::StatusOr<std::string> EncodeWebp(const Texture& texture);

}  // namespace splatkiln
