// What ffprobe says of a video file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/capture/video/frame_format.h"

namespace splatkiln {

struct VideoStream {
  int index = 0;  // In its file.
  int frame_count = 0;
  double frame_rate = 0;
  double tick = 0;           // The seconds that its timestamps count in.
  std::string pixel_format;  // FFmpeg's name for `format`.
  FrameFormat format;
  bool is_panorama = false;
};

// One stream for each lens, and none of the smaller ones that are previews. At least one.
absl::StatusOr<std::vector<VideoStream>> ProbeVideo(const std::filesystem::path& video,
                                                    const std::function<bool()>& cancelled);

// A run of frames that can be decoded by itself.
struct VideoPart {
  int first_frame = 0, frames = 0;
  int64_t first_tick = 0, last_tick = 0;
};

// Up to `count` of about one length, cut at key frames. None if the timestamps do not allow it.
std::vector<VideoPart> DivideVideo(const std::filesystem::path& video, const VideoStream& stream,
                                   int count, const std::function<bool()>& cancelled);

// The arguments that make ffmpeg or ffprobe read the video, and nothing else.
std::vector<std::string> VideoInputArguments(const std::filesystem::path& video);

}  // namespace splatkiln
