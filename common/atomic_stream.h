#pragma once

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace splatkiln {

using AppendToFile = absl::FunctionRef<absl::Status(std::string_view)>;

// WriteFileAtomically for content that `fill` makes piece by piece. The disk writes each large
// piece while the next is made.
absl::Status StreamFileAtomically(const std::filesystem::path& path,
                                  absl::FunctionRef<absl::Status(AppendToFile)> fill);

}  // namespace splatkiln
