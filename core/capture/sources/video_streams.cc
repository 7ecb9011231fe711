#include "core/capture/sources/video_streams.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "core/capture/sources/external_tool.h"
#include "core/model/json.h"

namespace splatkiln {
namespace {

constexpr int64_t kMaxVideoPixels = 80'000'000;

absl::Status NotAVideo() {
  return absl::InvalidArgumentError(
      "this is not a whole MP4, MOV, MKV, WebM, AVI or MTS video. Copy or export it again.");
}

// "30000/1001" or "4:3". Zero if it is absent or unknown.
double Ratio(const Json& stream, const char* key) {
  double above = 0, below = 0;
  char mark = 0;
  std::istringstream(stream.value(key, "")) >> above >> mark >> below;
  return below > 0 ? above / below : 0;
}

// The usual layouts are taken as the decoder leaves them. FFmpeg turns the others into RGB.
void ReadSamples(const Json& json, VideoStream& stream) {
  FrameFormat& format = stream.format;
  const std::string name = json.value("pix_fmt", "");
  for (const auto& [digits, step] :
       {std::pair<std::string, Vec2<int>>{"420p", {2, 2}}, {"422p", {2, 1}}, {"444p", {1, 1}}}) {
    const bool is_deep = name == "yuv" + digits + "10le", is_jpeg = name == "yuvj" + digits;
    if (!is_deep && !is_jpeg && name != "yuv" + digits) continue;
    stream.pixel_format = name;
    format.chroma_step = step;
    format.bits = is_deep ? 10 : 8;
    format.full_range = is_jpeg || json.value("color_range", "") == "pc";
    return;
  }
  stream.pixel_format = "gbrp16le";
  format.bits = 16;
  format.is_rgb = true;
}

void ReadColors(const Json& json, FrameFormat& format) {
  const std::string matrix = json.value("color_space", "");
  if (matrix == "bt709") format.red_share = 0.2126, format.blue_share = 0.0722;
  if (matrix.starts_with("bt2020")) format.red_share = 0.2627, format.blue_share = 0.0593;
  const std::string primaries = json.value("color_primaries", "");
  if (primaries == "bt2020") format.signal.primaries = ColorSignal::Primaries::kBt2020;
  if (primaries == "smpte432") format.signal.primaries = ColorSignal::Primaries::kDisplayP3;
  const std::string curve = json.value("color_transfer", "");
  if (curve == "arib-std-b67") format.signal.curve = ColorSignal::Curve::kHlg;
  if (curve == "smpte2084") format.signal.curve = ColorSignal::Curve::kPq;
}

// The matrix comes as rows of a label and three numbers. It shows (x, y) at (ax + cy, bx + dy).
int OrientationOf(const std::string& display_matrix) {
  std::string label;
  double a = 1, b = 0, c = 0, d = 1, unused = 0;
  std::istringstream(display_matrix) >> label >> a >> b >> unused >> label >> c >> d;
  if (std::abs(a) >= std::abs(b)) return d >= 0 ? (a >= 0 ? 1 : 2) : (a < 0 ? 3 : 4);
  return b > 0 ? (c > 0 ? 5 : 6) : (c < 0 ? 7 : 8);
}

VideoStream ReadStream(const Json& json) {
  VideoStream stream{.index = json.at("index"),
                     .frame_rate = Ratio(json, "avg_frame_rate"),
                     .tick = Ratio(json, "time_base")};
  std::istringstream(json.value("nb_read_packets", json.value("nb_frames", ""))) >>
      stream.frame_count;
  FrameFormat& format = stream.format;
  format.width = json.value("width", 0);
  format.height = json.value("height", 0);
  const double aspect = Ratio(json, "sample_aspect_ratio");
  if (aspect >= 0.25 && aspect <= 4) format.pixel_aspect = aspect;
  ReadSamples(json, stream);
  ReadColors(json, format);
  for (const Json& side : json.value("side_data_list", Json::array())) {
    if (side.contains("displaymatrix")) format.orientation = OrientationOf(side["displaymatrix"]);
    stream.is_panorama |= side.value("projection", "") == "equirectangular";
  }
  return stream;
}

absl::StatusOr<std::vector<VideoStream>> Probe(const fs::path& video, bool count_frames,
                                               const std::function<bool()>& cancelled) {
  std::string text;
  ToolRun run{{"ffprobe", "-select_streams", "V", "-show_streams", "-of", "json"},
              "ffmpeg",
              cancelled,
              [&](std::string_view piece) { text += piece; }};
  if (count_frames) run.command.emplace_back("-count_packets");
  Append(run.command, VideoInputArguments(video));
  const absl::Status status = RunTool(run).status();
  RETURN_IF_ERROR(absl::IsInvalidArgument(status) ? NotAVideo() : status);
  const auto read = [](const Json& top) -> absl::StatusOr<std::vector<VideoStream>> {
    std::vector<VideoStream> streams;
    for (const Json& json : top.at("streams")) streams.push_back(ReadStream(json));
    const auto area = [](const VideoStream& s) {
      return int64_t{s.format.width} * s.format.height;
    };
    const int64_t largest = streams.empty() ? 0 : area(std::ranges::max(streams, {}, area));
    if (largest <= 0) return NotAVideo();
    if (largest > kMaxVideoPixels) {
      return absl::InvalidArgumentError(
          absl::StrFormat("its frames are past the limit of %d megapixels. Reduce it.",
                          kMaxVideoPixels / 1'000'000));
    }
    std::erase_if(streams, [&](const VideoStream& stream) { return area(stream) < largest; });
    return streams;
  };
  return ReadJson(text, "ffprobe's answer", "Export the video again.", read);
}

}  // namespace

absl::StatusOr<std::vector<VideoStream>> ProbeVideo(const fs::path& video,
                                                    const std::function<bool()>& cancelled) {
  ASSIGN_OR_RETURN(std::vector<VideoStream> streams,
                   Probe(video, /*count_frames=*/false, cancelled));
  // Counting reads the whole file, and most files say how many they have.
  if (streams[0].frame_count <= 0) {
    ASSIGN_OR_RETURN(streams, Probe(video, /*count_frames=*/true, cancelled));
  }
  std::erase_if(streams, [](const VideoStream& stream) { return stream.frame_count <= 0; });
  if (streams.empty()) return NotAVideo();
  return streams;
}

std::vector<VideoPart> DivideVideo(const fs::path& video, const VideoStream& stream, int count,
                                   const std::function<bool()>& cancelled) {
  // Only these have an index to seek by.
  if (count < 2 || !HasExtension(video, ".mp4 .mov .m4v .mkv .webm")) return {};
  std::string text;
  ToolRun run{{"ffprobe", "-select_streams", std::to_string(stream.index), "-show_entries",
               "packet=pts,flags", "-of", "csv=p=0"},
              "ffmpeg",
              cancelled,
              [&](std::string_view piece) { text += piece; }};
  Append(run.command, VideoInputArguments(video));
  if (!RunTool(run).ok()) return {};
  std::map<int64_t, bool> is_key;  // By tick.
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> fields = absl::StrSplit(line, ',');
    if (absl::StrContains(fields.second, 'D')) continue;  // Trimmed away by an edit.
    int64_t tick = 0;
    if (!absl::SimpleAtoi(fields.first, &tick) ||
        !is_key.emplace(tick, absl::StrContains(fields.second, 'K')).second)
      return {};
  }
  std::vector<VideoPart> parts;
  for (int frame = 0; const auto& [tick, key] : is_key) {
    if (frame == 0 || (key && size_t(frame) * count >= parts.size() * is_key.size()))
      parts.push_back({.first_frame = frame, .first_tick = tick});
    parts.back().last_tick = tick;
    ++parts.back().frames;
    ++frame;
  }
  return parts;
}

// A playlist under a video's name could otherwise make FFmpeg read other files, or the network.
std::vector<std::string> VideoInputArguments(const fs::path& video) {
  return {"-v",
          "error",
          "-protocol_whitelist",
          "file",
          "-format_whitelist",
          "mov,matroska,avi,mpegts",
          "-i",
          "file:" + video.string()};
}

}  // namespace splatkiln
