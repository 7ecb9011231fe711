// Sharp, well-spread stills from a video. FFmpeg decodes it as a child process, so that no video
// library is loaded by jobs that have no video.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/capture/sources/prepare_capture.h"

namespace splatkiln {

// The last three are 360 cameras' own, which are refused by name.
inline constexpr std::string_view kVideoExtensions =
    ".mp4 .mov .m4v .mkv .webm .avi .mts .m2ts .insv .360 .osv";

// Writes the chosen frames into `folder`, named by their index in the video: 000000.jpg. A video
// with several lenses fills lens1/, lens2/ and so on. Returns notes. A long one is decoded
// in parts side by side, each of at least about `part_bytes` when decoded.
absl::StatusOr<std::vector<std::string>> ExtractFrames(const std::filesystem::path& video,
                                                       const std::filesystem::path& folder,
                                                       const PrepareOptions& options,
                                                       size_t part_bytes = 1'000'000'000);

}  // namespace splatkiln
