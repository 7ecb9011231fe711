#include "core/capture/sources/frame_sink.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/capture/capture.h"
#include "core/image/exif.h"

namespace splatkiln {
namespace {

constexpr size_t kMostSummarizing = 4;

absl::Status SaveFrame(const VideoStream& stream, const char* frame, const fs::path& path) {
  constexpr int kQuality = 95;
  ASSIGN_OR_RETURN(std::string jpeg, EncodeJpeg(FrameToPhoto(stream.format, frame), kQuality));
  if (stream.is_panorama) MarkAsPanorama(jpeg);
  return WriteAt(path, 0, jpeg);
}

size_t MostSaving(const FrameFormat& format) {
  constexpr size_t kMostPixels = 140'000'000;  // Saving a frame takes some 25 bytes a pixel.
  return std::min<size_t>(std::thread::hardware_concurrency(),
                          kMostPixels / (size_t(format.width) * format.height));
}

}  // namespace

FrameSink::FrameSink(const VideoStream& stream, int first_index, int step, int sinks,
                     fs::path folder)
    : stream_(stream),
      step_(step),
      most_saving_(MostSaving(stream.format) / sinks),
      folder_(std::move(folder)),
      picker_(stream.frame_count / step),
      next_index_(first_index) {}

void FrameSink::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    if (filled_ == 0) filling_ = FreeBuffer();
    const size_t count = bytes.copy(filling_->data() + filled_, filling_->size() - filled_);
    bytes.remove_prefix(count);
    filled_ += count;
    if (filled_ < filling_->size()) return;
    filled_ = 0;
    auto summary = std::async(std::launch::async, SummarizeFrame, stream_.format, filling_->data());
    summarizing_.push_back({{std::move(filling_), next_index_}, std::move(summary)});
    next_index_ += step_;
    if (summarizing_.size() > kMostSummarizing) PickOldest();
  }
}

absl::Status FrameSink::Finish() {
  while (!summarizing_.empty()) PickOldest();
  if (picker_.EndStretch()) SaveBest();
  while (!saving_.empty()) AwaitOldestSave();
  return status_;
}

// Fresh memory would cost more in page faults than the copy does.
std::shared_ptr<Bytes> FrameSink::FreeBuffer() {
  for (const std::shared_ptr<Bytes>& buffer : buffers_) {
    if (buffer.use_count() == 1) return buffer;
  }
  return buffers_.emplace_back(std::make_shared<Bytes>(stream_.format.FrameBytes()));
}

void FrameSink::PickOldest() {
  const FramePicker::Verdict verdict = picker_.Add(summarizing_.front().result.get());
  if (verdict.use_best) SaveBest();
  if (verdict.is_best) best_ = summarizing_.front().frame;
  summarizing_.pop_front();
}

void FrameSink::SaveBest() {
  if (!saving_.empty() && saving_.size() >= most_saving_) AwaitOldestSave();
  saving_.push_back({best_, std::async(std::launch::async, SaveFrame, stream_, best_.bytes->data(),
                                       folder_ / absl::StrFormat("%06d.jpg", best_.index))});
  ++saved_;
}

void FrameSink::AwaitOldestSave() {
  status_.Update(saving_.front().result.get());
  saving_.pop_front();
}

}  // namespace splatkiln
