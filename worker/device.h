#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace splatkiln {

class Backend;

// The worker's one GPU, or its cores. One job holds it at a time, first come first served.
class Device {
 public:
  struct Description {
    std::string backend;  // "cuda" or "cpu". Empty while "auto" is undecided.
    std::string name;
    std::string fallback;  // Why "auto" did not get CUDA.
    absl::Status health;
    absl::Duration busy_time;  // Of the jobs that have released it.
  };

  // `backend` is "auto", "cuda" or "cpu".
  Device(std::string backend, int index);
  ~Device();

  // Takes a good part of a second for CUDA. Run it on a thread while the first job loads.
  void Open();
  Description Describe();

  // Waits until the device is open, for work so small that it may run beside another job's.
  absl::StatusOr<Backend*> Share(const std::function<bool()>& stopped);
  // Waits until the device is open and free. `on_queued` is called first if another job has it.
  // CANCELLED once `stopped` is true, or if the device has failed.
  absl::StatusOr<Backend*> Acquire(const std::function<bool()>& stopped,
                                   const std::function<void()>& on_queued);
  // After a `fault`, no job gets the device again.
  void Release(const absl::Status& fault = absl::OkStatus());
  // Makes the waiting jobs look at `stopped`.
  void Interrupt();

 private:
  const std::string requested_;
  const int index_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Backend> backend_;
  Description description_;
  std::list<int> queue_;  // The first holds the device, or is about to.
  absl::Time acquired_;
};

}  // namespace splatkiln
