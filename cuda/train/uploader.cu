#include "common/parallel_copy.h"
#include "cuda/train/uploader.cuh"

namespace splatkiln::gpu {

absl::Status Uploader::Copy(absl::Span<const uint8_t> bytes, char* to, cudaStream_t stream) {
  constexpr size_t kBufferBytes = 2 << 20;
  if (pinned_ == nullptr) {
    for (Event& event : sent_) {
      ASSIGN_OR_RETURN(event, MakeEvent());
    }
    char* memory = nullptr;
    CUDA_TRY(cudaMallocHost(&memory, sent_.size() * kBufferBytes));
    pinned_.reset(memory);
  }
  for (size_t start = 0; start < bytes.size(); start += kBufferBytes) {
    const absl::Span<const uint8_t> piece = bytes.subspan(start, kBufferBytes);
    const size_t index = next_++ % sent_.size();
    char* buffer = pinned_.get() + index * kBufferBytes;
    CUDA_TRY(cudaEventSynchronize(sent_[index].get()));
    ParallelCopy(piece.data(), piece.size(), buffer);
    CUDA_TRY(cudaMemcpyAsync(to + start, buffer, piece.size(), cudaMemcpyHostToDevice, stream));
    CUDA_TRY(cudaEventRecord(sent_[index].get(), stream));
  }
  return absl::OkStatus();
}

}  // namespace splatkiln::gpu
