// A calibration on disk, so that a resumed job trains on the very photos that it began with. The
// file is CBOR: {version, notes, photos: [{color, grid, mask, pose}]}, each part optional.
#pragma once

#include <cstddef>
#include <filesystem>

#include "absl/status/statusor.h"
#include "core/remedies/correction.h"

namespace splatkiln {

absl::Status WriteCalibration(const Calibration& calibration, const std::filesystem::path& path);

// DATA_LOSS: the file is damaged, or not for this many `photos`. FAILED_PRECONDITION: a later
// release wrote it.
absl::StatusOr<Calibration> ReadCalibration(const std::filesystem::path& path, size_t photos);

}  // namespace splatkiln
