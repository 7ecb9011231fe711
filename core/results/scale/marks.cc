#include "core/results/scale/marks.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "core/model/cameras.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

absl::Status Refuse(const std::string& photo, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrFormat("--distance: %s: %s", photo, cause));
}

// Poses may name a photo with other folders or another ending than its file has.
absl::StatusOr<const PosedPhoto*> FindPhoto(const Scene& scene, const std::string& name) {
  const auto tail = [](const fs::path& path) { return "/" + path.string(); };
  const auto bare = [&](fs::path path) { return tail(path.replace_extension()); };
  const std::array<std::function<bool(const std::string&)>, 4> ways = {
      [&](const std::string& own) { return own == name; },
      [&](const std::string& own) { return absl::EndsWithIgnoreCase(tail(own), tail(name)); },
      [&](const std::string& own) { return absl::EndsWithIgnoreCase(tail(name), tail(own)); },
      [&](const std::string& own) {
        return absl::EndsWithIgnoreCase(bare(own), bare(name)) ||
               absl::EndsWithIgnoreCase(bare(name), bare(own));
      }};
  std::vector<std::string> names;
  for (const auto& matches : ways) {
    const PosedPhoto* found = nullptr;
    for (const PosedPhoto& photo : scene.reconstruction.photos) {
      if (matches(photo.name)) names.push_back((found = &photo)->name);
    }
    if (names.size() == 1) return found;
    if (!names.empty())
      return Refuse(name, "that could be " + ListSome(names) + ". Give its folder too.");
  }
  for (const PosedPhoto& photo : scene.reconstruction.photos) names.push_back(photo.name);
  return Refuse(name, "no photo of that name has a pose. Mark one of " + ListSome(names) + ".");
}

// Undoes an EXIF orientation. Both are shares of the picture's sides.
Vec2<double> AsStored(Vec2<double> shown, int orientation) {
  const int flips = (orientation - 1) % 4;
  if (flips == 1 || flips == 2) shown.x = 1 - shown.x;
  if (flips == 2 || flips == 3) shown.y = 1 - shown.y;
  return orientation >= 5 ? Vec2<double>{shown.y, shown.x} : shown;
}

bool IsHidden(const Sight& sight) {
  const View& view = *sight.view;
  const auto pixel = PixelOf(
      view.camera, view.camera.Center() + view.camera.rotation.TransposeTimes(sight.direction));
  if (!pixel) return false;  // In the margin that undistortion cuts off.
  const Photo photo = ResizeView(view, view.camera.width, view.camera.height).photo;
  const size_t at = size_t(pixel->y) * photo.width + size_t(pixel->x);
  return (!photo.alpha.empty() && photo.alpha[at] == 0) ||
         (!photo.weight.empty() && photo.weight[at] == 0);
}

absl::StatusOr<Sight> FindSight(const Scene& scene, const KnownLength::Mark& mark) {
  ASSIGN_OR_RETURN(const PosedPhoto* const photo, FindPhoto(scene, mark.photo));
  const Lens& lens = scene.reconstruction.LensOf(*photo);
  const PhotoFile file =
      scene.files.empty() ? PhotoFile{lens.width, lens.height} : scene.files[photo->id];
  const bool on_its_side = file.tags.orientation >= 5;
  const int width = on_its_side ? file.height : file.width;
  const int height = on_its_side ? file.width : file.height;
  const std::string spot = absl::StrFormat("pixel %g,%g", mark.x, mark.y);
  if (mark.x >= width || mark.y >= height) {
    return Refuse(mark.photo,
                  absl::StrFormat("%s is outside the photo, which is %dx%d as it is shown. "
                                  "Mark the file that the job reads.",
                                  spot, width, height));
  }
  const auto [x, y] =
      AsStored({(mark.x + 0.5) / width, (mark.y + 0.5) / height}, file.tags.orientation);
  const auto direction = lens.Unproject({x * lens.width, y * lens.height}, lens.FieldLimit());
  if (!direction) return Refuse(mark.photo, spot + " is outside what its lens sees. Mark another.");
  Sight best = {nullptr, {0, 0, 0}};
  for (const auto* views : {&scene.train, &scene.test}) {
    for (const View& view : *views) {
      if (view.photo_id == photo->id && (view.turn * *direction).z > best.direction.z)
        best = {&view, view.turn * *direction};
    }
  }
  if (best.view != nullptr && !IsHidden(best)) return best;
  return Refuse(mark.photo, spot + " is masked or clear. Mark a spot on the subject.");
}

}  // namespace

absl::StatusOr<std::array<Sight, 2>> FindSights(const Scene& scene, const KnownLength& known) {
  constexpr double kLeastPixelsApart = 4;
  ASSIGN_OR_RETURN(const Sight first, FindSight(scene, known.marks[0]));
  ASSIGN_OR_RETURN(const Sight second, FindSight(scene, known.marks[1]));
  if (first.view == second.view &&
      Length(first.direction - second.direction) * first.view->camera.fx < kLeastPixelsApart) {
    return Refuse(known.marks[0].photo,
                  "both marks are on one spot. Mark the two ends of the length.");
  }
  return std::array{first, second};
}

}  // namespace splatkiln
