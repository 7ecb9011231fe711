#include "core/capture/photos_ahead.h"

#include <tbb/info.h>

#include <algorithm>
#include <utility>

#include "common/memory_limit.h"

namespace splatkiln {
namespace {

// An exception must not leave a thread.
absl::StatusOr<HeldPhoto> Decode(const View& view) {
  try {
    return view.Pixels();
  } catch (const std::exception& error) {
    return absl::UnknownError(view.name + ": " + error.what());
  }
}

}  // namespace

PhotosAhead::PhotosAhead(std::vector<const View*> views) : views_(std::move(views)) {
  std::erase_if(views_, [](const View* view) { return !view->source; });
  if (views_.empty()) return;
  constexpr size_t kPhotosPerCore = 3;
  const size_t cores = tbb::info::default_concurrency();
  size_t largest = 1;
  for (const View* view : views_) largest = std::max(largest, view->PixelBytes());
  window_ = std::clamp<size_t>(HostMemoryLimit() / 8 / largest, 1, kPhotosPerCore * cores);
  while (threads_.size() < std::min({cores, window_, views_.size()}))
    threads_.emplace_back([this] { Work(); });
}

PhotosAhead::~PhotosAhead() {
  {
    const std::lock_guard lock(mutex_);
    begun_ = views_.size();
  }
  has_room_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

absl::StatusOr<HeldPhoto> PhotosAhead::Take(const View& view) {
  if (taken_ == views_.size() || views_[taken_] != &view) return view.Pixels();
  std::unique_lock lock(mutex_);
  decoded_.wait(lock, [&] { return ready_.contains(taken_); });
  has_room_.notify_one();
  return std::move(ready_.extract(taken_++).mapped());
}

void PhotosAhead::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_room_.wait(lock, [&] { return begun_ == views_.size() || begun_ < taken_ + window_; });
    if (begun_ == views_.size()) return;
    const size_t place = begun_++;
    lock.unlock();
    absl::StatusOr<HeldPhoto> photo = Decode(*views_[place]);
    lock.lock();
    ready_.emplace(place, std::move(photo));
    if (place == taken_) decoded_.notify_one();
  }
}

}  // namespace splatkiln
