#include "core/capture/views/view_batches.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/capture/views/batch_reader.h"
#include "core/capture/views/diagnosis.h"

namespace splatkiln {
namespace {

constexpr int kDefaultMaxWidth = 1600;
constexpr int kLargestDivisor = 8;
constexpr size_t kMostLensesWithCutters = 16;  // That stay for photos which are decoded on demand.

View ViewWithoutPixels(const PosedPhoto& photo, const PhotoInput& input,
                       const PinholeView& pinhole) {
  fs::path name = photo.name;
  if (!pinhole.suffix.empty()) {
    name.replace_filename(name.stem().string() + std::string(pinhole.suffix) +
                          name.extension().string());
  }
  Camera camera = pinhole.camera;
  camera.translation = camera.rotation * photo.translation;
  camera.rotation = camera.rotation * photo.rotation;
  return {name,
          camera,
          {camera.width, camera.height},
          photo.id,
          pinhole.camera.rotation,
          input.turned ? 1 : input.orientation};
}

// A view without one pixel that counts would make a loss or a score of 0 / 0.
bool IsWhollyMasked(const Photo& photo) {
  return !photo.weight.empty() &&
         std::ranges::all_of(photo.weight, [](uint8_t w) { return w == 0; });
}

// Alpha shows only once a photo is decoded, and is not counted.
uint64_t BytesPerPhoto(const Capture& capture, const ViewBatch& batch) {
  const PhotoInput& input = capture.InputOf(capture.photos()[batch.photos[0]]);
  const Lens& lens = batch.plan.lens();
  const bool weighted =
      batch.plan.views().size() > 1 || !input.mask.empty() || input.blank_border > 0;
  const bool shifted = !lens.IsPinhole() && lens.width == input.size.width;
  const uint64_t planes = 3 + (weighted ? 1 : 0) + (shifted ? 1 : 0);
  uint64_t bytes = 0;
  for (const PinholeView& view : batch.plan.views())
    bytes += planes * view.camera.width * view.camera.height;
  return bytes;
}

// The last photos stay in memory, since a GPU keeps the first. Every pass of training reads each
// photo once, so no choice by recent use would do better.
std::vector<bool> ChooseOnDemand(const std::vector<ViewBatch>& batches, const LoadOptions& options,
                                 Capture& capture) {
  std::vector<bool> on_demand(capture.photos().size());
  if (PhotoBytes(capture, batches) <= options.PhotoMemory()) return on_demand;
  std::vector<uint64_t> bytes(on_demand.size());
  for (const ViewBatch& batch : batches) {
    for (const size_t index : batch.photos) bytes[index] = BytesPerPhoto(capture, batch);
  }
  // The rest is for alpha, and for the photos that are being decoded.
  uint64_t room = options.PhotoMemory() / 4 * 3;
  for (size_t i = on_demand.size(); i-- > 0;) {
    PhotoInput& input = capture.InputOf(capture.photos()[i]);
    if (input.file.empty()) continue;
    input.decoded = {};  // It may differ from what the file gives later.
    on_demand[i] = bytes[i] > room || (options.eval && input.held_out);
    if (!on_demand[i]) room -= bytes[i];
  }
  return on_demand;
}

absl::Status AddPixels(const ViewBatch& batch, const BatchReader& reader,
                       const LoadOptions& options, PixelUse use, const std::vector<bool>& on_demand,
                       Capture& capture, std::vector<std::vector<View>>& all_views,
                       std::atomic<int>& decoded) {
  return ForEachInParallel(batch.photos.size(), options.cancelled, [&](size_t i) -> absl::Status {
    const size_t index = batch.photos[i];
    const Lens& lens = capture.LensOf(capture.photos()[index]);
    PhotoInput& input = capture.InputOf(capture.photos()[index]);
    std::vector<View>& views = all_views[index];
    ASSIGN_OR_RETURN(Photo photo, reader.Read(lens, input));
    if (options.on_progress) options.on_progress(++decoded, int(all_views.size()));
    input.quality = MeasureQuality(photo);
    if (IsWhollyMasked(photo)) views.clear();
    if (views.empty() || use != PixelUse::kKeep) return absl::OkStatus();
    // Held-out views are scored as any viewer would draw them.
    const Sampling sampling =
        options.eval && input.held_out ? Sampling::kAtCenters : Sampling::kShifted;
    std::vector<Photo> faces = reader.Cut(std::move(photo), sampling);
    std::vector<View> blank = std::exchange(views, {});
    for (size_t face = 0; face < faces.size(); ++face) {
      if (IsWhollyMasked(faces[face])) continue;
      View& view = views.emplace_back(std::move(blank[face]));
      view.photo = std::move(faces[face]);
      if (on_demand[index]) reader.DecodeOnDemand(lens, input, face, sampling, view);
    }
    return absl::OkStatus();
  });
}

}  // namespace

PhotoSize TrainingSize(const Lens& lens, int resolution) {
  double divisor = resolution;
  if (resolution == 0 || resolution > kLargestDivisor) {
    const double width = resolution == 0 ? kDefaultMaxWidth : resolution;
    divisor = std::max(1.0, ViewPlan(lens).NominalWidth() / width);
  }
  // Halves go to the even neighbour, as in the Python tools whose scores are compared with ours.
  const auto reduce = [&](int side) {
    return std::max(1, static_cast<int>(std::nearbyint(side / divisor)));
  };
  return {reduce(lens.width), reduce(lens.height)};
}

absl::StatusOr<std::vector<ViewBatch>> PlanViews(const CaptureFiles& files, int resolution,
                                                 Capture& capture) {
  if (resolution < 0 || (resolution <= kLargestDivisor && (resolution & (resolution - 1)) != 0)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the resolution is %d. Give 1, 2, 4 or 8 to divide the photos' size, or a width.",
        resolution));
  }
  std::map<Lens, std::vector<size_t>> photos_by_lens;
  for (size_t i = 0; i < capture.photos().size(); ++i) {
    const PosedPhoto& photo = capture.photos()[i];
    const auto [width, height] = capture.InputOf(photo).size;
    photos_by_lens[capture.LensOf(photo).Resized(width, height)].push_back(i);
  }
  std::vector<ViewBatch> batches;
  size_t reduced = 0;
  size_t too_narrow = 0;
  std::vector<std::string> mostly_lost;
  for (auto& [lens, photos] : photos_by_lens) {
    const auto [width, height] = TrainingSize(lens, resolution);
    ViewPlan plan(lens.Resized(width, height));
    const std::string& name = capture.photos()[photos[0]].name;
    if (plan.views().empty()) {
      return files.Invalid(
          capture.source,
          absl::StrFormat("the %s lens of %s cannot be undistorted: its centre is off the photo, "
                          "or its distortion "
                          "is absurd. Find the poses again with a simpler camera model.",
                          std::string(lens.model), name));
    }
    if (plan.KeptShare() < 0.5) mostly_lost.push_back(name);
    if (plan.lens().width < lens.width) {
      reduced += photos.size();
    } else if (plan.NominalWidth() < resolution) {
      too_narrow += photos.size();
    }
    batches.push_back({std::move(plan), std::move(photos)});
  }
  if (resolution == 0 && reduced > 0) {
    capture.warnings.push_back(
        absl::StrFormat("%d photos are reduced to %d pixels wide. --resolution 1 keeps their size.",
                        reduced, kDefaultMaxWidth));
  }
  if (resolution > kLargestDivisor && too_narrow > 0) {
    capture.warnings.push_back(absl::StrFormat(
        "%d photos are narrower than %d pixels, and keep their size.", too_narrow, resolution));
  }
  if (!mostly_lost.empty()) {
    capture.warnings.push_back("Undistortion loses most of the frame with the lens of " +
                               ListSome(mostly_lost) + ". Its calibration is probably wrong.");
  }
  return batches;
}

uint64_t PhotoBytes(const Capture& capture, const std::vector<ViewBatch>& batches) {
  uint64_t bytes = 0;
  for (const ViewBatch& batch : batches)
    bytes += batch.photos.size() * BytesPerPhoto(capture, batch);
  return bytes;
}

absl::StatusOr<std::vector<std::vector<View>>> MakeViews(const CaptureFiles& files,
                                                         const std::vector<ViewBatch>& batches,
                                                         const LoadOptions& options, PixelUse use,
                                                         Capture& capture) {
  std::vector<std::vector<View>> views(capture.photos().size());
  const std::vector<bool> on_demand =
      use == PixelUse::kKeep ? ChooseOnDemand(batches, options, capture) : std::vector<bool>();
  std::atomic<int> decoded = 0;
  RETURN_IF_ERROR(ForEachInParallel(batches.size(), options.cancelled, [&](size_t i) {
    for (const size_t index : batches[i].photos) {
      const PosedPhoto& photo = capture.photos()[index];
      for (const PinholeView& view : batches[i].plan.views()) {
        views[index].push_back(ViewWithoutPixels(photo, capture.InputOf(photo), view));
      }
    }
    if (use == PixelUse::kNone) return absl::OkStatus();
    const auto reader = std::make_shared<BatchReader>(files, capture, batches[i], options.masks);
    if (use == PixelUse::kKeep) reader->MakeCutters();
    RETURN_IF_ERROR(
        AddPixels(batches[i], *reader, options, use, on_demand, capture, views, decoded));
    if (batches[i].photos.size() * kMostLensesWithCutters < views.size()) reader->DropCutters();
    return absl::OkStatus();
  }));
  std::vector<std::string> masked;
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i].empty()) masked.push_back(capture.photos()[i].name);
  }
  if (!masked.empty())
    capture.warnings.push_back("Wholly masked, and skipped: " + ListSome(masked) + ".");
  Append(capture.warnings, DiagnosePhotos(capture));
  return views;
}

}  // namespace splatkiln
