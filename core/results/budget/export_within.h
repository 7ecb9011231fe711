// `--max-megabytes`: a web export that is no larger than it may be.
#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "core/results/budget/tuner.h"
#include "core/results/viewer/page.h"

namespace splatkiln {

// Whether the format, named by its ending without the dot, is one for the web.
bool TakesBudget(std::string_view format);
// INVALID_ARGUMENT if `bytes` leaves such a format no room for a model.
absl::Status CheckBudget(std::string_view format, size_t bytes);

// As Export, which it is if the whole model fits. Returns how many Gaussians the file holds.
// `make_tuner` is called only if it does not.
absl::StatusOr<size_t> ExportWithin(size_t bytes,
                                    absl::FunctionRef<absl::StatusOr<Tuner>()> make_tuner,
                                    Model model, Presentation presentation,
                                    const std::filesystem::path& path,
                                    std::vector<std::string>& warnings);

}  // namespace splatkiln
