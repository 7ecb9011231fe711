// The containers of a .sog: a zip of lossless WebP images.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace splatkiln {

using Texel = std::array<uint8_t, 4>;  // Red, green, blue, alpha.

struct Texture {
  size_t width = 0;
  std::vector<Texel> texels;  // Whole rows.
};

// Fails unless the image has at least `needed` texels.
absl::StatusOr<Texture> DecodeWebp(std::string_view bytes, size_t needed);

using NamedFiles = std::map<std::string, std::string>;

absl::StatusOr<std::string> Zip(const NamedFiles& files);
// The JSON and WebP files, by their names without folders.
absl::StatusOr<NamedFiles> Unzip(std::string_view bytes);

}  // namespace splatkiln
