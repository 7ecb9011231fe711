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

PhotosAhead::~PhotosAhead() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void PhotosAhead::Expect(std::vector<const View*> views) {
  constexpr size_t kPhotosPerCore = 3;
  std::erase_if(views, [](const View* view) { return !view->source; });
  const std::lock_guard lock(mutex_);
  const size_t kept =
      std::ranges::mismatch(views, queue_, {}, {}, &Expected::view).in1 - views.begin();
  queue_.resize(kept);
  begun_ = std::min(begun_, kept);
  if (views.empty()) return;
  for (size_t i = kept; i < views.size(); ++i)
    queue_.push_back(std::make_shared<Expected>(Expected{views[i]}));

  const size_t cores = tbb::info::default_concurrency();
  const size_t largest = std::ranges::max(views, {}, &View::PixelBytes)->PixelBytes();
  most_begun_ = std::clamp<size_t>(HostMemoryLimit() / 8 / largest, 1, kPhotosPerCore * cores);
  while (threads_.size() < std::min({cores, most_begun_, views.size()}))
    threads_.emplace_back([this] { Work(); });
  has_work_.notify_all();
}

absl::StatusOr<HeldPhoto> PhotosAhead::Take(const View& view) {
  // Only this thread changes the queue itself.
  if (queue_.empty() || queue_.front()->view != &view) return view.Pixels();
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Expected> next = queue_.front();
  decoded_.wait(lock, [&] { return next->photo.has_value(); });
  queue_.pop_front();
  --begun_;
  has_work_.notify_one();
  return std::move(next->photo).value();
}

void PhotosAhead::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return ending_ || begun_ < std::min(queue_.size(), most_begun_); });
    if (ending_) return;
    const std::shared_ptr<Expected> expected = queue_[begun_++];
    lock.unlock();
    absl::StatusOr<HeldPhoto> photo = Decode(*expected->view);
    lock.lock();
    expected->photo = std::move(photo);
    decoded_.notify_one();
  }
}

}  // namespace splatkiln
