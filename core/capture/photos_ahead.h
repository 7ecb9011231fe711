#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/capture/scene.h"

namespace splatkiln {

// Decodes photos on threads of its own, shortly before one thread takes them. It holds a few for
// each core, and never more than an eighth of the host's memory.
class PhotosAhead {
 public:
  explicit PhotosAhead(std::vector<const View*> views = {}) { Expect(std::move(views)); }
  PhotosAhead(const PhotosAhead&) = delete;
  PhotosAhead& operator=(const PhotosAhead&) = delete;
  ~PhotosAhead();

  // The views that will be taken from now on, in order. They outlive this. Those whose photos are
  // in memory cost nothing, and as far as they were expected already, no work is lost.
  void Expect(std::vector<const View*> views);
  // View::Pixels. A view that comes out of turn is decoded there and then.
  absl::StatusOr<HeldPhoto> Take(const View& view);

 private:
  struct Expected {
    const View* view;
    std::optional<absl::StatusOr<HeldPhoto>> photo;
  };

  void Work();

  std::mutex mutex_;
  std::condition_variable decoded_, has_work_;
  std::deque<std::shared_ptr<Expected>> queue_;  // Shared with the thread that decodes it.
  size_t begun_ = 0, most_begun_ = 0;            // From the front of the queue.
  bool ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace splatkiln
