// Owners of the CUDA runtime's objects, and its errors as statuses.
#pragma once

#include <cuda_runtime.h>

#include <memory>

#include "absl/status/status.h"
#include "common/status_macros.h"

namespace splatkiln::gpu {

// RESOURCE_EXHAUSTED for want of memory, else INTERNAL.
absl::Status ToStatus(cudaError_t error);
#define CUDA_TRY(...) RETURN_IF_ERROR(::splatkiln::gpu::ToStatus(__VA_ARGS__))

// Waits for the stream, and reports any error of the work that this thread has queued.
absl::Status Finish(cudaStream_t stream);

// Queues a copy in either direction.
template <typename T>
absl::Status Copy(cudaStream_t stream, const T* from, size_t count, T* to) {
  return ToStatus(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream));
}

// Copies to the host, and waits for that.
template <typename T>
absl::Status Fetch(cudaStream_t stream, const T* from, size_t count, T* to) {
  RETURN_IF_ERROR(Copy(stream, from, count, to));
  return Finish(stream);
}

struct Destroy {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
  void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
};
using Stream = std::unique_ptr<CUstream_st, Destroy>;
using Event = std::unique_ptr<CUevent_st, Destroy>;
absl::StatusOr<Stream> MakeStream();
absl::StatusOr<Event> MakeEvent(unsigned flags = cudaEventDisableTiming);

// The bytes that a job may plan on: the worker's DeviceMemory, or `job_limit` if that is not zero.
absl::StatusOr<size_t> RoomOnCard(size_t job_limit);

// The share of that which one session may hold.
struct MemoryBudget {
  size_t limit = 0;
  size_t used = 0;
  size_t peak = 0;
  size_t peak_on_card = 0;  // Of the whole card, contexts included.

  void NotePeaks();
};

// Device memory, counted against a budget that must outlive it.
class Buffer {
 public:
  // Makes room for `bytes`. If that takes new memory, the content is lost.
  absl::Status Reserve(MemoryBudget& budget, size_t bytes);
  void Release() { memory_.reset(); }

  size_t size() const { return memory_ ? memory_.get_deleter().bytes : 0; }
  template <typename T = char>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Free {
    MemoryBudget* budget;
    size_t bytes;
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Free> memory_;
};

// Hands out consecutive arrays of one buffer.
class Carver {
 public:
  explicit Carver(char* base) : base_(reinterpret_cast<uintptr_t>(base)) {}

  template <typename T>
  void Take(T*& array, size_t count) {
    constexpr size_t kAlignment = 256;
    array = reinterpret_cast<T*>(base_ + used_);
    used_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
  }
  size_t used() const { return used_; }

 private:
  uintptr_t base_;
  size_t used_ = 0;
};

// Runs layout(Carver&) twice: to measure it, and to point its arrays into `buffer`.
template <typename Layout>
absl::Status Carve(MemoryBudget& budget, Buffer& buffer, const Layout& layout) {
  Carver measure(nullptr);
  layout(measure);
  RETURN_IF_ERROR(buffer.Reserve(budget, measure.used()));
  Carver carver(buffer.data());
  layout(carver);
  return absl::OkStatus();
}

}  // namespace splatkiln::gpu
