#include "core/capture/readouts_file.h"

#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/capture/field_reader.h"
#include "core/math/quaternion.h"

namespace splatkiln {

std::string FormatReadouts(const Reconstruction& exact, const Reconstruction& stand_in) {
  std::string lines;
  for (size_t i = 0; i < exact.photos.size(); ++i) {
    const PosedPhoto& photo = exact.photos[i];
    const Lens& lens = exact.LensOf(photo);
    if (!lens.IsRolling()) continue;
    const Quatd q = RotationQuaternion(photo.rotation);
    const Vec3d t = photo.translation;
    const auto [x, y, z] = lens.readout_turn;
    for (const double value : {stand_in.photos[i].translation.z, q.w, q.x, q.y, q.z, t.x, t.y, t.z,
                               lens.fx, lens.fy, x, y, z}) {
      absl::StrAppendFormat(&lines, "%.17g ", value);
    }
    absl::StrAppend(&lines, photo.name, "\n");
  }
  if (lines.empty()) return "";
  return "# Rolling shutters, version 1\n"
         "# STAND_IN_TZ QW QX QY QZ TX TY TZ FX FY TURN_X TURN_Y TURN_Z NAME\n" +
         lines;
}

absl::Status ApplyReadouts(std::string_view text, Reconstruction& reconstruction) {
  constexpr double kWidestTurn = 0.5;
  std::map<std::string_view, PosedPhoto*> by_name;
  for (PosedPhoto& photo : reconstruction.photos) by_name[photo.name] = &photo;
  std::vector<int> users(reconstruction.lenses.size());
  for (const PosedPhoto& photo : reconstruction.photos) ++users[photo.lens];
  TextReader reader(text);
  while (reader.NextLine()) {
    std::array<double, 13> numbers{};
    for (double& number : numbers) number = reader.Number("a number of the camera");
    const auto [stand_in_tz, qw, qx, qy, qz, tx, ty, tz, fx, fy, x, y, z] = numbers;
    if (!(std::abs(std::hypot(qw, std::hypot(qx, qy, qz)) - 1) < 1e-6 && std::min(fx, fy) >= 1 &&
          std::isfinite(tx + ty + tz + fx + fy) && std::hypot(x, y, z) < kWidestTurn)) {
      reader.Fail("no camera has these numbers. Restore the file, or remove it");
    }
    const auto found = by_name.find(reader.rest_of_line());
    if (!reader.status().ok() || found == by_name.end()) continue;
    PosedPhoto& photo = *found->second;
    if (photo.translation.z != stand_in_tz || users[photo.lens] > 1) continue;
    photo.rotation = RotationMatrix(Quatd{qw, qx, qy, qz});
    photo.translation = {tx, ty, tz};
    Lens& lens = reconstruction.lenses[photo.lens];
    lens.fx = fx, lens.fy = fy;
    lens.readout_turn = {x, y, z};
  }
  return reader.status();
}

}  // namespace splatkiln
