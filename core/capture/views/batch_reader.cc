#include "core/capture/views/batch_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/status_macros.h"
#include "core/image/photo_ops.h"

namespace splatkiln {
namespace {

// Takes the decoded pixels, if they will do.
absl::StatusOr<Photo> TakePixels(const CaptureFiles& files, PhotoInput& input, PhotoSize wanted) {
  if (input.turned) std::swap(wanted.width, wanted.height);
  Photo decoded = std::exchange(input.decoded, {});
  if (input.file.empty() || (!decoded.rgb.empty() && decoded.width >= wanted.width)) return decoded;
  // Reducing in two steps blurs, unless the first is the small one or the only one.
  const int margin =
      (input.turned ? input.size.height : input.size.width) % wanted.width == 0 ? 1 : 2;
  return files.Parse(input.file, [&](std::string_view bytes) {
    return DecodeReducedPhoto(bytes, {margin * wanted.width, margin * wanted.height});
  });
}

absl::StatusOr<Photo> ReadReducedPhoto(const CaptureFiles& files, PhotoInput& input, int width,
                                       int height, MaskMeaning meaning) {
  const auto drop_if_full = [](std::vector<uint8_t>& plane) {
    if (std::ranges::all_of(plane, [](uint8_t value) { return value == 255; })) {
      plane = std::vector<uint8_t>();
    }
  };
  ASSIGN_OR_RETURN(Photo photo, TakePixels(files, input, {width, height}));
  drop_if_full(photo.alpha);
  if (input.turned) photo = TurnPhoto(std::move(photo), input.orientation);
  if (!input.mask.empty()) {
    ASSIGN_OR_RETURN(Photo mask, files.Parse(input.mask, DecodePhoto));
    std::vector<uint8_t>& plane = meaning == MaskMeaning::kAuto ? photo.weight : photo.alpha;
    MultiplyPlane(plane, MaskValues(std::move(mask), photo.width, photo.height));
    drop_if_full(plane);
  }
  photo = ResizePhoto(std::move(photo), width, height);
  if (meaning == MaskMeaning::kIgnore) std::swap(photo.weight, photo.alpha);
  return photo;
}

// `share` is of the photo's width.
void IgnoreBorder(double share, Photo& photo) {
  const int border = static_cast<int>(std::ceil(share * photo.width));
  if (border == 0 || 4 * border > std::min(photo.width, photo.height)) return;
  std::vector<uint8_t> inside(static_cast<size_t>(photo.width) * photo.height);
  for (int y = border; y < photo.height - border; ++y) {
    std::fill_n(&inside[y * photo.width + border], photo.width - 2 * border, 255);
  }
  MultiplyPlane(photo.weight, inside);
}

// Each resampling blurs, so a photo that is only a little finer than the cutter wants stays as it
// is.
PhotoSize SizeToDecode(const Lens& lens, PhotoSize stored) {
  if (lens.IsPinhole()) return {lens.width, lens.height};
  if (stored.width < (ViewCutter::kFiner + 1) * lens.width) return stored;
  return {ViewCutter::kFiner * lens.width, ViewCutter::kFiner * lens.height};
}

// The size of the batch's decoded photos, where all have one that will do. Otherwise their files'.
PhotoSize SizeAtHand(const Capture& capture, const ViewBatch& batch) {
  const auto decoded_size = [&](size_t index) {
    const PhotoInput& input = capture.InputOf(capture.photos()[index]);
    const Photo& photo = input.decoded;
    return input.turned ? PhotoSize{photo.height, photo.width}
                        : PhotoSize{photo.width, photo.height};
  };
  const PhotoSize smallest = decoded_size(
      std::ranges::min(batch.photos, {}, [&](size_t index) { return decoded_size(index).width; }));
  if (smallest.width >= batch.plan.lens().width) return smallest;
  return capture.InputOf(capture.photos()[batch.photos[0]]).size;
}

std::array<size_t, 4> PlaneSizes(const Photo& photo) {
  return {photo.rgb.size(), photo.alpha.size(), photo.weight.size(), photo.shift.size()};
}

// Single pixels on an even grid, which are those that a checkpoint knows a photo by.
Photo Thumbnail(const Photo& photo) {
  constexpr int kSide = View::kThumbnailSide;
  const auto sample = [&](const std::vector<uint8_t>& plane, int channels) {
    std::vector<uint8_t> samples;
    for (int i = 0; i < kSide * kSide && !plane.empty(); ++i) {
      const int x = i % kSide * photo.width / kSide, y = i / kSide * photo.height / kSide;
      std::copy_n(&plane[(size_t(y) * photo.width + x) * channels], channels,
                  std::back_inserter(samples));
    }
    return samples;
  };
  return {.width = kSide,
          .height = kSide,
          .rgb = sample(photo.rgb, 3),
          .alpha = sample(photo.alpha, 1),
          .weight = sample(photo.weight, 1)};
}

}  // namespace

BatchReader::BatchReader(CaptureFiles files, const Capture& capture, const ViewBatch& batch,
                         MaskMeaning masks)
    : files_(std::move(files)),
      plan_(batch.plan),
      masks_(masks),
      size_(SizeToDecode(plan_.lens(), SizeAtHand(capture, batch))) {}

absl::StatusOr<Photo> BatchReader::Read(const Lens& lens, PhotoInput& input) const {
  ASSIGN_OR_RETURN(Photo photo, ReadReducedPhoto(files_, input, size_.width, size_.height, masks_));
  IgnoreBorder(1.0 * input.blank_border / lens.width, photo);
  return photo;
}

ViewCutter BatchReader::CutterOf(size_t face) const {
  return {plan_, plan_.views()[face].camera, size_.width, size_.height};
}

void BatchReader::MakeCutters() {
  if (plan_.lens().IsPinhole()) return;
  while (cutters_.size() < plan_.views().size()) cutters_.push_back(CutterOf(cutters_.size()));
}

Photo BatchReader::CutFace(const Photo& photo, size_t face, Sampling sampling) const {
  return cutters_.empty() ? CutterOf(face).Cut(photo, sampling)
                          : cutters_[face].Cut(photo, sampling);
}

std::vector<Photo> BatchReader::Cut(Photo photo, Sampling sampling) const {
  std::vector<Photo> faces(plan_.views().size());
  if (plan_.lens().IsPinhole()) {
    faces[0] = std::move(photo);
    return faces;
  }
  for (size_t face = 0; face < faces.size(); ++face) faces[face] = CutFace(photo, face, sampling);
  return faces;
}

void BatchReader::DecodeOnDemand(const Lens& lens, const PhotoInput& input, size_t face,
                                 Sampling sampling, View& view) const {
  const auto decode = [=, reader = shared_from_this(),
                       sizes = PlaneSizes(view.photo)]() -> absl::StatusOr<Photo> {
    PhotoInput own = input;
    ASSIGN_OR_RETURN(Photo photo, reader->Read(lens, own));
    if (!reader->plan_.lens().IsPinhole()) photo = reader->CutFace(photo, face, sampling);
    if (PlaneSizes(photo) == sizes) return photo;
    return reader->files_.Invalid(
        input.file, "this photo or its mask changed while the job was reading it. Retry the job.");
  };
  view.source = std::make_shared<PhotoSource>(PhotoSource{decode, view.PixelBytes()});
  view.photo = Thumbnail(view.photo);
}

}  // namespace splatkiln
