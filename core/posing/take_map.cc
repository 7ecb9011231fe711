#include "core/posing/take_map.h"

#include "common/status_macros.h"
#include "core/posing/lens_guess.h"

namespace splatkiln::posing {
namespace {

Vec3d ReadoutTurnOf(const SparseMap& map, PhotoId photo) {
  return photo < map.readout_turns.size() ? map.readout_turns[photo] : Vec3d{};
}

}  // namespace

absl::Status TakePoses(const SparseMap& map, Capture& capture) {
  Reconstruction& found = capture.reconstruction;
  found.ErasePhotos([&](const PosedPhoto& photo) { return !map.posed[photo.id]; });
  found.lenses.clear();
  std::vector<std::optional<LensId>> ids(map.cameras.lenses.size());
  for (PosedPhoto& photo : found.photos) {
    std::optional<LensId>& id = ids[map.cameras.lens_of[photo.id]];
    const Vec3d turn = ReadoutTurnOf(map, photo.id);
    if (!id || Dot(turn, turn) > 0 || found.lenses[*id].IsRolling()) {
      id = found.lenses.size();
      ASSIGN_OR_RETURN(found.lenses.emplace_back(),
                       LensOf(map.cameras.OpticsOf(int(photo.id)), capture.InputOf(photo).size));
      found.lenses.back().readout_turn = {turn.x, turn.y, turn.z};
    }
    const Pose& pose = map.cameras.poses[photo.id];
    photo.lens = *id;
    photo.rotation = pose.rotation;
    photo.translation = pose.ToCamera({});
  }
  return absl::OkStatus();
}

void TakePoints(const SparseMap& map, Capture& capture) {
  Reconstruction& found = capture.reconstruction;
  found.tracks.sightings.reserve(map.fits.size());
  const std::vector<const PosedPhoto*> photos = found.PhotosById();
  double errors = 0;
  for (size_t track = 0; track < map.points.size(); ++track) {
    if (!map.points[track]) continue;
    Vec3f color{};
    for (uint32_t i = map.tracks.first[track]; i < map.tracks.first[track + 1]; ++i) {
      if (map.fits[i] == 0) continue;
      const auto& [photo, spot, seen_color] = map.tracks.observations[i];
      const Optics& optics = map.cameras.OpticsOf(photo);
      const PhotoSize size = capture.inputs[photo].size;
      const float x_ratio = float(size.width) / optics.width,
                  y_ratio = float(size.height) / optics.height;
      Vec2<float> pixel = {spot.x * x_ratio, spot.y * y_ratio};
      // The spot was moved, if the photo's lens does more than the map's.
      if (const Lens& lens = found.LensOf(*photos[photo]); lens.IsRolling() || map.IsHeld(photo)) {
        if (const auto own = lens.Project(optics.Unproject(spot.pixel())))
          pixel = {float(own->x), float(own->y)};
      }
      found.tracks.sightings.push_back({PhotoId(photo), pixel});
      color += seen_color.As<float>();
      errors += x_ratio * spot.noise *
                std::sqrt(SquaredError(optics, map.cameras.poses[photo], *map.points[track], spot));
    }
    found.tracks.EndTrack();
    const size_t length = found.tracks.Of(found.points.size()).size();
    found.points.push_back({*map.points[track], (color * (1.0F / length)).As<uint8_t>()});
  }
  const auto sightings = double(found.tracks.sightings.size());
  capture.track_figures = {sightings / double(found.points.size()), errors / sightings};
}

}  // namespace splatkiln::posing
