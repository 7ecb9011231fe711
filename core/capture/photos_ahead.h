#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "core/capture/scene.h"

namespace splatkiln {

// Decodes photos on threads of its own, shortly before one thread takes them. It holds a few for
// each core, and never more than an eighth of the host's memory.
class PhotosAhead {
 public:
  // `views` are in the order in which they will be taken, and outlive this. Those whose photos are
  // in memory cost nothing.
  explicit PhotosAhead(std::vector<const View*> views);
  PhotosAhead(const PhotosAhead&) = delete;
  PhotosAhead& operator=(const PhotosAhead&) = delete;
  ~PhotosAhead();

  // View::Pixels. A view that comes out of turn is decoded there and then.
  absl::StatusOr<HeldPhoto> Take(const View& view);

 private:
  void Work();

  std::vector<const View*> views_;
  size_t window_ = 0;

  std::mutex mutex_;
  std::condition_variable decoded_, has_room_;
  size_t taken_ = 0, begun_ = 0;
  std::map<size_t, absl::StatusOr<HeldPhoto>> ready_;
  std::vector<std::thread> threads_;
};

}  // namespace splatkiln
