#pragma once

#include <memory>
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

// Keeps as many training photos on the device as fit, and streams the rest through slots, where
// the last few stay for the steps that repeat them (see ViewOrder).
// Each is copied when first wanted, on a stream of its own, while earlier steps still run.
class PhotoCache {
 public:
  PhotoCache(absl::Span<const View> views, MemoryBudget& budget) : views_(views), budget_(budget) {}

  // Starts again with about `room` bytes, or the least that streaming needs. No work may be queued.
  absl::Status Reset(size_t room);
  // The room that spares the host from decoding a photo for each of its repeats.
  size_t RoomForRepeats() const;
  size_t bytes() const { return memory_.size(); }
  bool streams_all() const { return resident_.empty(); }

  // Call it before each step's Acquire, with that step and those that follow, so that the photos
  // which the host does not hold are decoded in time.
  void Expect(absl::Span<const Step> steps);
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
    PhotoBytes photo;
    Event released;
  };

  // Which view each slot holds. The one that was used longest ago makes way.
  class Occupancy {
   public:
    struct Place {
      size_t slot;
      bool was_there;
    };

    explicit Occupancy(size_t slots = 0) : uses_(slots) {}
    Place Use(int view);

   private:
    struct LastUse {
      int view = -1;
      int64_t time = 0;
    };

    std::vector<LastUse> uses_;
    int64_t time_ = 0;
  };

  absl::StatusOr<PhotoBytes> Load(int view, char* memory, cudaStream_t user);

  absl::Span<const View> views_;
  MemoryBudget& budget_;
  Buffer memory_;
  std::vector<Resident> resident_;  // The first views.
  std::vector<Slot> slots_;
  Occupancy occupancy_;
  std::vector<Slot*> slots_in_use_;
  Stream copy_stream_;
  Event copied_;
  absl::Span<const Step> expected_;  // By the next call of Expect.
  std::unique_ptr<PhotosAhead> ahead_ = std::make_unique<PhotosAhead>(std::vector<const View*>());
};

}  // namespace splatkiln::gpu
