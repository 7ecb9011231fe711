#include "core/model/cameras.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/mapped_file.h"
#include "common/status_macros.h"
#include "core/model/edits.h"
#include "core/model/json.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFix = "Give the cameras.json that was written with the model.";

absl::StatusOr<std::vector<NamedCamera>> ParseCameras(const Json& list, const fs::path& path,
                                                      Vec3d offset) {
  std::vector<NamedCamera> cameras;
  for (const Json& entry : list) {
    Camera lens{entry.at("width"), entry.at("height"), entry.at("fx"), entry.at("fy")};
    lens.cx = entry.value("cx", lens.width / 2.0);
    lens.cy = entry.value("cy", lens.height / 2.0);
    const Json& rows = entry.at("rotation");
    const Mat3d to_world = {rows.at(0), rows.at(1), rows.at(2)};
    if (!IsRotation(to_world) || Min(lens.width, lens.height) < 1 || Min(lens.fx, lens.fy) <= 0) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s: camera %d has no valid rotation, size or focal length. %s",
                          path.string(), cameras.size() + 1, kFix));
    }
    cameras.push_back(
        {entry.at("img_name"),
         Placed(lens, to_world.Transposed(), entry.at("position").get<Vec3d>() + offset),
         entry.value("orientation", 1), entry.value("held_out", false)});
  }
  if (!cameras.empty()) return cameras;
  return absl::InvalidArgumentError(absl::StrFormat("%s: it is empty. %s", path.string(), kFix));
}

}  // namespace

std::vector<NamedCamera> TrainedOn(std::vector<NamedCamera> cameras) {
  if (!std::ranges::all_of(cameras, &NamedCamera::held_out))
    std::erase_if(cameras, [](const NamedCamera& camera) { return camera.held_out; });
  return cameras;
}

Camera Placed(Camera lens, const Mat3d& rotation, Vec3d center) {
  // A file's rounding would otherwise shift a centre that is far from the origin.
  lens.rotation = RotationMatrix(RotationQuaternion(rotation));
  lens.translation = -(lens.rotation * center);
  return lens;
}

Camera LookingAt(Camera lens, Vec3d eye, Vec3d target, Vec3d up) {
  const Vec3d forward = Normalized(target - eye);
  const Vec3d right = Normalized(Cross(forward, up));
  return Placed(Centered(lens), {right, Cross(forward, right), forward}, eye);
}

Camera Centered(Camera lens) {
  lens.cx = lens.width / 2.0;
  lens.cy = lens.height / 2.0;
  return lens;
}

Camera LensOf(int width, int height, double vertical_degrees) {
  const double focal = height / (2 * std::tan(vertical_degrees * kDegree / 2));
  return Centered({width, height, focal, focal});
}

int QuarterTurns(int orientation) {
  constexpr std::array kTurns = {0, 0, 2, 2, 1, 1, 3, 3};
  return kTurns[Clamp(orientation, 1, 8) - 1];
}

Camera Turned(Camera camera, int quarters) {
  for (; quarters > 0; --quarters) {
    const auto [width, height, fx, fy, cx, cy, rotation, t] = camera;
    camera = {
        height,          width, fy, fx, height - cy, cx, {-rotation.y, rotation.x, rotation.z},
        {-t.y, t.x, t.z}};
  }
  return camera;
}

std::optional<Vec2<double>> PixelOf(const Camera& camera, Vec3d point) {
  const Vec3d p = camera.ToCamera(point);
  if (!(p.z > 0)) return std::nullopt;
  const Vec2<double> pixel = camera.ToPixel(p);
  if (Min(pixel.x, pixel.y) >= 0 && pixel.x < camera.width && pixel.y < camera.height) return pixel;
  return std::nullopt;
}

absl::Status WriteCameras(const std::vector<NamedCamera>& cameras, Vec3d offset,
                          const fs::path& path) {
  Json list = Json::array();
  for (const auto& [name, camera, orientation, held_out] : cameras) {
    const Mat3d to_world = camera.rotation.Transposed();
    list.push_back({{"id", list.size()},
                    {"img_name", name},
                    {"width", camera.width},
                    {"height", camera.height},
                    {"position", camera.Center() - offset},
                    {"rotation", {to_world.x, to_world.y, to_world.z}},
                    {"fx", camera.fx},
                    {"fy", camera.fy},
                    {"cx", camera.cx},
                    {"cy", camera.cy}});
    if (orientation != 1) list.back()["orientation"] = orientation;
    if (held_out) list.back()["held_out"] = true;
  }
  return WriteFileAtomically(path, {JsonText(list), "\n"});
}

absl::StatusOr<std::vector<NamedCamera>> ReadCameras(const fs::path& path, Vec3d offset) {
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  return ReadJson(file.bytes(), path.string(), kFix,
                  [&](const Json& list) { return ParseCameras(list, path, offset); });
}

fs::path FindBeside(const fs::path& model, const char* name) {
  std::error_code error;
  fs::path folder = fs::weakly_canonical(fs::absolute(model, error), error);
  if (!fs::is_directory(folder, error)) {
    // A file of another name may be an edited copy, which the cameras no longer fit.
    const std::string own = folder.filename();
    if (!own.starts_with("model.") && !own.starts_with("point_cloud.")) return {};
    folder = folder.parent_path();
  }
  if (folder.parent_path().filename() == "point_cloud") folder = folder.parent_path().parent_path();
  const fs::path file = folder / name;
  return fs::is_regular_file(file, error) ? file : fs::path();
}

}  // namespace splatkiln
