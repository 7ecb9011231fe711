#include "core/capture/views/measure_photos.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/image/exif.h"

namespace splatkiln {
namespace {

// Whether one size is the other's, scaled and then rounded either way. A crop is not.
bool SameShape(PhotoSize a, PhotoSize b) {
  if (a.width > b.width) std::swap(a, b);
  const double x_ratio = static_cast<double>(a.width) / b.width;
  const double y_ratio = static_cast<double>(a.height) / b.height;
  return std::abs(x_ratio - y_ratio) <= 1.0 / b.width + 1.0 / b.height;
}

absl::Status MeasurePhoto(const CaptureFiles& files, const Lens& lens, PhotoInput& input) {
  PhotoSize stored = {input.decoded.width, input.decoded.height};
  if (!input.file.empty()) {
    ASSIGN_OR_RETURN(const MappedFile file, files.Read(input.file));
    const absl::StatusOr<PhotoSize> size = ReadPhotoSize(file.bytes());
    RETURN_IF_ERROR(files.Blame(input.file, size.status()));
    stored = *size;
    input.tags = ReadExif(file.bytes());
    if (input.tags.orientation != 1) input.orientation = input.tags.orientation;
  }
  const PhotoSize calibrated = {lens.width, lens.height};
  input.turned = !SameShape(stored, calibrated);
  input.size = input.turned ? PhotoSize{stored.height, stored.width} : stored;
  const bool fits = SameShape(input.size, calibrated);
  if (fits && (!input.turned || input.orientation >= 5)) return absl::OkStatus();
  return files.Invalid(
      input.file,
      absl::StrFormat("the photo is %dx%d but its camera is calibrated for %dx%d, so it has been "
                      "%s since. Use the photos that the poses were found on, or find the poses "
                      "again.",
                      stored.width, stored.height, calibrated.width, calibrated.height,
                      fits ? "turned" : "cropped or replaced"));
}

absl::Status DropMissingPhotos(const CaptureFiles& files, Capture& capture) {
  constexpr size_t kFewestPhotos = 3;
  std::vector<std::string> missing;
  std::map<fs::path, const PosedPhoto*> owners;
  for (const PosedPhoto& photo : capture.photos()) {
    const PhotoInput& input = capture.InputOf(photo);
    if (!input.found()) missing.push_back(photo.name);
    if (input.file.empty()) continue;
    if (const auto [owner, is_new] = owners.emplace(input.file, &photo); !is_new) {
      return files.Invalid(
          input.file,
          absl::StrFormat(
              "both %s and %s would be this photo. Give each pose a file of exactly its name.",
              owner->second->name, photo.name));
    }
  }
  if (missing.empty()) return absl::OkStatus();
  const size_t total = capture.photos().size();
  if (total - missing.size() < kFewestPhotos) {
    return files.Blame(
        capture.photo_folder,
        absl::NotFoundError(absl::StrFormat(
            "%s%d of the %d posed photos are missing: %s. They were sought in any letter case as "
            "%s. Put them there, name their folder with --images, or give the folder that holds "
            "both the photos and the poses.",
            IsFolder(capture.photo_folder) ? "" : "there is no such folder, so ", missing.size(),
            total, ListSome(missing), std::string(kPhotoExtensions))));
  }
  capture.reconstruction.ErasePhotos(
      [&](const PosedPhoto& photo) { return !capture.InputOf(photo).found(); });
  capture.warnings.push_back(
      absl::StrFormat("%d of the %d posed photos are missing, and skipped: %s.", missing.size(),
                      total, ListSome(missing)));
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasureMask(const CaptureFiles& files, const PhotoInput& input) {
  if (input.mask.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const PhotoSize mask, files.Parse(input.mask, ReadPhotoSize));
  if (SameShape(mask, input.size)) return absl::OkStatus();
  return files.Invalid(
      input.mask,
      absl::StrFormat(
          "the mask is %dx%d but its photo is %dx%d. Make it again from the photo as it is stored.",
          mask.width, mask.height, input.size.width, input.size.height));
}

absl::Status MeasurePhotos(const CaptureFiles& files, const std::function<bool()>& cancelled,
                           Capture& capture) {
  RETURN_IF_ERROR(DropMissingPhotos(files, capture));
  RETURN_IF_ERROR(ForEachInParallel(capture.photos().size(), cancelled, [&](size_t i) {
    const PosedPhoto& photo = capture.photos()[i];
    RETURN_IF_ERROR(MeasurePhoto(files, capture.LensOf(photo), capture.InputOf(photo)));
    return MeasureMask(files, capture.InputOf(photo));
  }));
  std::vector<std::string> turned;
  for (const PosedPhoto& photo : capture.photos()) {
    if (capture.InputOf(photo).turned) turned.push_back(photo.name);
  }
  if (!turned.empty()) {
    capture.warnings.push_back(
        "Turned as their EXIF tag says, since only then do they fit their camera: " +
        ListSome(turned) + ".");
  }
  return absl::OkStatus();
}

void MeasureWhatIsThere(const CaptureFiles& files, Capture& capture) {
  const auto measure = [&](size_t i) {
    const Lens& lens = capture.LensOf(capture.photos()[i]);
    PhotoInput& input = capture.InputOf(capture.photos()[i]);
    if (input.found() && MeasurePhoto(files, lens, input).ok()) return;
    input.size = {lens.width, lens.height};
    input.turned = false;
  };
  ParallelFor(capture.photos().size(), measure, /*grain=*/16);
}

}  // namespace splatkiln
