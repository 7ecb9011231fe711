#include <algorithm>
#include <utility>

#include "cuda/train/photo_cache.cuh"

namespace splatkiln::gpu {

PhotoBytes PhotoAt(const Photo& photo, const char* memory) {
  const auto next = [&](const std::vector<uint8_t>& plane) {
    const char* start = std::exchange(memory, memory + plane.size());
    return plane.empty() ? nullptr : reinterpret_cast<const uint8_t*>(start);
  };
  return {photo.width,
          photo.height,
          next(photo.rgb),
          next(photo.alpha),
          next(photo.weight),
          next(photo.shift),
          {photo.depths.width, photo.depths.height, next(photo.depths.bytes)}};
}

absl::Status CopyPhoto(const Photo& photo, char* memory, cudaStream_t stream, Uploader* uploader) {
  for (const auto* part :
       {&photo.rgb, &photo.alpha, &photo.weight, &photo.shift, &photo.depths.bytes}) {
    if (part->empty()) continue;
    RETURN_IF_ERROR(uploader != nullptr ? uploader->Copy(*part, memory, stream)
                                        : Copy(stream, reinterpret_cast<const char*>(part->data()),
                                               part->size(), memory));
    memory += part->size();
  }
  return absl::OkStatus();
}

absl::Status PhotoCache::Reset(size_t room) {
  size_t total = 0, largest = 0;
  for (const View& view : views_) {
    total += view.PixelBytes();
    largest = std::max(largest, view.PixelBytes());
  }
  const size_t slot_bytes = total <= room ? 0 : largest;
  outruns_decoding_ =
      total > room && std::ranges::any_of(views_, [](const View& view) { return !!view.source; });
  slots_in_use_.clear();
  slots_.resize(std::max<size_t>(kFewestSlots, outruns_decoding_ ? room / 2 / largest : 0));
  ring_ = {std::vector<int64_t>(views_.size(), -std::ssize(slots_))};
  size_t used = slots_.size() * slot_bytes, count = 0;
  while (count < views_.size() && (used += views_[count].PixelBytes()) <= room) ++count;

  expected_ = {};
  resident_.assign(count, {});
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
  return clock_.Reset();
}

void PhotoCache::Expect(absl::Span<const Step> steps) {
  const bool as_expected = steps.data() == expected_.data() && steps.size() == expected_.size();
  expected_ = steps.subspan(1);
  if (as_expected) return;
  clock_.BeginRun();
  std::vector<bool> loaded(resident_.size());
  for (size_t i = 0; i < loaded.size(); ++i) loaded[i] = resident_[i].photo.has_value();
  Ring ring = ring_;
  std::vector<const View*> to_copy;
  const auto acquire = [&](int view) {
    const bool stays = size_t(view) < loaded.size();
    if (stays ? loaded[view] : Holds(ring, view)) return;
    to_copy.push_back(&views_[view]);
    if (stays) {
      loaded[view] = true;
    } else {
      ring.filling_of_view[view] = ring.fillings++;
    }
  };
  for (const absl::Span<const Step> run : {steps, absl::MakeConstSpan(later_)}) {
    for (const Step& step : run) {
      acquire(step.view);
      if (step.surface.HasPatches()) acquire(step.surface.neighbor);
    }
  }
  ahead_.Expect(std::move(to_copy));
}

absl::StatusOr<PhotoBytes> PhotoCache::Acquire(int view, cudaStream_t stream) {
  for (const Slot* slot : slots_in_use_) CUDA_TRY(cudaEventRecord(slot->released.get(), stream));
  slots_in_use_.clear();
  if (!outruns_decoding_) return AcquireAlso(view, stream);
  RETURN_IF_ERROR(clock_.EndStep(stream));
  ASSIGN_OR_RETURN(const PhotoBytes photo, AcquireAlso(view, stream));
  RETURN_IF_ERROR(clock_.BeginStep(stream));
  return photo;
}

absl::StatusOr<PhotoBytes> PhotoCache::AcquireAlso(int view, cudaStream_t stream) {
  const bool stays = size_t(view) < resident_.size();
  if (stays && resident_[view].photo) return *resident_[view].photo;
  if (!stays && Holds(ring_, view)) return UseSlot(view).photo;
  ASSIGN_OR_RETURN(const HeldPhoto pixels, ahead_.Take(views_[view]));
  const Photo& photo = *pixels;
  char* memory = nullptr;
  if (stays) {
    memory = resident_[view].memory;
    resident_[view].photo = PhotoAt(photo, memory);
  } else {
    ring_.filling_of_view[view] = ring_.fillings++;
    Slot& slot = UseSlot(view);
    memory = slot.memory;
    slot.photo = PhotoAt(photo, memory);
    CUDA_TRY(cudaStreamWaitEvent(copy_stream_.get(), slot.released.get()));
  }
  RETURN_IF_ERROR(CopyPhoto(photo, memory, copy_stream_.get(), &uploader_));
  CUDA_TRY(cudaEventRecord(copied_.get(), copy_stream_.get()));
  CUDA_TRY(cudaStreamWaitEvent(stream, copied_.get()));
  return PhotoAt(photo, memory);
}

}  // namespace splatkiln::gpu
