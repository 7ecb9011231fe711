// Blending in the order of depth along each pixel's ray, which a turn of the camera cannot change
// (Radl et al. 2024). A tile's splats come nearly in order, and each pixel repairs the rest.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/math/surface.h"

namespace splatkiln {

// What a tile's list is sorted by: the depth where the splat is strongest in the tile, a square of
// `side` pixels whose corner is (x, y).
GS_HOST_DEVICE float DepthInTile(const Pinhole<float>& camera, const Falloff<float>& falloff,
                                 const Facet<float>& facet, int x, int y, int side) {
  const Vec2<float> peak =
      falloff.PeakWithin(PixelCenter<float>(x, y), PixelCenter<float>(x + side - 1, y + side - 1));
  return 1 / facet.InverseDepthAlong(RayThrough(camera, peak));
}

// Holds back a pixel's farthest splats so far. The order is exact unless a splat comes after more
// than kSize that lie behind it. The caller keeps what it needs of each in one of kSlots slots.
class PixelWindow {
 public:
  static constexpr int kSize = 16, kSlots = kSize + 1;
  static constexpr int kNone = -1;

  GS_HOST_DEVICE PixelWindow() {
    GS_UNROLL
    for (int i = 0; i < kSize; ++i) keys_[i] = kVacant | i;
  }

  // For the next splat.
  GS_HOST_DEVICE int free_slot() const { return int(free_slot_); }

  // Takes in the splat at free_slot(). Returns the slot of the one to blend now, or kNone.
  GS_HOST_DEVICE int Push(float inverse_depth) {
    uint32_t bits = 0;
    memcpy(&bits, &inverse_depth, sizeof(bits));
    const uint32_t key = (bits << 1 & kVacant) | free_slot_;  // The sign makes room for a digit.
    const uint32_t nearest = Max(keys_[kSize - 1], key);
    GS_UNROLL
    for (int i = kSize - 1; i > 0; --i) keys_[i] = Max(keys_[i - 1], Min(keys_[i], key));
    keys_[0] = Min(keys_[0], key);
    free_slot_ = nearest & ~kVacant;
    return SlotOf(nearest);
  }

  // Calls visit(slot) for those that remain, near to far, for as long as it returns true.
  template <typename Visit>
  GS_HOST_DEVICE void Drain(const Visit& visit) const {
    GS_UNROLL
    for (int i = kSize - 1; i >= 0; --i) {
      if (SlotOf(keys_[i]) != kNone && !visit(SlotOf(keys_[i]))) return;
    }
  }

 private:
  // A key is an inverse depth's bits, with a slot in the last five. Vacancies count as nearest, so
  // they leave first.
  static constexpr uint32_t kVacant = ~31U;
  GS_HOST_DEVICE static int SlotOf(uint32_t key) {
    return key >= kVacant ? kNone : int(key & ~kVacant);
  }

  uint32_t keys_[kSize];  // Ascending.
  uint32_t free_slot_ = kSize;
};

}  // namespace splatkiln
