#include "core/capture/sources/video_frames.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/files.h"
#include "common/input_limits.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "core/capture/sources/external_tool.h"
#include "core/capture/sources/frame_sink.h"
#include "core/capture/sources/video_streams.h"

namespace splatkiln {
namespace {

absl::Status CheckLength(int frames) {
  if (frames <= kMaxVideoFrames) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the video has %d frames, and the limit is %d. Cut it shorter.", frames, kMaxVideoFrames));
}

struct Extracted {
  int seen = 0, saved = 0;
  bool damaged = false;
};

// One pipe carries large frames far slower than the cores decode them, so each part has its own.
class Extractor {
 public:
  Extractor(const fs::path& video, const VideoStream& stream, const fs::path& folder,
            const PrepareOptions& options)
      : video_(video), stream_(stream), folder_(folder), options_(options) {}

  absl::StatusOr<Extracted> Whole() {
    RETURN_IF_ERROR(MakeFolders(folder_));
    return Decode(nullptr, /*lanes=*/1);
  }

  // Fails unless each part has just the frames that the file lists, as their names depend on that.
  absl::StatusOr<Extracted> InParts(const std::vector<VideoPart>& parts) {
    constexpr size_t kFramesInLane = 40;  // The decoder's and the sink's.
    RETURN_IF_ERROR(MakeFolders(folder_));
    const int lanes = std::max<int>(
        1, std::min<size_t>({parts.size(), std::thread::hardware_concurrency() / 2,
                             HostMemoryLimit() / 4 / kFramesInLane / stream_.format.FrameBytes()}));
    std::vector<absl::StatusOr<Extracted>> results(parts.size());
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t i = next++; i < parts.size(); i = next++) results[i] = Decode(&parts[i], lanes);
    };
    std::vector<std::future<void>> others(lanes - 1);
    for (auto& other : others) other = std::async(std::launch::async, work);
    work();
    for (auto& other : others) other.get();

    Extracted all;
    for (size_t i = 0; i < parts.size(); ++i) {
      ASSIGN_OR_RETURN(const Extracted part, results[i]);
      if (part.damaged || part.seen != FirstTakenFrom(parts[i].first_frame + parts[i].frames))
        return absl::DataLossError("a part has other frames than are listed");
      all = {part.seen, all.saved + part.saved};
    }
    return all;
  }

 private:
  int FirstTakenFrom(int frame) const { return CeilDiv(frame, step_) * step_; }

  // No filter touches the colours, since FFmpeg's releases differ in what they do to them.
  std::vector<std::string> Command(const VideoPart* part, int lanes) const {
    std::vector<std::string> command = {"ffmpeg", "-hide_banner", "-noautorotate"};
    std::string filters;
    if (part != nullptr) {
      const unsigned threads = std::clamp(2 * std::thread::hardware_concurrency() / lanes, 1U, 16U);
      Append(command, {"-threads", std::to_string(threads), "-copyts"});
      if (part->first_frame > 0) {
        Append(command, {"-noaccurate_seek", "-seek_timestamp", "1", "-ss",
                         absl::StrFormat("%f", double(part->first_tick) * stream_.tick)});
      }
      absl::StrAppendFormat(&filters, "trim=start_pts=%d:end_pts=%d,", part->first_tick,
                            part->last_tick + 1);
    }
    filters += "bwdif=mode=send_frame:deint=interlaced,";
    // With a varying rate, two frames could share a tick of the output, which FFmpeg calls an
    // error.
    absl::StrAppendFormat(&filters, "select='not(mod(n+%d,%d))',setpts=N*100/TB",
                          part != nullptr ? part->first_frame : 0, step_);
    Append(command, VideoInputArguments(video_));
    Append(command,
           {"-map", absl::StrCat("0:", stream_.index), "-vf", filters, "-fps_mode", "passthrough",
            "-s", absl::StrCat(stream_.format.width, "x", stream_.format.height), "-pix_fmt",
            stream_.pixel_format, "-f", "rawvideo", "pipe:1"});
    return command;
  }

  absl::StatusOr<Extracted> Decode(const VideoPart* part, int lanes) {
    FrameSink sink(stream_, part != nullptr ? FirstTakenFrom(part->first_frame) : 0, step_, lanes,
                   folder_);
    const auto failure = [&] {
      return sink.status().ok() ? CheckLength(sink.next_index() - step_) : sink.status();
    };
    const absl::StatusOr<std::string> complaints =
        RunTool({Command(part, lanes), "ffmpeg",
                 [&] { return !failure().ok() || !CheckCancelled(options_.cancelled).ok(); },
                 [&](std::string_view bytes) {
                   const int before = sink.next_index();
                   sink.Add(bytes);
                   CountFrames(sink.next_index() - before);
                 }});
    RETURN_IF_ERROR(failure());
    RETURN_IF_ERROR(complaints.status());
    RETURN_IF_ERROR(sink.Finish());
    return Extracted{sink.next_index(), sink.frames_saved(), !complaints->empty()};
  }

  void CountFrames(int count) {
    const int percent = std::min(100, 100 * (seen_ += count) / stream_.frame_count);
    if (std::this_thread::get_id() == caller_ && std::exchange(reported_, percent) != percent)
      options_.Report("choosing frames", percent / 100.0);
  }

  const fs::path& video_;
  const VideoStream& stream_;
  const fs::path& folder_;
  const PrepareOptions& options_;
  // 25 frames a second are choice enough, unless that leaves few.
  const int step_ =
      std::max(1, int(std::min(stream_.frame_rate / 24.9, stream_.frame_count / 600.0)));
  const std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<int> seen_ = 0;
  int reported_ = -1;
};

absl::StatusOr<Extracted> Extract(const fs::path& video, const VideoStream& stream,
                                  const fs::path& folder, const PrepareOptions& options,
                                  size_t part_bytes) {
  // Not by the number of cores, or machines would differ in the frames that they choose.
  constexpr size_t kMostParts = 16;
  const size_t count =
      std::min(kMostParts, stream.frame_count * stream.format.FrameBytes() / part_bytes);
  const std::vector<VideoPart> parts = DivideVideo(video, stream, int(count), options.cancelled);
  if (parts.size() > 1) {
    absl::StatusOr<Extracted> extracted = Extractor(video, stream, folder, options).InParts(parts);
    if (extracted.ok()) return extracted;
    RemoveTree(folder);
  }
  return Extractor(video, stream, folder, options).Whole();
}

absl::Status ExtractStream(const fs::path& video, const VideoStream& stream, const fs::path& folder,
                           const std::string& name, const PrepareOptions& options,
                           size_t part_bytes, std::vector<std::string>& notes) {
  RETURN_IF_ERROR(CheckLength(stream.frame_count));
  ASSIGN_OR_RETURN(const Extracted frames, Extract(video, stream, folder, options, part_bytes));
  if (frames.seen == 0) {
    return absl::InvalidArgumentError("no frame can be decoded. Export it again.");
  }
  notes.push_back(absl::StrFormat("%d of the %d frames of %s are used.", frames.saved,
                                  std::min(frames.seen, stream.frame_count), name));
  if (frames.damaged) notes.push_back(name + " is damaged or cut short, so frames may be missing.");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExtractFrames(const fs::path& video,
                                                       const fs::path& folder,
                                                       const PrepareOptions& options,
                                                       size_t part_bytes) {
  ASSIGN_OR_RETURN(const std::vector<VideoStream> streams, ProbeVideo(video, options.cancelled));
  const bool has_several = streams.size() > 1;
  if (HasExtension(video, ".insv .360 .osv") ||
      (has_several && streams[0].format.width == streams[0].format.height)) {
    return absl::InvalidArgumentError(
        "this is a 360 camera's own file, whose lenses are not yet stitched. Export it from the "
        "camera's app as an MP4.");
  }
  std::vector<std::string> notes;
  for (size_t i = 0; i < streams.size(); ++i) {
    const std::string name = video.filename();
    const std::string lens = absl::StrCat("lens", i + 1);
    RETURN_IF_ERROR(ExtractStream(video, streams[i], has_several ? folder / lens : folder,
                                  has_several ? absl::StrCat(name, " (", lens, ")") : name, options,
                                  part_bytes, notes));
  }
  return notes;
}

}  // namespace splatkiln
