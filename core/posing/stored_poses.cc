#include "core/posing/stored_poses.h"

#include <algorithm>
#include <map>

#include "common/files.h"
#include "common/status_macros.h"
#include "core/capture/readers/colmap_project.h"
#include "core/capture/readouts_file.h"
#include "core/model/placement.h"
#include "core/posing/stand_ins.h"

namespace splatkiln::posing {
namespace {

constexpr const char* kModelFolder = "sparse/0";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kPosedFile = "posed.txt";  // For each photo, 1 or 0.

void Move(Reconstruction& reconstruction, const splatkiln::Similarity& similarity) {
  for (PosedPhoto& photo : reconstruction.photos) {
    const Camera moved =
        similarity.Apply(Camera{.rotation = photo.rotation, .translation = photo.translation});
    photo.rotation = moved.rotation;
    photo.translation = moved.translation;
  }
  for (SeedPoint& point : reconstruction.points) point.position = similarity.Apply(point.position);
}

}  // namespace

absl::StatusOr<NamedFiles> ResultFiles(const Reconstruction& found, const Summary& summary) {
  std::optional<Reconstruction> stand_in;
  if (std::ranges::any_of(found.lenses, &Lens::IsRolling)) stand_in = WithGlobalShutters(found);
  ASSIGN_OR_RETURN(NamedFiles model, ColmapFiles(stand_in ? *stand_in : found));
  if (stand_in) model[kReadoutsFile] = FormatReadouts(found, *stand_in);
  NamedFiles files;
  for (auto& [name, bytes] : model) files[fs::path(kModelFolder) / name] = std::move(bytes);
  if (summary.georeference) files[kGeoreferenceFile] = ToJson(*summary.georeference);
  return files;
}

NamedFiles CacheFiles(const Reconstruction& found, const Summary& summary) {
  std::string posed(summary.photos, '0');
  for (const PosedPhoto& photo : found.photos) posed[photo.id] = '1';
  return {{kSummaryFile, ToJson(summary)}, {kPosedFile, posed}};
}

absl::StatusOr<PosedCapture> RestorePoses(const fs::path& folder, const BarePhotos& bare) {
  ASSIGN_OR_RETURN(const std::string json, ReadWholeFile(folder / kSummaryFile));
  ASSIGN_OR_RETURN(Summary summary, ParseSummary(json));
  ASSIGN_OR_RETURN(const std::string posed, ReadWholeFile(folder / kPosedFile));
  ASSIGN_OR_RETURN(Capture read, ReadLargestColmapModel(CaptureFiles(), {folder / kModelFolder},
                                                        /*keep_tracks=*/true));

  // The reader numbers the photos that are there, and we number all that were given.
  Capture capture = CaptureOf(bare);
  Reconstruction& found = capture.reconstruction;
  found.ErasePhotos([&](const PosedPhoto& photo) { return posed.at(photo.id) != '1'; });
  for (const PosedPhoto& photo : read.photos()) {
    PosedPhoto& own = found.photos.at(photo.id);
    own = {own.id, own.name, photo.lens, photo.rotation, photo.translation};
  }
  found.lenses = std::move(read.reconstruction.lenses);
  found.points = std::move(read.reconstruction.points);
  found.tracks = std::move(read.reconstruction.tracks);
  for (TrackSighting& seen : found.tracks.sightings) seen.photo = found.photos.at(seen.photo).id;
  capture.track_figures = read.track_figures;
  return PosedCapture{std::move(capture), std::move(summary)};
}

absl::StatusOr<std::optional<Capture>> PosesOfResult(const CaptureFiles& files,
                                                     const fs::path& folder,
                                                     const fs::path& model) {
  if (!files.CheckInside(folder).ok() || !HoldsColmapModel(folder / model)) return std::nullopt;
  ASSIGN_OR_RETURN(Capture capture, ReadLargestColmapModel(files, {folder / model}));
  if (const fs::path path = folder / kPlacementName; Exists(path)) {
    RETURN_IF_ERROR(files.CheckInside(path));
    ASSIGN_OR_RETURN(const splatkiln::Similarity placement, ReadPlacement(path));
    Move(capture.reconstruction, placement.Inverse());
  }
  return capture;
}

bool FindPhotosOf(const BarePhotos& bare, Capture& capture) {
  const Capture given = CaptureOf(bare);
  std::map<std::string, PhotoId> by_name;
  for (const PosedPhoto& photo : given.photos()) by_name[photo.name] = photo.id;
  for (const PosedPhoto& photo : capture.photos()) {
    const auto same = by_name.find(photo.name);
    if (same != by_name.end()) capture.InputOf(photo) = given.inputs[same->second];
  }
  capture.source = capture.photo_folder = bare.folder;
  return std::ranges::any_of(capture.inputs, &PhotoInput::found);
}

absl::Status MovePosesOfResult(const fs::path& folder, const splatkiln::Similarity& placement) {
  if (!HoldsColmapModel(folder / kModelFolder)) return absl::OkStatus();
  ASSIGN_OR_RETURN(Capture capture, ReadLargestColmapModel(CaptureFiles(), {folder / kModelFolder},
                                                           /*keep_tracks=*/true));
  Move(capture.reconstruction, placement);
  ASSIGN_OR_RETURN(const NamedFiles files, ResultFiles(capture.reconstruction, {}));
  return WriteFiles(folder, files);
}

}  // namespace splatkiln::posing
