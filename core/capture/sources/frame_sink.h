#pragma once

#include <deque>
#include <filesystem>
#include <future>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/bytes.h"
#include "core/capture/sources/video_streams.h"
#include "core/capture/video/frame_picker.h"

namespace splatkiln {

// Takes FFmpeg's output on the calling thread, which only copies and picks. Other threads
// summarise each frame, and save the chosen ones.
class FrameSink {
 public:
  // It gets every `step`th frame of the stream from `first_index` on. `sinks` work side by side.
  FrameSink(const VideoStream& stream, int first_index, int step, int sinks,
            std::filesystem::path folder);

  void Add(std::string_view bytes);
  absl::Status Finish();

  const absl::Status& status() const { return status_; }
  int next_index() const { return next_index_; }
  int frames_saved() const { return saved_; }

 private:
  struct Frame {
    std::shared_ptr<Bytes> bytes;
    int index = 0;
  };
  template <typename Result>
  struct Task {
    Frame frame;  // Outlives the thread, which the future's destructor waits for.
    std::future<Result> result;
  };

  std::shared_ptr<Bytes> FreeBuffer();
  void PickOldest();
  void SaveBest();
  void AwaitOldestSave();

  const VideoStream stream_;
  const int step_;
  const size_t most_saving_;
  const std::filesystem::path folder_;
  FramePicker picker_;
  std::vector<std::shared_ptr<Bytes>> buffers_;
  std::shared_ptr<Bytes> filling_;
  size_t filled_ = 0;
  int next_index_;
  Frame best_;
  std::deque<Task<FrameSummary>> summarizing_;
  std::deque<Task<absl::Status>> saving_;
  int saved_ = 0;
  absl::Status status_;
};

}  // namespace splatkiln
