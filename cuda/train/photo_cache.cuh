#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/backend/backend.h"
#include "core/capture/photos_ahead.h"
#include "core/math/photo_sample.h"
#include "cuda/runtime/runtime.cuh"
#include "cuda/train/step_clock.cuh"
#include "cuda/train/uploader.cuh"

namespace splatkiln::gpu {

// Where the photo's bytes lie once CopyPhoto has put them at `memory`.
PhotoBytes PhotoAt(const Photo& photo, const char* memory);
absl::Status CopyPhoto(const Photo& photo, char* memory, cudaStream_t stream,
                       Uploader* uploader = nullptr);

// Keeps as many training photos on the device as fit, and streams the rest through a few slots.
// Each is copied when first wanted, on a stream of its own, while earlier steps still run. If some
// are decoded on demand, half of the room is slots, so that steps can use the latest photos again.
class PhotoCache {
 public:
  PhotoCache(absl::Span<const View> views, MemoryBudget& budget) : views_(views), budget_(budget) {}

  // Starts again with about `room` bytes, or the least that streaming needs. No work may be queued.
  absl::Status Reset(size_t room);
  size_t bytes() const { return memory_.size(); }
  bool streams_all() const { return resident_.empty() && slots_.size() == kFewestSlots; }
  // As in SessionStatus.
  int latest_photos() const { return outruns_decoding_ ? int(slots_.size()) - kFewestSlots : 0; }
  double step_seconds() const { return clock_.seconds(); }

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
  static constexpr int kFewestSlots = 3;

  struct Resident {
    char* memory;
    std::optional<PhotoBytes> photo;  // Once it is loaded.
  };
  struct Slot {
    char* memory;
    PhotoBytes photo;
    Event released;
  };
  // The slots are filled in a ring.
  struct Ring {
    std::vector<int64_t> filling_of_view;  // The last that held it.
    int64_t fillings = 0;
  };

  // Not the oldest, which the same step's second photo would replace.
  bool Holds(const Ring& ring, int view) const {
    return ring.fillings - ring.filling_of_view[view] < std::ssize(slots_);
  }
  Slot& UseSlot(int view) {
    return *slots_in_use_.emplace_back(&slots_[ring_.filling_of_view[view] % slots_.size()]);
  }

  absl::Span<const View> views_;
  MemoryBudget& budget_;
  Buffer memory_;
  std::vector<Resident> resident_;  // The first views.
  std::vector<Slot> slots_;
  Ring ring_;
  bool outruns_decoding_ = false;
  StepClock clock_;
  std::vector<Slot*> slots_in_use_;
  Uploader uploader_;
  Stream copy_stream_;
  Event copied_;
  absl::Span<const Step> expected_;  // By the next call of Expect.
  std::vector<Step> later_;
  PhotosAhead ahead_;
};

}  // namespace splatkiln::gpu
