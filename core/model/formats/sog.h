// A .sog's files, for writers that choose the codes or the order themselves.
#pragma once

#include <span>

#include "core/model/formats/sog_codes.h"

namespace splatkiln {

inline constexpr const char* kSogMetaName = "meta.json";
inline constexpr const char* kSogAntialiased = "antialiased";  // As the value of "model".

// meta.json and an image for each attribute that is coded, with the Gaussians that `order` lists.
absl::StatusOr<NamedFiles> SogFiles(const Model& model, const SogCodes& codes,
                                    std::span<const uint32_t> order);

// The same with every code in use. `cameras` may be empty.
absl::StatusOr<NamedFiles> SogFiles(const Model& model, const std::vector<NamedCamera>& cameras,
                                    absl::FunctionRef<std::vector<uint32_t>()> order);

}  // namespace splatkiln
