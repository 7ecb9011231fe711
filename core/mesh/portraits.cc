#include "core/mesh/portraits.h"

#include "core/mesh/draw.h"
#include "core/model/subject/vantage.h"

namespace splatkiln::meshing {
namespace {

constexpr int kWidth = 900, kHeight = 600;

// From `eye`, or from as far along that line as shows all of the subject.
Camera Facing(const Subject& subject, Vec3d eye, bool fitted) {
  const Camera lens = LensOf(kWidth, kHeight, 50);
  if (fitted) eye = FittingPlace(subject, eye, {lens.cx / lens.fx, lens.cy / lens.fy});
  // The cylinder about a room or about land is mostly empty.
  if (fitted && subject.setting != Setting::kAlone)
    eye = subject.center + (eye - subject.center) * 0.75;
  return LookingAt(lens, eye, subject.center, subject.up);
}

Camera AsPhotographed(const Model& model, const Subject& subject) {
  if (subject.setting != Setting::kRoom)
    return Facing(subject, Vantage(subject), subject.setting != Setting::kSurrounded);
  const Camera best = BestOfRoom(model, subject);
  return Placed(LensOf(kWidth, kHeight, 60), best.rotation, best.Center());
}

Camera FromAbove(const Subject& subject, const Camera& photographed) {
  const Vec3d ahead = Normalized(Cross(subject.up, photographed.rotation.x));
  // A room's best side is the one that was in view. Anything else is shown from its other side.
  const Vec3d aside = subject.setting == Setting::kRoom ? -ahead : ahead;
  const double distance = Max(Length(photographed.Center() - subject.center), subject.radius);
  return Facing(subject, subject.center + (aside + subject.up) * distance,
                subject.setting != Setting::kSurrounded);
}

}  // namespace

std::vector<std::pair<std::string, Photo>> DrawPortraits(const TexturedMesh& mesh,
                                                         const Model& model,
                                                         const Subject& subject) {
  const Camera camera = AsPhotographed(model, subject);
  MeshPictures level = DrawMesh(mesh, camera), high = DrawMesh(mesh, FromAbove(subject, camera));
  return {{"Shaded", std::move(level.shaded)},
          {"Textured", std::move(level.textured)},
          {"Shaded, from above", std::move(high.shaded)},
          {"Textured, from above", std::move(high.textured)}};
}

Photo ContactSheet(const std::vector<std::pair<std::string, Photo>>& portraits) {
  constexpr ptrdiff_t kRowBytes = ptrdiff_t{3} * kWidth;
  Photo sheet = {2 * kWidth, int(portraits.size() / 2) * kHeight};
  for (int y = 0; y < sheet.height; ++y) {
    for (int side = 0; side < 2; ++side) {
      const auto row =
          portraits[y / kHeight * 2 + side].second.rgb.begin() + y % kHeight * kRowBytes;
      sheet.rgb.insert(sheet.rgb.end(), row, row + kRowBytes);
    }
  }
  return sheet;
}

}  // namespace splatkiln::meshing
