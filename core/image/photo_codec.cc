// Each format's own library is used, since OpenCV's codecs load over a hundred shared libraries
// at start-up, cannot give a size without decoding, and pass off a cut-short JPEG as whole.
#include "core/image/photo_codec.h"

#include <spng.h>
#include <tiffio.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <istream>
#include <memory>
#include <streambuf>
#include <tiffio.hxx>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "common/input_limits.h"
#include "common/status_macros.h"
#include "core/image/color.h"
#include "core/image/heic.h"
#include "core/image/own.h"

namespace splatkiln {
namespace {

using namespace std::string_view_literals;

enum class Want { kSize, kPixels };

absl::Status Damaged(const char* format, const char* cause) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "this %s cannot be decoded (%s). Copy or export it again, or remove it.", format, cause));
}

absl::StatusOr<Photo> SizedPhoto(int64_t width, int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kMaxPhotoSide ||
      width * height > kMaxPhotoPixels) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the photo is %dx%d, and the limits are %d pixels a side and %d megapixels. Reduce it.",
        width, height, kMaxPhotoSide, kMaxPhotoPixels / 1'000'000));
  }
  return Photo{static_cast<int>(width), static_cast<int>(height)};
}

size_t Area(const Photo& photo) { return static_cast<size_t>(photo.width) * photo.height; }

// Parts the four bytes a pixel that `photo.rgb` holds into colour and alpha.
void SplitAlpha(Photo& photo) {
  const std::vector<uint8_t> rgba = std::move(photo.rgb);
  photo.rgb = std::vector<uint8_t>(3 * Area(photo));
  photo.alpha.resize(Area(photo));
  for (size_t i = 0; i < photo.alpha.size(); ++i) {
    std::copy_n(&rgba[4 * i], 3, &photo.rgb[3 * i]);
    photo.alpha[i] = rgba[4 * i + 3];
  }
}

absl::StatusOr<Photo> ReadJpeg(std::string_view bytes, Want want, PhotoSize least) {
  const auto decoder = Own(tjInitDecompress(), tjDestroy);
  const auto cause = [&] { return tjGetErrorStr2(decoder.get()); };
  // Cameras pad their files and stretch the standard; those warnings cost no pixel.
  const auto harmless = [&] {
    return tjGetErrorCode(decoder.get()) == TJERR_WARNING &&
           (absl::StrContains(cause(), "extraneous bytes") || absl::StrContains(cause(), "JFIF") ||
            absl::StrContains(cause(), "Invalid SOS"));
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int color_space = 0;
  if (tjDecompressHeader3(decoder.get(), Unsigned(bytes), bytes.size(), &width, &height,
                          &subsampling, &color_space) != 0 &&
      (width == 0 || tjGetErrorCode(decoder.get()) == TJERR_FATAL) &&
      !absl::StrContains(cause(), "subsampling")) {
    return Damaged("JPEG", cause());
  }
  if (width == 0) return Damaged("JPEG", "it is cut short");
  ASSIGN_OR_RETURN(Photo photo, SizedPhoto(width, height));
  // Huffman coding spends at least a bit on each 8x8 block.
  if (Area(photo) / 512 > bytes.size()) return Damaged("JPEG", "it is too short for its size");
  if (want == Want::kSize) return photo;
  // An uneven side would gain a part of a pixel, and so stretch the photo against its lens.
  const auto can_halve = [](int side, int least_side) {
    return side % 2 == 0 && side / 2 >= least_side;
  };
  while (photo.width * 8 > width && can_halve(photo.width, least.width) &&
         can_halve(photo.height, least.height)) {
    photo.width /= 2, photo.height /= 2;
  }
  photo.rgb.resize(3 * Area(photo));
  if (tjDecompress2(decoder.get(), Unsigned(bytes), bytes.size(), photo.rgb.data(), photo.width, 0,
                    photo.height, TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0) {
    if (!harmless()) return Damaged("JPEG", cause());
    // Only the first warning is kept, so it may hide that the end is missing.
    if (bytes.find("\xFF\xD9", bytes.rfind("\xFF\xDA")) == std::string_view::npos) {
      return Damaged("JPEG", "it is cut short");
    }
  }
  return photo;
}

auto OpenPng(std::string_view bytes) {
  auto decoder = Own(spng_ctx_new(0), spng_ctx_free);
  spng_set_chunk_limits(decoder.get(), kMaxMetadataBytes, kMaxMetadataBytes);
  spng_set_png_buffer(decoder.get(), bytes.data(), bytes.size());
  return decoder;
}

absl::StatusOr<Photo> ReadPng(std::string_view bytes, Want want) {
  const auto decoder = OpenPng(bytes);
  spng_ihdr header{};
  if (const int error = spng_get_ihdr(decoder.get(), &header)) {
    return Damaged("PNG", spng_strerror(error));
  }
  ASSIGN_OR_RETURN(Photo photo, SizedPhoto(header.width, header.height));
  // Deflate packs at most 1,032 bytes into one.
  if (Area(photo) * header.bit_depth / 8 / 1032 > bytes.size()) {
    return Damaged("PNG", "it is too short for its size");
  }
  if (want == Want::kSize) return photo;
  spng_trns transparency{};
  const bool has_alpha = header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                         header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                         spng_get_trns(decoder.get(), &transparency) == 0;
  photo.rgb.resize((has_alpha ? 4 : 3) * Area(photo));
  if (const int error =
          spng_decode_image(decoder.get(), photo.rgb.data(), photo.rgb.size(),
                            has_alpha ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8, SPNG_DECODE_TRNS)) {
    return Damaged("PNG", spng_strerror(error));
  }
  if (has_alpha) SplitAlpha(photo);
  return photo;
}

absl::StatusOr<Photo> ReadWebp(std::string_view bytes, Want want) {
  WebPBitstreamFeatures header{};
  if (WebPGetFeatures(Unsigned(bytes), bytes.size(), &header) != VP8_STATUS_OK) {
    return Damaged("WebP", "its header is damaged");
  }
  ASSIGN_OR_RETURN(Photo photo, SizedPhoto(header.width, header.height));
  if (want == Want::kSize) return photo;
  const bool has_alpha = header.has_alpha != 0;
  const int channels = has_alpha ? 4 : 3;
  photo.rgb.resize(channels * Area(photo));
  const auto decode = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(Unsigned(bytes), bytes.size(), photo.rgb.data(), photo.rgb.size(),
             channels * photo.width) == nullptr) {
    return Damaged("WebP", "it is damaged, cut short or animated");
  }
  if (has_alpha) SplitAlpha(photo);
  return photo;
}

// Lets libtiff seek in bytes that std::istringstream would copy.
class ByteStream : public std::streambuf {
 public:
  explicit ByteStream(std::string_view bytes) {
    char* begin = const_cast<char*>(bytes.data());
    setg(begin, begin, begin + bytes.size());
  }

 private:
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode mode) override {
    const char* base = from == std::ios::beg ? eback() : from == std::ios::cur ? gptr() : egptr();
    return seekpos(base - eback() + offset, mode);
  }
  pos_type seekpos(pos_type position, std::ios::openmode /*mode*/) override {
    if (position < 0 || position > egptr() - eback()) return -1;
    setg(eback(), eback() + position, egptr());
    return position;
  }
};

absl::StatusOr<Photo> ReadTiff(std::string_view bytes, Want want) {
  // By default libtiff prints its complaints.
  [[maybe_unused]] static const std::pair kHandlers = {TIFFSetErrorHandler(nullptr),
                                                       TIFFSetWarningHandler(nullptr)};
  ByteStream buffer(bytes);
  std::istream stream(&buffer);
  const auto tiff = Own(TIFFStreamOpen("photo", &stream), TIFFClose);
  if (!tiff) return Damaged("TIFF", "its header is damaged or cut off");
  TIFFRGBAImage image{};
  std::array<char, 1024> cause{};
  if (TIFFRGBAImageBegin(&image, tiff.get(), /*stop on errors*/ 1, cause.data()) == 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "this kind of TIFF is not read (%s). Export it with 8 or 16 bits a channel.",
        cause.data()));
  }
  const auto ender = Own(&image, TIFFRGBAImageEnd);
  ASSIGN_OR_RETURN(Photo photo, SizedPhoto(image.width, image.height));
  if (want == Want::kSize) return photo;
  image.req_orientation = image.orientation;
  photo.rgb.resize(4 * Area(photo));
  if (TIFFRGBAImageGet(&image, reinterpret_cast<uint32_t*>(photo.rgb.data()), image.width,
                       image.height) == 0) {
    return Damaged("TIFF", "its pixels are damaged or cut short");
  }
  SplitAlpha(photo);
  if (image.alpha == 0) {
    photo.alpha = std::vector<uint8_t>();
  } else if (image.samplesperpixel > 2 || image.alpha == EXTRASAMPLE_ASSOCALPHA) {
    // libtiff multiplies colours, though not greys, by their alpha.
    for (size_t i = 0; i < photo.rgb.size(); ++i) {
      const int alpha = std::max<int>(photo.alpha[i / 3], 1);
      photo.rgb[i] = std::min(255, (photo.rgb[i] * 255 + alpha / 2) / alpha);
    }
  }
  uint32_t profile_size = 0;
  if (const char* profile = nullptr;
      TIFFGetField(tiff.get(), TIFFTAG_ICCPROFILE, &profile_size, &profile) != 0) {
    ApplyColorProfile({profile, profile_size}, photo);
  }
  return photo;
}

absl::StatusOr<Photo> ReadHeic(std::string_view bytes, Want want) {
  ASSIGN_OR_RETURN(const HeicFile file, HeicFile::Open(bytes));
  ASSIGN_OR_RETURN(Photo photo, SizedPhoto(file.Size().width, file.Size().height));
  if (want == Want::kSize) return photo;
  RETURN_IF_ERROR(file.Decode(photo));
  if (file.HasAlpha()) SplitAlpha(photo);
  return photo;
}

absl::StatusOr<Photo> Read(std::string_view bytes, Want want, PhotoSize least) {
  const PhotoFormat format = PhotoFormatOf(bytes);
  if (format == PhotoFormat::kJpeg) return ReadJpeg(bytes, want, least);
  if (format == PhotoFormat::kPng) return ReadPng(bytes, want);
  if (format == PhotoFormat::kWebp) return ReadWebp(bytes, want);
  if (format == PhotoFormat::kTiff) return ReadTiff(bytes, want);
  if (format == PhotoFormat::kHeic) return ReadHeic(bytes, want);
  return absl::InvalidArgumentError(
      bytes.empty()
          ? "the file is empty. Copy it again, or remove it."
          : "this is not a JPEG, PNG, TIFF, WebP or HEIC photo. Convert it to one of those.");
}

}  // namespace

absl::StatusOr<PhotoSize> ReadPhotoSize(std::string_view bytes) {
  ASSIGN_OR_RETURN(const Photo photo, Read(bytes, Want::kSize, {}));
  return PhotoSize{photo.width, photo.height};
}

absl::StatusOr<Photo> DecodePhoto(std::string_view bytes) {
  return DecodeReducedPhoto(bytes, {kMaxPhotoSide, kMaxPhotoSide});
}

absl::StatusOr<Photo> DecodeReducedPhoto(std::string_view bytes, PhotoSize least) {
  ASSIGN_OR_RETURN(Photo photo, Read(bytes, Want::kPixels, least));
  ApplyColorProfile(FindMetadata(bytes).color_profile, photo);
  return photo;
}

absl::StatusOr<GreyImage> DecodeGreyPng(std::string_view bytes) {
  ASSIGN_OR_RETURN(const Photo size, ReadPng(bytes, Want::kSize));
  std::vector<std::array<uint16_t, 4>> pixels(Area(size));
  if (const int error = spng_decode_image(OpenPng(bytes).get(), pixels.data(),
                                          pixels.size() * sizeof(pixels[0]), SPNG_FMT_RGBA16, 0)) {
    return Damaged("PNG", spng_strerror(error));
  }
  GreyImage image = {size.width, size.height};
  image.values.reserve(pixels.size());
  for (const auto& [red, green, blue, alpha] : pixels) {
    if (red != green || red != blue)
      return absl::InvalidArgumentError("it is in colour. Save it in grey, without a colour map.");
    image.values.push_back(red);
  }
  return image;
}

PhotoFormat PhotoFormatOf(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return PhotoFormat::kJpeg;
  if (bytes.starts_with("\x89PNG")) return PhotoFormat::kPng;
  if (bytes.starts_with("RIFF")) return PhotoFormat::kWebp;
  if (bytes.starts_with("II") || bytes.starts_with("MM\0"sv)) return PhotoFormat::kTiff;
  if (bytes.size() > 8 && bytes.substr(4, 4) == "ftyp") return PhotoFormat::kHeic;
  return PhotoFormat::kUnknown;
}

absl::StatusOr<std::string> EncodePng(const Photo& photo) {
  constexpr int kRunLengthsOnly = 3;  // zlib's Z_RLE.
  std::vector<uint8_t> rgba(4 * photo.alpha.size());
  for (size_t i = 0; i < photo.alpha.size(); ++i) {
    std::copy_n(&photo.rgb[3 * i], 3, &rgba[4 * i]);
    rgba[4 * i + 3] = photo.alpha[i];
  }
  const std::vector<uint8_t>& pixels = rgba.empty() ? photo.rgb : rgba;
  spng_ihdr header{static_cast<uint32_t>(photo.width), static_cast<uint32_t>(photo.height), 8,
                   SPNG_COLOR_TYPE_TRUECOLOR};
  if (!rgba.empty()) header.color_type = SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
  const auto encoder = Own(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  spng_set_option(encoder.get(), SPNG_ENCODE_TO_BUFFER, 1);
  spng_set_option(encoder.get(), SPNG_IMG_COMPRESSION_LEVEL, 2);
  // Trying every filter and searching for repeats more than doubles the time, to save an eighth.
  spng_set_option(encoder.get(), SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP);
  spng_set_option(encoder.get(), SPNG_IMG_COMPRESSION_STRATEGY, kRunLengthsOnly);
  spng_set_ihdr(encoder.get(), &header);
  int error = spng_encode_image(encoder.get(), pixels.data(), pixels.size(), SPNG_FMT_PNG,
                                SPNG_ENCODE_FINALIZE);
  size_t size = 0;
  const auto png =
      Own(error == 0 ? spng_get_png_buffer(encoder.get(), &size, &error) : nullptr, std::free);
  if (!png) return absl::InternalError(std::string("cannot encode a PNG: ") + spng_strerror(error));
  return std::string(static_cast<const char*>(png.get()), size);
}

absl::StatusOr<std::string> EncodeJpeg(const Photo& photo, int quality) {
  const auto encoder = Own(tjInitCompress(), tjDestroy);
  uint8_t* data = nullptr;
  size_t size = 0;
  const int error = tjCompress2(encoder.get(), photo.rgb.data(), photo.width, 0, photo.height,
                                TJPF_RGB, &data, &size, TJSAMP_444, quality, TJFLAG_ACCURATEDCT);
  const auto jpeg = Own(data, tjFree);
  if (error != 0) {
    return absl::InternalError(std::string("cannot encode a JPEG: ") +
                               tjGetErrorStr2(encoder.get()));
  }
  return std::string(reinterpret_cast<const char*>(data), size);
}

}  // namespace splatkiln
