// The paper's cameras.json, which lies beside a model.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/math/camera.h"

namespace splatkiln {

struct NamedCamera {
  std::string name;
  Camera camera;
};

// `center` is in the world, and the rows of `rotation` are the camera's axes.
Camera Placed(Camera lens, const Mat3d& rotation, Vec3d center);

// The file's positions line up with the values in the model's file, so they lack its `offset`.
absl::Status WriteCameras(const std::vector<NamedCamera>& cameras, Vec3d offset,
                          const std::filesystem::path& path);
absl::StatusOr<std::vector<NamedCamera>> ReadCameras(const std::filesystem::path& path,
                                                     Vec3d offset);

// The cameras.json of a job's folder or the paper's, given that folder or its model. Else empty.
std::filesystem::path FindCameras(const std::filesystem::path& model);

// The unit vector against gravity, given that people hold a camera level from left to right.
Vec3d UpDirection(const std::vector<NamedCamera>& cameras);

// Solves `matrix` * x = `value`, for a matrix that has an inverse.
Vec3d Solve(const Mat3d& matrix, Vec3d value);

}  // namespace splatkiln
