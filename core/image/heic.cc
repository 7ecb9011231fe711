#include "core/image/heic.h"

#include <dlfcn.h>
#include <libheif/heif.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "core/image/color.h"
#include "core/image/exif.h"
#include "core/image/own.h"

namespace splatkiln {
namespace {

void* Library() {
  static void* const kLibrary = dlopen("libheif.so.1", RTLD_NOW);
  return kLibrary;
}

#define HEIF(name) reinterpret_cast<decltype(&heif_##name)>(dlsym(Library(), "heif_" #name))

absl::Status Check(heif_error error) {
  if (error.code == heif_error_Ok) return absl::OkStatus();
  if (error.code == heif_error_Plugin_loading_error ||
      error.subcode == heif_suberror_Unsupported_codec) {
    return absl::FailedPreconditionError(
        "libheif has no decoder for this photo where the job runs. On Debian 13 or Ubuntu: sudo "
        "apt install libheif-plugin-libde265");
  }
  return absl::InvalidArgumentError(absl::StrCat("this HEIC cannot be decoded (", error.message,
                                                 "). Copy or export it again, or remove it."));
}

// For files that name their colours by H.273's numbers, and have no profile.
void ApplyColorNumbers(const heif_image_handle* image, Photo& photo, int channels) {
  heif_color_profile_nclx* numbers = nullptr;
  if (HEIF(image_handle_get_nclx_color_profile)(image, &numbers).code != heif_error_Ok) return;
  const auto owner = Own(numbers, HEIF(nclx_color_profile_free));
  ColorSignal signal;
  if (numbers->color_primaries == heif_color_primaries_SMPTE_EG_432_1)
    signal.primaries = ColorSignal::Primaries::kDisplayP3;
  if (numbers->color_primaries == heif_color_primaries_ITU_R_BT_2020_2_and_2100_0)
    signal.primaries = ColorSignal::Primaries::kBt2020;
  if (numbers->transfer_characteristics == heif_transfer_characteristic_ITU_R_BT_2100_0_HLG)
    signal.curve = ColorSignal::Curve::kHlg;
  if (numbers->transfer_characteristics == heif_transfer_characteristic_ITU_R_BT_2100_0_PQ)
    signal.curve = ColorSignal::Curve::kPq;
  if (signal.IsSrgb()) return;
  const auto place = [&](size_t i) { return i / 3 * channels + i % 3; };
  std::vector<uint16_t> wide(photo.rgb.size() / channels * 3);
  for (size_t i = 0; i < wide.size(); ++i) wide[i] = photo.rgb[place(i)] * 257;
  const std::vector<uint8_t> srgb = SignalToSrgb(wide, signal);
  for (size_t i = 0; i < srgb.size(); ++i) photo.rgb[place(i)] = srgb[i];
}

}  // namespace

absl::StatusOr<HeicFile> HeicFile::Open(std::string_view bytes) {
  if (Library() == nullptr) {
    return absl::FailedPreconditionError(
        "HEIC photos need libheif, which is not installed where the job runs. On Debian or Ubuntu: "
        "sudo apt install libheif1");
  }
  HeicFile file;
  file.context_ = {HEIF(context_alloc)(), HEIF(context_free)};
  RETURN_IF_ERROR(Check(HEIF(context_read_from_memory_without_copy)(
      file.context_.get(), bytes.data(), bytes.size(), nullptr)));
  heif_image_handle* image = nullptr;
  RETURN_IF_ERROR(Check(HEIF(context_get_primary_image_handle)(file.context_.get(), &image)));
  file.image_ = {image, HEIF(image_handle_release)};
  file.ReadMetadata();
  // Phones record a quarter turn twice: in the file's own way, and in EXIF. Leaving it to EXIF
  // gives the pixels as the sensor has them, like a JPEG's. In any other case only the file's own
  // counts.
  const PhotoSize shown = {HEIF(image_handle_get_width)(image),
                           HEIF(image_handle_get_height)(image)};
  const PhotoSize stored = {HEIF(image_handle_get_ispe_width)(image),
                            HEIF(image_handle_get_ispe_height)(image)};
  file.metadata_.is_upright =
      ReadOrientation(file.metadata_.exif) < 5 || stored.width == shown.width;
  file.size_ = file.metadata_.is_upright ? shown : stored;
  return file;
}

void HeicFile::ReadMetadata() {
  const heif_image_handle* image = image_.get();
  const auto block = [&](const char* type) {
    heif_item_id id = 0;
    if (HEIF(image_handle_get_list_of_metadata_block_IDs)(image, type, &id, 1) == 0)
      return std::string();
    std::string bytes(HEIF(image_handle_get_metadata_size)(image, id), '\0');
    HEIF(image_handle_get_metadata)(image, id, bytes.data());
    return bytes;
  };
  metadata_.xmp = block("mime");
  // Four big-endian bytes say how many more come before the TIFF header.
  if (const std::string exif = block("Exif"); exif.size() > 4) {
    metadata_.exif = exif.substr(std::min<size_t>(4 + Unsigned(exif)[3], exif.size()));
  }
  metadata_.color_profile.resize(HEIF(image_handle_get_raw_color_profile_size)(image));
  if (!metadata_.color_profile.empty()) {
    HEIF(image_handle_get_raw_color_profile)(image, metadata_.color_profile.data());
  }
}

bool HeicFile::HasAlpha() const { return HEIF(image_handle_has_alpha_channel)(image_.get()) != 0; }

absl::Status HeicFile::Decode(Photo& photo) const {
  const auto options = Own(HEIF(decoding_options_alloc)(), HEIF(decoding_options_free));
  options->ignore_transformations = metadata_.is_upright ? 0 : 1;
  options->convert_hdr_to_8bit = 1;
  const int channels = HasAlpha() ? 4 : 3;
  heif_image* decoded = nullptr;
  RETURN_IF_ERROR(Check(HEIF(decode_image)(
      image_.get(), &decoded, heif_colorspace_RGB,
      HasAlpha() ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, options.get())));
  const auto owner = Own(decoded, HEIF(image_release));
  if (HEIF(image_get_width)(decoded, heif_channel_interleaved) < photo.width ||
      HEIF(image_get_height)(decoded, heif_channel_interleaved) < photo.height) {
    return Check({heif_error_Invalid_input, {}, "it is smaller than it says"});
  }
  int stride = 0;
  const uint8_t* row = HEIF(image_get_plane_readonly)(decoded, heif_channel_interleaved, &stride);
  photo.rgb.reserve(static_cast<size_t>(photo.width) * photo.height * channels);
  for (int y = 0; y < photo.height; ++y, row += stride) {
    photo.rgb.insert(photo.rgb.end(), row, row + photo.width * channels);
  }
  if (metadata_.color_profile.empty()) ApplyColorNumbers(image_.get(), photo, channels);
  return absl::OkStatus();
}

}  // namespace splatkiln
