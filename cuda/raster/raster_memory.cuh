#pragma once

#include "cuda/raster/raster.cuh"
#include "cuda/raster/surface.cuh"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

// Owns the buffers behind a Raster.
class RasterMemory {
 public:
  RasterMemory(cudaStream_t stream, MemoryBudget& budget, bool trains)
      : stream_(stream), budget_(budget), trains_(trains) {}

  // Makes room for at least this much. Buffers only grow, so asking again costs nothing.
  absl::Status Reserve(size_t gaussians, size_t candidates, size_t tiles);
  // For a frame of no more tiles than reserved.
  Raster For(const Pinhole<float>& camera) const;
  static size_t TileCount(const Pinhole<float>& camera) {
    return size_t(CeilDiv(camera.width, kTileSide)) * CeilDiv(camera.height, kTileSide);
  }

  // The same for the stages of surface.cuh. Only steps that fit surfaces need any `pixels`.
  absl::Status ReserveSurface(size_t gaussians, size_t pixels);
  SurfaceRaster SurfaceFor(const Pinhole<float>& camera) const;

  // Waits for the stream, returns the counters, and clears them.
  absl::StatusOr<Counters> TakeCounters();
  // Holds nothing between frames, so others may use it then.
  Buffer& scratch() { return pair_memory_; }

 private:
  // Lays `buffer` out, and zeroes it if it is new.
  template <typename Layout>
  absl::Status CarveZeroed(Buffer& buffer, const Layout& layout);

  cudaStream_t stream_;
  MemoryBudget& budget_;
  bool trains_;
  size_t tiles_ = 0, slots_ = 0;
  Raster raster_{};
  SurfaceRaster surface_{};
  Buffer gaussian_memory_, tile_memory_, pair_memory_;
  Buffer facet_memory_, facet_gradient_memory_, surface_memory_;
};

}  // namespace splatkiln::gpu
