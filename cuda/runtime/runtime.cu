#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/backend/device_memory.h"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {
namespace {

constexpr char kMemoryAdvice[] =
    "Lower --resolution or --max-gaussians, or use a card with more memory.";

}  // namespace

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Else the next Finish would report it again.
  if (error == cudaErrorMemoryAllocation) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("The GPU is out of memory. %s", kMemoryAdvice));
  }
  return absl::InternalError(absl::StrFormat("The GPU failed: %s (%s).", cudaGetErrorString(error),
                                             cudaGetErrorName(error)));
}

absl::Status Finish(cudaStream_t stream) {
  CUDA_TRY(cudaStreamSynchronize(stream));
  return ToStatus(cudaGetLastError());
}

absl::StatusOr<Stream> MakeStream() {
  cudaStream_t stream = nullptr;
  CUDA_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

absl::StatusOr<Event> MakeEvent(unsigned flags) {
  cudaEvent_t event = nullptr;
  CUDA_TRY(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

absl::StatusOr<size_t> RoomOnCard(size_t job_limit) {
  size_t free = 0, total = 0;
  CUDA_TRY(cudaMemGetInfo(&free, &total));
  return std::min(DeviceMemory::OfProcess().Room(free), job_limit > 0 ? job_limit : SIZE_MAX);
}

void MemoryBudget::NotePeaks() {
  peak = std::max(peak, used);
  size_t free = 0, total = 0;
  if (cudaMemGetInfo(&free, &total) == cudaSuccess)
    peak_on_card = std::max(peak_on_card, total - free);
}

absl::Status Buffer::Reserve(MemoryBudget& budget, size_t bytes) {
  if (bytes <= size()) return absl::OkStatus();
  Release();
  if (budget.used + bytes > budget.limit) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("The job needs at least %d MiB of GPU memory, but may use %d. %s",
                        ((budget.used + bytes) >> 20) + 1, budget.limit >> 20, kMemoryAdvice));
  }
  if (!DeviceMemory::OfProcess().Take(bytes, budget.used))
    return ToStatus(cudaErrorMemoryAllocation);
  void* memory = nullptr;
  if (const cudaError_t error = cudaMalloc(&memory, bytes); error != cudaSuccess) {
    DeviceMemory::OfProcess().Give(bytes);
    return ToStatus(error);
  }
  memory_ = {memory, Free{&budget, bytes}};
  budget.used += bytes;
  budget.NotePeaks();
  return absl::OkStatus();
}

void Buffer::Free::operator()(void* memory) const {
  cudaFree(memory);
  budget->used -= bytes;
  DeviceMemory::OfProcess().Give(bytes);
}

}  // namespace splatkiln::gpu
