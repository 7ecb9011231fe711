// Blending in the order of depth along each pixel's ray, which a turn of the camera cannot change
// (Radl et al. 2024). A tile's splats come nearly in order, and each pixel repairs the rest.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "core/math/sorting_network.h"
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
// than kSize that lie behind it. Splats come in batches, since merging those takes half the
// comparisons of inserting each. The caller keeps what it needs of a splat in one of kSlots slots,
// and must see to it that a slot without a splat adds nothing when it is blended.
class PixelWindow {
 public:
  static constexpr int kSize = 16, kBatch = 8, kSlots = kSize + kBatch;

  GS_HOST_DEVICE PixelWindow() {
    GS_UNROLL
    for (int i = 0; i < kBatch; ++i) batch_.at[i] = kVacant | (kSlots - 1 - i);
    GS_UNROLL
    for (int i = 0; i < kSize; ++i) held_.at[i] = kVacant | (kSize - 1 - i);
  }

  // Where the splat at this place of the next batch is to be kept.
  GS_HOST_DEVICE int SlotAt(int place) const { return SlotOf(batch_.at[place]); }
  // Each place gets a splat, or stays vacant.
  GS_HOST_DEVICE void Put(int place, float inverse_depth, bool vacant) {
    uint32_t bits = 0;
    memcpy(&bits, &inverse_depth, sizeof(bits));
    batch_.at[place] = ((vacant ? kVacant : bits) & kVacant) | SlotAt(place);
  }

  // Takes in the batch. As many leave, and SlotAt then has those, near to far, to be blended.
  GS_HOST_DEVICE void Exchange() {
    const Keys<kSlots> all = Merge(Sorted(batch_), held_);
    batch_ = all.Take<kBatch>(0);
    held_ = all.Take<kSize>(kBatch);
  }

  // The same for the nearest that remain, once no more come. kSize / kBatch calls empty the window.
  GS_HOST_DEVICE void Release() {
    batch_ = held_.Take<kBatch>(0);
    GS_UNROLL
    for (int i = 0; i + kBatch < kSize; ++i) held_.at[i] = held_.at[i + kBatch];
  }

 private:
  // A key is an inverse depth's bits, with a slot in the last few. Vacancies count as nearest, so
  // they leave first.
  static constexpr uint32_t kVacant = ~(std::bit_ceil(uint32_t{kSlots}) - 1);
  GS_HOST_DEVICE static int SlotOf(uint32_t key) { return int(key & ~kVacant); }

  Keys<kBatch> batch_{};
  Keys<kSize> held_{};  // Near to far.
};

}  // namespace splatkiln
