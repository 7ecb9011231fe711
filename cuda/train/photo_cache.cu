#include <algorithm>
#include <utility>

#include "cuda/train/photo_cache.cuh"

namespace splatkiln::gpu {
namespace {

// A step's two photos, and the next one on its way.
constexpr size_t kFewestSlots = 3;
constexpr size_t kSlotsForRepeats = 32;

size_t LargestOf(absl::Span<const View> views) {
  size_t largest = 0;
  for (const View& view : views) largest = std::max(largest, view.PixelBytes());
  return largest;
}

}  // namespace

PhotoBytes PhotoAt(const Photo& photo, const char* memory) {
  const auto next = [&](const std::vector<uint8_t>& plane) {
    const char* start = std::exchange(memory, memory + plane.size());
    return plane.empty() ? nullptr : reinterpret_cast<const uint8_t*>(start);
  };
  return {photo.width,       photo.height,       next(photo.rgb),
          next(photo.alpha), next(photo.weight), next(photo.shift)};
}

absl::Status CopyPhoto(const Photo& photo, char* memory, cudaStream_t stream) {
  for (const auto* part : {&photo.rgb, &photo.alpha, &photo.weight, &photo.shift}) {
    if (part->empty()) continue;
    CUDA_TRY(cudaMemcpyAsync(memory, part->data(), part->size(), cudaMemcpyHostToDevice, stream));
    memory += part->size();
  }
  return absl::OkStatus();
}

PhotoCache::Occupancy::Place PhotoCache::Occupancy::Use(int view) {
  auto use = std::ranges::find(uses_, view, &LastUse::view);
  const bool was_there = use != uses_.end();
  if (!was_there) use = std::ranges::min_element(uses_, {}, &LastUse::time);
  *use = {view, ++time_};
  return {size_t(use - uses_.begin()), was_there};
}

size_t PhotoCache::RoomForRepeats() const {
  const auto is_on_demand = [](const View& view) { return view.source != nullptr; };
  return std::ranges::any_of(views_, is_on_demand) ? kSlotsForRepeats * LargestOf(views_) : 0;
}

absl::Status PhotoCache::Reset(size_t room) {
  size_t total = 0;
  for (const View& view : views_) total += view.PixelBytes();
  const size_t slot_bytes = LargestOf(views_);
  const size_t slots =
      total <= room ? 0 : std::max(kFewestSlots, std::min(room, RoomForRepeats()) / slot_bytes);
  size_t used = slots * slot_bytes, count = 0;
  while (count < views_.size() && (used += views_[count].PixelBytes()) <= room) ++count;

  expected_ = {};
  resident_.assign(count, {});
  slots_in_use_.clear();
  slots_ = std::vector<Slot>(slots);
  occupancy_ = Occupancy(slots);
  memory_.Release();
  RETURN_IF_ERROR(Carve(budget_, memory_, [&](Carver& carver) {
    for (size_t i = 0; i < count; ++i) carver.Take(resident_[i].memory, views_[i].PixelBytes());
    for (Slot& slot : slots_) carver.Take(slot.memory, slot_bytes);
  }));
  for (Slot& slot : slots_) {
    ASSIGN_OR_RETURN(slot.released, MakeEvent());
  }
  ASSIGN_OR_RETURN(copy_stream_, MakeStream());
  ASSIGN_OR_RETURN(copied_, MakeEvent());
  return absl::OkStatus();
}

void PhotoCache::Expect(absl::Span<const Step> steps) {
  const bool as_expected = steps.data() == expected_.data() && steps.size() == expected_.size();
  expected_ = steps.subspan(1);
  if (as_expected) return;
  // Plays through what AcquireAlso will do.
  std::vector<bool> loaded(resident_.size());
  for (size_t i = 0; i < loaded.size(); ++i) loaded[i] = resident_[i].photo.has_value();
  Occupancy occupancy = occupancy_;
  std::vector<const View*> to_copy;
  const auto acquire = [&](int view) {
    const bool stays = size_t(view) < loaded.size();
    if (stays ? !loaded[view] : !occupancy.Use(view).was_there) to_copy.push_back(&views_[view]);
    if (stays) loaded[view] = true;
  };
  for (const Step& step : steps) {
    acquire(step.view);
    if (step.surface.applies && step.surface.patch > 0) acquire(step.surface.neighbor);
  }
  ahead_.reset();  // Two would hold twice the photos.
  ahead_ = std::make_unique<PhotosAhead>(std::move(to_copy));
}

absl::StatusOr<PhotoBytes> PhotoCache::Acquire(int view, cudaStream_t stream) {
  for (const Slot* slot : slots_in_use_) CUDA_TRY(cudaEventRecord(slot->released.get(), stream));
  slots_in_use_.clear();
  return AcquireAlso(view, stream);
}

absl::StatusOr<PhotoBytes> PhotoCache::AcquireAlso(int view, cudaStream_t stream) {
  if (size_t(view) < resident_.size()) {
    Resident& resident = resident_[view];
    if (!resident.photo) {
      ASSIGN_OR_RETURN(resident.photo, Load(view, resident.memory, stream));
    }
    return *resident.photo;
  }
  const auto [index, was_there] = occupancy_.Use(view);
  Slot& slot = *slots_in_use_.emplace_back(&slots_[index]);
  if (!was_there) {
    CUDA_TRY(cudaStreamWaitEvent(copy_stream_.get(), slot.released.get()));
    ASSIGN_OR_RETURN(slot.photo, Load(view, slot.memory, stream));
  }
  return slot.photo;
}

absl::StatusOr<PhotoBytes> PhotoCache::Load(int view, char* memory, cudaStream_t user) {
  ASSIGN_OR_RETURN(const HeldPhoto photo, ahead_->Take(views_[view]));
  // A copy from pageable memory has read all of it when the call returns.
  RETURN_IF_ERROR(CopyPhoto(*photo, memory, copy_stream_.get()));
  CUDA_TRY(cudaEventRecord(copied_.get(), copy_stream_.get()));
  CUDA_TRY(cudaStreamWaitEvent(user, copied_.get()));
  return PhotoAt(*photo, memory);
}

}  // namespace splatkiln::gpu
