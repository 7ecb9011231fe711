#include <algorithm>

#include "cuda/raster/raster_memory.cuh"

namespace splatkiln::gpu {
namespace {

// Lays two sets of arrays over one another. `first` must be done with before `then` is written.
void Overlay(Carver& carver, const auto& first, const auto& then) {
  Carver other = carver;
  first(carver);
  then(other);
  if (other.used() > carver.used()) carver = other;
}

}  // namespace

template <typename Layout>
absl::Status RasterMemory::CarveZeroed(Buffer& buffer, const Layout& layout) {
  const size_t before = buffer.size();
  RETURN_IF_ERROR(Carve(budget_, buffer, layout));
  if (buffer.size() != before) CUDA_TRY(cudaMemsetAsync(buffer.data(), 0, buffer.size(), stream_));
  return absl::OkStatus();
}

absl::Status RasterMemory::Reserve(size_t gaussians, size_t candidates, size_t tiles) {
  const auto when_training = [&](size_t count) { return trains_ ? count : 0; };
  Raster& r = raster_;
  RETURN_IF_ERROR(CarveZeroed(gaussian_memory_, [&](Carver& carver) {
    carver.Take(r.counters, 1);
    carver.Take(r.gradients, when_training(gaussians));
    carver.Take(r.splats, gaussians);
    carver.Take(r.visible, when_training(gaussians));
    carver.Take(r.large, gaussians);
  }));
  if (!trains_) r.visible = nullptr;

  tiles_ = std::max(tiles_, tiles);
  RETURN_IF_ERROR(CarveZeroed(tile_memory_, [&](Carver& carver) {
    const size_t blocks = when_training(tiles_ * kBlocksPerTile);
    carver.Take(r.tile_counts, tiles_);
    carver.Take(r.tile_starts, tiles_);
    carver.Take(r.tiles, tiles_);
    carver.Take(r.batch_counts, blocks);
    carver.Take(r.residuals, 3 * blocks * kWarpSize);
    carver.Take(r.pixel_gradients, 3 * blocks * kWarpSize);
  }));

  const size_t pairs = candidates + tiles_ * kBatchSize;
  if (pairs > UINT32_MAX / kBlocksPerTile) {
    return absl::ResourceExhaustedError(
        "One view holds over a billion pairs of splat and tile. Lower --resolution or "
        "--max-gaussians.");
  }
  r.candidate_capacity = uint32_t(candidates);
  // As many as fit in the memory that the backward pass needs anyway.
  constexpr size_t kSlotsPerPair = 3;
  slots_ = kSlotsPerPair * pairs;
  // The stages of a frame take turns in the same memory:
  //
  //   all along   | first_owners | sorted |
  //   binning                             | slots | long_lists | spills        |
  //   sorting                             | slots | long_lists | bucketed_keys |
  //   blending                            | blended | transmittances |
  const auto binning_and_sorting = [&](Carver& carver) {
    carver.Take(r.slots, slots_);
    carver.Take(r.long_lists, pairs);
    Overlay(
        carver, [&](Carver& binning) { binning.Take(r.spills, pairs); },
        [&](Carver& sorting) { sorting.Take(r.bucketed_keys, pairs); });
  };
  const auto blending = [&](Carver& carver) {
    carver.Take(r.blended, when_training(pairs * kBlocksPerTile));
    carver.Take(r.transmittances, when_training(pairs * kBlocksPerTile / kBatchSize * kWarpSize));
  };
  return Carve(budget_, pair_memory_, [&](Carver& carver) {
    carver.Take(r.first_owners, candidates / kWarpSize + 1);
    carver.Take(r.sorted, pairs);
    Overlay(carver, binning_and_sorting, blending);
  });
}

Raster RasterMemory::For(const Pinhole<float>& camera) const {
  Raster raster = raster_;
  raster.width = camera.width;
  raster.height = camera.height;
  raster.columns = CeilDiv(camera.width, kTileSide);
  raster.rows = CeilDiv(camera.height, kTileSide);
  raster.slots_per_tile = uint32_t(slots_ / raster.tile_count());
  return raster;
}

absl::Status RasterMemory::ReserveSurface(size_t gaussians, size_t pixels) {
  RETURN_IF_ERROR(Carve(budget_, facet_memory_,
                        [&](Carver& carver) { carver.Take(surface_.facets, gaussians); }));
  if (pixels == 0) return absl::OkStatus();
  RETURN_IF_ERROR(CarveZeroed(facet_gradient_memory_,
                              [&](Carver& carver) { carver.Take(surface_.gradients, gaussians); }));
  return Carve(budget_, surface_memory_, [&](Carver& carver) {
    carver.Take(surface_.pixels, pixels);
    carver.Take(surface_.ends, pixels);
    carver.Take(surface_.slopes, pixels);
  });
}

SurfaceRaster RasterMemory::SurfaceFor(const Pinhole<float>& camera) const {
  SurfaceRaster surface = surface_;
  surface.camera = camera;
  return surface;
}

absl::StatusOr<Counters> RasterMemory::TakeCounters() {
  Counters counters{};
  CUDA_TRY(cudaMemcpyAsync(&counters, raster_.counters, sizeof(Counters), cudaMemcpyDeviceToHost,
                           stream_));
  RETURN_IF_ERROR(Finish(stream_));
  CUDA_TRY(cudaMemsetAsync(raster_.counters, 0, sizeof(Counters), stream_));
  return counters;
}

}  // namespace splatkiln::gpu
