#pragma once

#include <array>
#include <memory>

#include "absl/types/span.h"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

// Copies to the device by way of a few pinned buffers, which several cores fill. The driver does
// the same for pageable memory, but on one core.
class Uploader {
 public:
  // It has read all the bytes when it returns. Their copy is queued on `stream`.
  absl::Status Copy(absl::Span<const uint8_t> bytes, char* to, cudaStream_t stream);

 private:
  struct FreePinned {
    void operator()(char* memory) const { cudaFreeHost(memory); }
  };

  std::unique_ptr<char, FreePinned> pinned_;
  std::array<Event, 3> sent_;  // For each buffer.
  size_t next_ = 0;
};

}  // namespace splatkiln::gpu
