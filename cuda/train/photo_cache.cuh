#pragma once

#include <array>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/backend/backend.h"
#include "core/capture/photos_ahead.h"
#include "core/math/photo_sample.h"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

// Where the photo's bytes lie once CopyPhoto has put them at `memory`.
PhotoBytes PhotoAt(const Photo& photo, const char* memory);
absl::Status CopyPhoto(const Photo& photo, char* memory, cudaStream_t stream);

// Keeps as many training photos on the device as fit, and streams the rest through a few slots.
// Each is copied when first wanted, on a stream of its own, while earlier steps still run.
class PhotoCache {
 public:
  PhotoCache(absl::Span<const View> views, MemoryBudget& budget) : views_(views), budget_(budget) {}

  // Starts again with about `room` bytes, or the least that streaming needs. No work may be queued.
  absl::Status Reset(size_t room);
  size_t bytes() const { return memory_.size(); }
  bool streams_all() const { return resident_.empty(); }

  // Call it before each step's Acquire, with that step and those that follow, so that the photos
  // which the host does not hold are decoded in time.
  void Expect(absl::Span<const Step> steps);
  // The steps that come after all those of the next Expect.
  void Foresee(absl::Span<const Step> later) { later_.assign(later.begin(), later.end()); }
  // The photo is there for the work queued on `stream` from now until the next call.
  absl::StatusOr<PhotoBytes> Acquire(int view, cudaStream_t stream);
  // A second photo for the same work.
  absl::StatusOr<PhotoBytes> AcquireAlso(int view, cudaStream_t stream);

 private:
  struct Resident {
    char* memory;
    std::optional<PhotoBytes> photo;  // Once it is loaded.
  };
  struct Slot {
    char* memory;
    Event released;
  };

  absl::Span<const View> views_;
  MemoryBudget& budget_;
  Buffer memory_;
  std::vector<Resident> resident_;  // The first views.
  std::array<Slot, 3> slots_{};
  size_t next_slot_ = 0;
  std::vector<Slot*> slots_in_use_;
  Stream copy_stream_;
  Event copied_;
  absl::Span<const Step> expected_;  // By the next call of Expect.
  std::vector<Step> later_;
  PhotosAhead ahead_;
};

}  // namespace splatkiln::gpu
