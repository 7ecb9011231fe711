#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace splatkiln {

// The one budget of a card's memory, which every allocation of a worker's jobs counts against.
//
// Only one job holds the device at a time, and others keep a little there for a moment, as while
// they are scored. So a job plans on the whole budget, and waits where that is not yet free.
class DeviceMemory {
 public:
  static DeviceMemory& OfProcess();

  void Limit(size_t bytes);
  // What a job may plan on, now that the card has `free` bytes.
  size_t Room(size_t free);

  // `held` is what the caller has already. False if others did not make room in time.
  bool Take(size_t bytes, size_t held,
            std::chrono::milliseconds patience = std::chrono::minutes(1));
  void Give(size_t bytes);

 private:
  std::mutex mutex_;
  std::condition_variable given_;
  size_t limit_ = SIZE_MAX, room_ = SIZE_MAX, used_ = 0;
};

}  // namespace splatkiln
