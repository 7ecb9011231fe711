#include "core/results/film/film.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/atomic_file.h"
#include "common/bytes.h"
#include "common/files.h"
#include "common/programs.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "core/results/fed_program.h"
#include "core/results/film/camera_paths.h"
#include "core/results/pictures.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

const char* NameOf(Channel channel) {
  constexpr std::array kNames = {"color", "depth", "alpha", "normal"};
  return kNames[static_cast<size_t>(channel)];
}

// Gives each camera its size, and a name that is a file's own whatever the photo was called.
absl::Status SettleFrames(Film& film) {
  constexpr size_t kMaxNameBytes = 200;
  if (film.format == FilmFormat::kMp4) {  // H.264 takes one size, with even sides.
    const Camera first = Reframed(film.cameras[0].camera, film.width, film.height);
    film.width = first.width + first.width % 2;
    film.height = first.height + first.height % 2;
  }
  std::set<std::string> taken;
  for (auto& [name, camera, orientation, held_out] : film.cameras) {
    if (Max(camera.width, camera.height) <= kMaxFrameSide) {
      camera = Reframed(camera, film.width, film.height);
    }
    if (Max(camera.width, camera.height) > kMaxFrameSide) {
      return absl::InvalidArgumentError(
          absl::StrFormat("Frame %s would be %dx%d. Choose a size of at most %d pixels a side.",
                          name, camera.width, camera.height, kMaxFrameSide));
    }
    name = absl::StrReplaceAll(fs::path(name).replace_extension().string(),
                               {{"/", "_"}, {"\\", "_"}, {absl::string_view("\0", 1), "_"}});
    if (name.empty() || name.size() > kMaxNameBytes) name = "frame";
    while (!taken.insert(name).second) absl::StrAppend(&name, "_", taken.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<FedProgram> StartVideo(const Film& film, const fs::path& path) {
  std::vector<std::string> command = absl::StrSplit(
      absl::StrFormat("ffmpeg -nostdin -loglevel error -y -f rawvideo -pixel_format rgb24 "
                      "-video_size %dx%d -framerate %g -i pipe:0 -vf scale=out_color_matrix=bt709 "
                      "-colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -c:v "
                      "libx264 -preset veryfast -crf 16 -pix_fmt yuv420p -movflags +faststart",
                      film.width, film.height, film.frames_per_second),
      ' ');
  command.push_back("file:" + path.string());
  absl::StatusOr<FedProgram> encoder = FedProgram::Start(command);
  if (!absl::IsNotFound(encoder.status())) return encoder;
  return MissingProgramError(
      "ffmpeg",
      "MP4 needs ffmpeg, which the worker lacks. Install it there, or choose --format jpeg.");
}

// NumPy's format, version 1: float32, rows by columns.
absl::Status WriteDepths(const Frame& frame, const fs::path& path) {
  constexpr uint16_t kPaddedSize = 118;  // The data then starts at byte 128.
  std::string header("\x93NUMPY\1\0", 8);
  AppendBytes(header, kPaddedSize);
  absl::StrAppendFormat(
      &header, "%-*s\n", kPaddedSize - 1,
      absl::StrFormat("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }", frame.height,
                      frame.width));
  return WriteFileAtomically(path, {header,
                                    {reinterpret_cast<const char*>(frame.depth.data()),
                                     frame.depth.size() * sizeof(float)}});
}

class FilmWriter {
 public:
  FilmWriter(const Film& film, fs::path folder) : film_(film), folder_(std::move(folder)) {}

  absl::Status Start(Renderer& renderer) {
    RETURN_IF_ERROR(MakeFolders(folder_));
    for (const Channel channel : film_.channels) {
      // One scale for all frames, or a video would flicker.
      if (channel == Channel::kDepth) RETURN_IF_ERROR(MeasureDepth(renderer));
      if (film_.format != FilmFormat::kMp4) {
        RETURN_IF_ERROR(MakeFolders(folder_ / NameOf(channel)));
        continue;
      }
      ASSIGN_OR_RETURN(videos_.emplace_back(),
                       StartVideo(film_, folder_ / absl::StrCat(NameOf(channel), ".mp4")));
    }
    return absl::OkStatus();
  }

  // Follows the frames before it, and is written while later ones are drawn. Pictures are
  // compressed side by side, but a video takes its frames in order.
  absl::Status Write(Frame frame) {
    constexpr size_t kMostBytes = 500'000'000;
    const size_t floats = 3 * (frame.color.size() + frame.normal.size()) + frame.alpha.size() +
                          frame.depth.size() + frame.surface_depth.size();
    const size_t fit = kMostBytes / (frame.rgb.size() + floats * sizeof(float));
    const size_t at_once =
        videos_.empty() ? Min<size_t>(fit, std::thread::hardware_concurrency()) : 1;
    RETURN_IF_ERROR(AwaitAllBut(Max<size_t>(at_once, 1) - 1));
    writing_.push_back(std::async(std::launch::async, &FilmWriter::WriteFrame, this,
                                  std::move(frame), film_.cameras[begun_++].name));
    return absl::OkStatus();
  }

  absl::Status Finish() {
    RETURN_IF_ERROR(AwaitAllBut(0));
    for (size_t i = 0; i < videos_.size(); ++i) {
      RETURN_IF_ERROR(videos_[i].Finish().status());
      RETURN_IF_ERROR(SyncFile(folder_ / absl::StrCat(NameOf(film_.channels[i]), ".mp4")));
    }
    return WriteCameras(film_.cameras, film_.offset, folder_ / "frames.json");
  }

 private:
  absl::Status AwaitAllBut(size_t count) {
    for (; writing_.size() > count; writing_.pop_front()) RETURN_IF_ERROR(writing_.front().get());
    return absl::OkStatus();
  }

  absl::Status MeasureDepth(Renderer& renderer) {
    constexpr size_t kProbes = 5;
    for (size_t i = 0; i < film_.cameras.size(); i += CeilDiv(film_.cameras.size(), kProbes)) {
      ASSIGN_OR_RETURN(const float depth, TypicalDepth(renderer, film_.cameras[i].camera));
      middle_depth_ = Max(middle_depth_, depth);
    }
    return absl::OkStatus();
  }

  Photo PictureOf(Frame& frame, Channel channel) const {
    if (channel == Channel::kColor && !frame.rgb.empty())
      return {frame.width, frame.height, std::move(frame.rgb)};
    if (channel == Channel::kColor) {
      return film_.transparent ? TransparentPicture(frame, film_.background) : ColorPicture(frame);
    }
    if (channel == Channel::kNormal) return NormalPicture(frame);
    return channel == Channel::kDepth ? DepthPicture(frame, middle_depth_) : AlphaPicture(frame);
  }

  absl::Status WriteFrame(Frame frame, const std::string& name) {
    for (size_t i = 0; i < film_.channels.size(); ++i) {
      const Channel channel = film_.channels[i];
      const Photo picture = PictureOf(frame, channel);
      if (!videos_.empty()) {
        RETURN_IF_ERROR(videos_[i].Feed({PixelBytes(picture)}));
        continue;
      }
      const bool png = film_.format == FilmFormat::kPng;
      const std::string stem = folder_ / NameOf(channel) / name;
      ASSIGN_OR_RETURN(const std::string file, png ? EncodePng(picture) : EncodeJpeg(picture, 95));
      RETURN_IF_ERROR(WriteFileAtomically(stem + (png ? ".png" : ".jpg"), {file}));
      if (channel == Channel::kDepth) RETURN_IF_ERROR(WriteDepths(frame, stem + ".npy"));
    }
    return absl::OkStatus();
  }

  const Film& film_;
  fs::path folder_;
  std::vector<FedProgram> videos_;  // One a channel, for MP4.
  float middle_depth_ = 1e-9F;
  size_t begun_ = 0;
  std::deque<std::future<absl::Status>> writing_;  // Last, so that they end first.
};

RenderOptions OptionsOf(const Film& film) {
  const auto has = [&](Channel channel) { return std::ranges::count(film.channels, channel) > 0; };
  return {.background = film.background,
          .depth_and_alpha = film.transparent || film.channels != std::vector{Channel::kColor},
          .surface = has(Channel::kDepth),
          .normals = has(Channel::kNormal),
          .sort_by_pixel = film.sort_by_pixel,
          .bytes_suffice = !film.transparent};
}

// The mean of the splats' depths stands only in pixels that are too faint to have a surface.
void PreferSurfaceDepth(Frame& frame) {
  for (size_t i = 0; i < frame.surface_depth.size(); ++i) {
    if (frame.surface_depth[i] > 0) frame.depth[i] = frame.surface_depth[i];
  }
}

bool IsBlank(const Frame& frame, Vec3f background) {
  for (size_t i = 0; i < frame.rgb.size(); ++i) {
    if (std::abs(frame.rgb[i] - 255 * background[int(i % 3)]) > 0.5F) return false;
  }
  return std::ranges::all_of(frame.color, [&](Vec3f c) { return Length(c - background) < 1e-3F; });
}

}  // namespace

absl::Status RenderFilm(Renderer& renderer, Film film, const fs::path& folder,
                        std::vector<std::string>& warnings, OnView on_view) {
  RETURN_IF_ERROR(SettleFrames(film));
  std::ranges::sort(film.channels);
  film.channels.erase(std::ranges::unique(film.channels).begin(), film.channels.end());
  const RenderOptions options = OptionsOf(film);
  FilmWriter writer(film, folder);
  RETURN_IF_ERROR(writer.Start(renderer));
  size_t blank = 0;
  for (size_t done = 1; done <= film.cameras.size(); ++done) {
    ASSIGN_OR_RETURN(Frame frame, renderer.Render(film.cameras[done - 1].camera, options));
    PreferSurfaceDepth(frame);
    blank += IsBlank(frame, film.background) ? 1 : 0;
    RETURN_IF_ERROR(writer.Write(std::move(frame)));
    RETURN_IF_ERROR(on_view(done));
  }
  if (blank > 0) {
    warnings.push_back(absl::StrFormat(
        "%d of %d frames show nothing. Check that the cameras are in the model's coordinates.",
        blank, film.cameras.size()));
  }
  return writer.Finish();
}

}  // namespace splatkiln
