// How the stages of surface.cuh go through a tile's list. A warp owns a strip of 8x4 pixels and a
// lane one of them, so the arithmetic is that of core/math as it stands.
#pragma once

#include "cuda/raster/surface.cuh"

namespace splatkiln::gpu {

inline constexpr int kStripWidth = 8, kStripHeight = kWarpSize / kStripWidth;
inline constexpr int kStripsPerTile = Square(kTileSide) / kWarpSize;
inline constexpr int kStripsPerBlock = 2;
inline constexpr int kStripThreads = kStripsPerBlock * kWarpSize;

struct FacetedSplat {
  SplatRecord splat;
  OrientedFacet<float> facet;
};

class Strip {
 public:
  // For a kernel that LaunchStrips started, once it has awaited the one before.
  __device__ __forceinline__ Strip(const Raster& raster, const SurfaceRaster& surface)
      : raster_(raster),
        surface_(surface),
        tile_(raster.tiles[ThreadIndex() / kWarpSize / kStripsPerTile]) {
    constexpr int kAcross = kTileSide / kStripWidth;
    const int strip = ThreadIndex() / kWarpSize % kStripsPerTile;
    left_ = tile_.column * kTileSide + strip % kAcross * kStripWidth;
    top_ = tile_.row * kTileSide + strip / kAcross * kStripHeight;
  }

  // Of the lane's pixel.
  __device__ __forceinline__ int x() const { return left_ + Lane() % kStripWidth; }
  __device__ __forceinline__ int y() const { return top_ + Lane() / kStripWidth; }
  __device__ __forceinline__ bool in_image() const {
    return x() < raster_.width && y() < raster_.height;
  }
  __device__ __forceinline__ int index() const { return y() * raster_.width + x(); }
  __device__ __forceinline__ Vec2<float> center() const { return PixelCenter<float>(x(), y()); }

  __device__ __forceinline__ Vec2<float> first_center() const {
    return PixelCenter<float>(left_, top_);
  }
  __device__ __forceinline__ uint32_t count() const { return tile_.count; }
  // The Gaussian that is this lane's among the list's entries from `first` on, or kNoSplat.
  __device__ __forceinline__ uint32_t Listed(uint32_t first) const {
    return first + Lane() < tile_.count ? raster_.sorted[tile_.start + first + Lane()] : kNoSplat;
  }
  __device__ __forceinline__ bool Touches(const Falloff<float>& falloff,
                                          float log2_alpha = float(kLog2MinAlpha)) const {
    return falloff.Touches(first_center(),
                           PixelCenter<float>(left_ + kStripWidth - 1, top_ + kStripHeight - 1),
                           log2_alpha);
  }

  // Calls add(alpha, splat), front to back, for each splat that shows in the lane's pixel, until it
  // returns false. Returns the entry at which it did, or the list's length.
  template <typename Add>
  __device__ __forceinline__ uint32_t Blend(const Add& add) const {
    const Vec2<float> pixel = center();
    uint32_t end = in_image() ? tile_.count : 0;
    for (uint32_t first = 0; __any_sync(kAllLanes, first < end); first += kWarpSize) {
      for (unsigned rest = Stage(first, tile_.count).touching; rest != 0; rest &= rest - 1) {
        const int lane = __ffs(rest) - 1;
        const FacetedSplat& splat = Staged(lane);
        const float alpha = Alpha(splat.splat.falloff, pixel);
        if (alpha > 0 && first + lane < end && !add(alpha, splat)) end = first + lane;
      }
    }
    return end;
  }

  // The whole warp calls remove(alpha, splat, gaussian), back to front, for each splat that any of
  // its lanes blended before its `end`. Alpha is zero in the others.
  template <typename Remove>
  __device__ __forceinline__ void Unblend(uint32_t end, const Remove& remove) const {
    const Vec2<float> pixel = center();
    uint32_t last_end = end;
#pragma unroll
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
      last_end = Max(last_end, __shfl_xor_sync(kAllLanes, last_end, distance));
    for (uint32_t batch = CeilDiv<uint32_t>(last_end, kWarpSize); batch > 0; --batch) {
      const uint32_t first = (batch - 1) * kWarpSize;
      const Batch staged = Stage(first, last_end);
      for (unsigned rest = staged.touching; rest != 0;) {
        const int lane = kWarpSize - 1 - __clz(rest);
        rest ^= 1U << lane;
        const FacetedSplat& splat = Staged(lane);
        const float alpha = first + lane < end ? Alpha(splat.splat.falloff, pixel) : 0;
        if (__any_sync(kAllLanes, alpha > 0))
          remove(alpha, splat, __shfl_sync(kAllLanes, staged.gaussian, lane));
      }
    }
  }

 private:
  struct Batch {
    unsigned touching;  // The lanes whose splats touch the strip.
    uint32_t gaussian;  // This lane's.
  };

  __device__ __forceinline__ static FacetedSplat& Staged(int lane) {
    __shared__ FacetedSplat splats[kStripThreads];
    return splats[threadIdx.x - Lane() + lane];
  }

  // Each lane puts one entry, from `first` on and before `end`, in shared memory.
  __device__ __forceinline__ Batch Stage(uint32_t first, uint32_t end) const {
    __syncwarp();
    uint32_t gaussian = kNoSplat;
    bool touches = false;
    if (first + Lane() < end) {
      gaussian = Listed(first);
      const SplatRecord splat = raster_.splats[gaussian];
      const Facet<float> facet = surface_.facets[gaussian];
      touches = Touches(splat.falloff);
      if (touches) Staged(Lane()) = {splat, OrientedFacet<float>::Of(facet)};
    }
    __syncwarp();
    return {__ballot_sync(kAllLanes, touches), gaussian};
  }

  const Raster& raster_;
  const SurfaceRaster& surface_;
  TileList tile_;
  int left_, top_;
};

template <typename... Parameters, typename... Arguments>
void LaunchStrips(const Queue& queue, void (*kernel)(Parameters...), const Raster& raster,
                  const Arguments&... arguments) {
  queue.Launch(kernel, raster.tile_count() * (kStripsPerTile / kStripsPerBlock), kStripThreads,
               raster, arguments...);
}

}  // namespace splatkiln::gpu
