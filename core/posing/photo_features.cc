#include "core/posing/photo_features.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/capture/views/measure_photos.h"
#include "core/image/photo_ops.h"
#include "core/posing/features/backdrop.h"

namespace splatkiln::posing {
namespace {

// A JPEG is decoded at a power of two of its size, which may fall short of FeatureSize by this.
constexpr double kLeastShareOfSize = 0.8;
constexpr uint64_t kMaxKeptPixels = 4 * kLeastShareOfSize * kLeastShareOfSize * kMaxFeaturePixels;

absl::Status Decode(const CaptureFiles& files, PhotoInput& input) {
  if (!input.decoded.rgb.empty()) return absl::OkStatus();
  const auto [width, height] = FeatureSize(input.size.width, input.size.height);
  const PhotoSize least = {int(kLeastShareOfSize * width), int(kLeastShareOfSize * height)};
  ASSIGN_OR_RETURN(input.decoded, files.Parse(input.file, [&](std::string_view bytes) {
    return DecodeReducedPhoto(bytes, least);
  }));
  return absl::OkStatus();
}

absl::StatusOr<Features> FeaturesOf(const CaptureFiles& files, FeatureDevice& device,
                                    const std::optional<Backdrop>& backdrop, PhotoInput& input) {
  Photo& photo = input.decoded;
  if (!input.mask.empty()) {
    ASSIGN_OR_RETURN(Photo mask, files.Parse(input.mask, DecodePhoto));
    // It then stands upright, and the photo is as it was stored.
    if (input.turned)
      mask =
          TurnPhoto(mask, input.orientation % 2 == 0 ? 14 - input.orientation : input.orientation);
    photo.weight = MaskValues(std::move(mask), photo.width, photo.height);
  }
  if (backdrop) photo.weight = backdrop->MaskOf(photo);
  ASSIGN_OR_RETURN(Features features, FindFeatures(device, photo));
  photo.weight = std::vector<uint8_t>();
  const auto wanted = FeatureSize(input.size.width, input.size.height);
  // A tripod gives a little, so some of the backdrop escapes its mask.
  constexpr float kWobble = 0.012F;
  if (backdrop)
    features.least_motion = Max(features.least_motion, kWobble * float(Max(wanted.x, wanted.y)));
  const auto found = FeatureSize(photo.width, photo.height);
  for (Keypoint& keypoint : features.keypoints) {
    keypoint.spot.x *= float(wanted.x) / float(found.x);
    keypoint.spot.y *= float(wanted.y) / float(found.y);
  }
  return features;
}

// Nothing where masks or alpha already say what to leave out.
absl::StatusOr<std::optional<Backdrop>> FindBackdrop(const CaptureFiles& files, const Watch& watch,
                                                     absl::Span<PhotoInput> inputs) {
  constexpr size_t kSamples = 9;
  if (std::ranges::any_of(inputs, [](const PhotoInput& input) { return !input.mask.empty(); }))
    return std::nullopt;
  std::vector<const Photo*> samples(Min(kSamples, inputs.size()));
  RETURN_IF_ERROR(ForEachInParallel(samples.size(), watch.stopped(), [&](size_t i) {
    PhotoInput& input = inputs[i * inputs.size() / samples.size()];
    samples[i] = &input.decoded;
    return Decode(files, input);
  }));
  if (std::ranges::any_of(samples, [](const Photo* photo) { return !photo->alpha.empty(); }))
    return std::nullopt;
  return Backdrop::Find(samples);
}

bool IsKeepable(int width, int height) { return uint64_t(width) * height <= kMaxKeptPixels; }

}  // namespace

absl::StatusOr<std::vector<ExifTags>> ReadHeaders(const CaptureFiles& files, const Watch& watch,
                                                  std::vector<PhotoInput>& inputs) {
  std::vector<ExifTags> tags(inputs.size());
  RETURN_IF_ERROR(ForEachInParallel(inputs.size(), watch.stopped(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(inputs[i].size, files.Parse(inputs[i].file, [&](std::string_view bytes) {
      tags[i] = ReadExif(bytes);
      return ReadPhotoSize(bytes);
    }));
    return MeasureMask(files, inputs[i]);
  }));
  return tags;
}

uint64_t BytesToKeep(absl::Span<const PhotoInput> inputs) {
  uint64_t bytes = 0;
  for (const PhotoInput& input : inputs) {
    bytes += 3 * Min(uint64_t(input.size.width) * input.size.height, kMaxKeptPixels);
  }
  return bytes;
}

uint64_t BytesInFlight(absl::Span<const PhotoInput> inputs) {
  constexpr uint64_t kBytesPerPixel = 8;  // The photo, a copy, its mask and its grey.
  uint64_t pixels = 0;
  for (const PhotoInput& input : inputs)
    pixels = Max(pixels, uint64_t(input.size.width) * input.size.height);
  return kBytesPerPixel * pixels *
         Min<uint64_t>(inputs.size(), std::thread::hardware_concurrency());
}

absl::StatusOr<std::vector<Features>> FindPhotoFeatures(const CaptureFiles& files,
                                                        const OpenDevice& open_device, bool keep,
                                                        Watch& watch,
                                                        std::vector<PhotoInput>& inputs,
                                                        double* backdrop_share) {
  // A GPU takes a while to start, and may be busy with another job.
  RETURN_IF_ERROR(watch.Begin(Stage::kDecoding));
  RETURN_IF_ERROR(ForEachInParallel(keep ? inputs.size() : 0, watch.stopped(), [&](size_t i) {
    return IsKeepable(inputs[i].size.width, inputs[i].size.height) ? Decode(files, inputs[i])
                                                                   : absl::OkStatus();
  }));
  const size_t training = std::ranges::find_if(inputs, &PhotoInput::held_out) - inputs.begin();
  ASSIGN_OR_RETURN(const std::optional<Backdrop> backdrop,
                   FindBackdrop(files, watch, absl::MakeSpan(inputs).first(training)));
  if (backdrop && backdrop_share != nullptr) *backdrop_share = backdrop->share();
  RETURN_IF_ERROR(watch.Begin(Stage::kWaiting));
  ASSIGN_OR_RETURN(FeatureDevice* const device, open_device());

  RETURN_IF_ERROR(watch.Begin(Stage::kFeatures));
  std::vector<Features> features(inputs.size());
  std::mutex reporting;
  size_t done = 0;
  RETURN_IF_ERROR(ForEachInParallel(inputs.size(), watch.stopped(), [&](size_t i) -> absl::Status {
    PhotoInput& input = inputs[i];
    RETURN_IF_ERROR(Decode(files, input));
    ASSIGN_OR_RETURN(features[i], FeaturesOf(files, *device, backdrop, input));
    if (!keep || !IsKeepable(input.decoded.width, input.decoded.height)) input.decoded = {};
    const std::lock_guard lock(reporting);
    return watch.Advance(double(++done) / double(inputs.size()));
  }));
  return features;
}

}  // namespace splatkiln::posing
