// The paper's cameras.json, which lies beside a model.
#pragma once

#include <filesystem>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/math/camera.h"
#include "core/math/pose_change.h"

namespace splatkiln {

struct NamedCamera {
  std::string name;
  Camera camera;        // Of the photo's pixels as they are stored.
  int orientation = 1;  // EXIF's, from 1 to 8: how those are turned for showing.
  bool held_out = false;
};

// Those that may have a say in a model's files. All of them, if all were held out.
std::vector<NamedCamera> TrainedOn(std::vector<NamedCamera> cameras);

// `center` is in the world, and the rows of `rotation` are the camera's axes.
Camera Placed(Camera lens, const Mat3d& rotation, Vec3d center);
// A level camera at `eye` that faces `target`, with the principal point in the middle.
Camera LookingAt(Camera lens, Vec3d eye, Vec3d target, Vec3d up);
Camera Centered(Camera lens);
Camera LensOf(int width, int height, double vertical_degrees);

// How often a picture of this EXIF orientation is turned clockwise to bring its top up.
int QuarterTurns(int orientation);
// The camera that takes the same picture, turned so.
Camera Turned(Camera camera, int quarters);

// The pixel that shows `point`, if the picture has it.
std::optional<Vec2<double>> PixelOf(const Camera& camera, Vec3d point);

// The file's positions line up with the values in the model's file, so they lack its `offset`.
absl::Status WriteCameras(const std::vector<NamedCamera>& cameras, Vec3d offset,
                          const std::filesystem::path& path);
absl::StatusOr<std::vector<NamedCamera>> ReadCameras(const std::filesystem::path& path,
                                                     Vec3d offset);

// The file `name` of a job's folder or the paper's, given that folder or its model. Else empty.
std::filesystem::path FindBeside(const std::filesystem::path& model, const char* name);
inline std::filesystem::path FindCameras(const std::filesystem::path& model) {
  return FindBeside(model, "cameras.json");
}

}  // namespace splatkiln
