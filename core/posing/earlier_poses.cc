#include "core/posing/earlier_poses.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/capture/readers/colmap_project.h"
#include "core/math/quantile.h"

namespace splatkiln::posing {
namespace {

constexpr size_t kLeastEarlier = 2;

fs::path ResultFolder(const fs::path& given) {
  return given.filename() == "sparse" && HoldsColmapModel(given / "0") ? given.parent_path()
                                                                       : given;
}

// The bare photos in the folder that holds most of the earlier ones, by their names within it.
std::map<std::string, PhotoId> NamesInBestFolder(const Capture& earlier, const Capture& given) {
  std::map<std::string, std::map<std::string, PhotoId>> folders;
  for (const PosedPhoto& photo : given.photos()) {
    folders[""][photo.name] = photo.id;
    if (const size_t slash = photo.name.find('/'); slash != std::string::npos)
      folders[photo.name.substr(0, slash)][photo.name.substr(slash + 1)] = photo.id;
  }
  std::map<std::string, PhotoId> best;
  ptrdiff_t most = 0;
  for (const auto& folder : folders) {
    const ptrdiff_t count = std::ranges::count_if(
        earlier.photos(), [&](const PosedPhoto& old) { return folder.second.contains(old.name); });
    if (count > most) most = count, best = folder.second;
  }
  return best;
}

// The pixel of `optics` that sees what this pixel of `lens` does.
Spot SeenThrough(const Optics& optics, const Lens& lens, Spot spot) {
  constexpr int kSteps = 4;
  Vec2d pixel = spot.pixel();
  for (int step = 0; step < kSteps; ++step) {
    const Vec2d landed = lens.Project(optics.Unproject(pixel)).value_or(spot.pixel());
    pixel = {pixel.x + spot.x - landed.x, pixel.y + spot.y - landed.y};
  }
  return {float(pixel.x), float(pixel.y), spot.noise};
}

Optics MedianOptics(const std::vector<Optics>& lenses) {
  Optics median = lenses[0];
  for (int term = 0; term < kOpticsTerms; ++term) {
    std::vector<double> values;
    for (const Optics& optics : lenses) {
      if (optics.projection == median.projection) values.push_back(optics.terms[term]);
    }
    median.terms[term] = Quantile(values, 0.5);
  }
  return median;
}

}  // namespace

std::vector<fs::path> FilesOfEarlierPoses(const fs::path& result) {
  std::vector<fs::path> files = FolderEntries(ResultFolder(result) / "sparse/0");
  files.push_back(ResultFolder(result) / kGeoreferenceFile);
  std::erase_if(files,
                [](const fs::path& file) { return !IsFile(file) || file.stem() == "points3D"; });
  return files;
}

absl::StatusOr<EarlierPoses> ReadEarlierPoses(const CaptureFiles& files, const fs::path& result,
                                              const BarePhotos& bare) {
  const fs::path folder = ResultFolder(result);
  RETURN_IF_ERROR(files.CheckInside(folder));
  if (!HoldsColmapModel(folder / "sparse/0")) {
    return files.Invalid(result,
                         "--extend finds no sparse/0 here. Give the folder of a job that found its "
                         "own poses, as with --poses find.");
  }
  ASSIGN_OR_RETURN(Capture read, ReadLargestColmapModel(files, {folder / "sparse/0"}));
  const std::map<std::string, PhotoId> ids = NamesInBestFolder(read, CaptureOf(bare));
  EarlierPoses earlier = {{std::move(read.reconstruction.lenses)}};
  for (PosedPhoto& photo : read.photos()) {
    if (const auto same = ids.find(photo.name); same != ids.end()) {
      photo.id = same->second;
      earlier.posed.photos.push_back(photo);
    } else {
      earlier.missing.push_back(photo.name);
    }
  }
  if (earlier.posed.photos.size() < kLeastEarlier) {
    return files.Invalid(
        result, absl::StrFormat("the scene lacks this result's photos (%s). --extend needs the old "
                                "photos and the new in one folder.",
                                ListSome(earlier.missing)));
  }
  if (IsFile(folder / kGeoreferenceFile)) {
    ASSIGN_OR_RETURN(earlier.georeference,
                     files.Parse(folder / kGeoreferenceFile, ParseGeoreference));
  }
  return earlier;
}

absl::Status HoldEarlierPoses(const Reconstruction& earlier, absl::Span<const PhotoInput> inputs,
                              LensGuess& guess, MatchedPhotos& matched) {
  constexpr double kRounding = 0.01;
  Cameras& cameras = guess.cameras;
  cameras.poses.resize(inputs.size());
  guess.held.assign(inputs.size(), false);
  std::vector<std::vector<Optics>> by_camera(cameras.lenses.size());
  std::map<std::pair<LensId, int>, int> known;
  for (const PosedPhoto& photo : earlier.photos) {
    const Lens& lens = earlier.LensOf(photo);
    const auto [width, height] = inputs[photo.id].size;
    if (std::abs(1.0 * width * lens.height / (1.0 * height * lens.width) - 1) > kRounding) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s is %dx%d, but was %dx%d in the result to extend. Keep the old photos as they were, "
          "and give the new ones other names.",
          photo.name, width, height, lens.width, lens.height));
    }
    const int camera = cameras.lens_of[photo.id];
    const Optics optics =
        NearestOptics(lens.Resized(cameras.lenses[camera].width, cameras.lenses[camera].height));
    const auto [entry, is_new] =
        known.emplace(std::pair(photo.lens, camera), int(cameras.lenses.size()));
    if (is_new) cameras.lenses.push_back(optics);
    by_camera[camera].push_back(optics);
    cameras.lens_of[photo.id] = entry->second;
    cameras.poses[photo.id] = {photo.rotation, photo.Center()};
    guess.held[photo.id] = true;
  }
  guess.sources.resize(cameras.lenses.size(), LensSource::kKnown);
  for (size_t camera = 0; camera < by_camera.size(); ++camera) {
    if (by_camera[camera].empty()) continue;
    cameras.lenses[camera] = MedianOptics(by_camera[camera]);
    guess.sources[camera] = LensSource::kKnown;
  }
  ParallelFor(
      earlier.photos.size(),
      [&](size_t i) {
        const PosedPhoto& photo = earlier.photos[i];
        const Optics& optics = cameras.OpticsOf(int(photo.id));
        if (optics.projection == Projection::kPanorama) return;
        const Lens lens = earlier.LensOf(photo).Resized(optics.width, optics.height);
        for (Keypoint& keypoint : matched.keypoints[photo.id])
          keypoint.spot = SeenThrough(optics, lens, keypoint.spot);
      },
      /*grain=*/1);
  return absl::OkStatus();
}

void RestoreEarlierPoses(const Reconstruction& earlier, Reconstruction& found) {
  const std::vector<const PosedPhoto*> by_id = earlier.PhotosById();
  for (PosedPhoto& photo : found.photos) {
    const PosedPhoto* old = photo.id < by_id.size() ? by_id[photo.id] : nullptr;
    if (old == nullptr) continue;
    Lens& lens = found.lenses[photo.lens];
    lens = earlier.LensOf(*old).Resized(lens.width, lens.height);
    photo.rotation = old->rotation;
    photo.translation = old->translation;
  }
}

}  // namespace splatkiln::posing
