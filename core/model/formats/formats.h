// Every model file format behind two calls. docs/model-formats.md says what each one keeps.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/cameras.h"
#include "core/model/formats/codecs.h"
#include "core/model/model.h"

namespace splatkiln {

// Reads a file of any format, a paper's output folder or a job's folder. Gaussians that hold NaN
// are dropped with a warning, so the result is finite, and it is never empty.
absl::StatusOr<Model> ReadModel(const std::filesystem::path& path,
                                std::vector<std::string>& warnings);

// The file that ReadModel reads for `path`.
absl::StatusOr<std::filesystem::path> FindModelFile(const std::filesystem::path& path);

inline constexpr const char* kModelEndings = ".ply, .compressed.ply, .splat, .spz, .sog or .glb";
bool HasModelEnding(const std::filesystem::path& path);

// Writes atomically, in the format that the name gives. Warns of what that format cannot hold.
// The capture's `cameras` let a .sog keep more of what they see.
absl::Status WriteModel(const Model& model, const std::filesystem::path& path,
                        std::vector<std::string>& warnings,
                        const std::vector<NamedCamera>& cameras = {});
// What WriteModel would write.
absl::StatusOr<Encoded> EncodeModel(const Model& model, const std::filesystem::path& path,
                                    std::vector<std::string>& warnings,
                                    const std::vector<NamedCamera>& cameras);

}  // namespace splatkiln
