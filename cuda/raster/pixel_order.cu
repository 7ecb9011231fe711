// Blends in the order of depth along each pixel's ray.
#include "core/math/pixel_order.h"
#include "cuda/raster/strip.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kKeyThreads = 128;

// Owns:  a block owns one tile's list, which lies in its slots and then among the long lists.
// Bound: the latency of gathering each entry's splat and facet.
__global__ void __launch_bounds__(kKeyThreads)
    KeyKernel(const Raster raster, const SurfaceRaster surface) {
  AwaitPreviousKernel();
  const TileList tile = raster.tiles[blockIdx.x];
  DepthKey* slots = raster.SlotsOf(tile.row * raster.columns + tile.column);
  for (uint32_t i = threadIdx.x; i < tile.count; i += kKeyThreads) {
    DepthKey& key = i < raster.slots_per_tile ? slots[i] : raster.long_lists[tile.start + i];
    const SplatRecord splat = raster.splats[key.gaussian];
    const Facet<float> facet = surface.facets[key.gaussian];
    key.depth_bits =
        __float_as_uint(DepthInTile(surface.camera, splat.falloff, facet, tile.column * kTileSide,
                                    tile.row * kTileSide, kTileSide));
  }
}

struct alignas(8) Layer {
  __half2 red_green, blue_alpha;
};

// Owns:  a warp owns one strip. A lane has its window in registers, and its layers in a column of
//        shared memory.
// Bound: instruction issue, half of it for the window.
__global__ void __launch_bounds__(kStripThreads)
    BlendSortedKernel(const Raster raster, const SurfaceRaster surface, const Vec3f background,
                      float4* image) {
  __shared__ Layer layers[PixelWindow::kSlots][kStripThreads];
  AwaitPreviousKernel();
  const Strip strip(raster, surface);
  const Vec3f ray = RayThrough(surface.camera, strip.center());
  PixelWindow window;
  PixelBlend<float> pixel;
  const auto blend = [&](int slot) {
    const Layer layer = layers[slot][threadIdx.x];
    return pixel.Add(layer.blue_alpha.y,
                     {layer.red_green.x, layer.red_green.y, layer.blue_alpha.x});
  };
  bool open = true;
  strip.Blend([&](float alpha, const FacetedSplat& splat) {
    layers[window.free_slot()][threadIdx.x] = {
        splat.splat.red_green, __halves2half2(splat.splat.blue.x, __float2half(alpha))};
    const int slot = window.Push(splat.facet.InverseDepthAlong(ray));
    return open = slot == PixelWindow::kNone || blend(slot);
  });
  if (!strip.in_image()) return;
  if (open) window.Drain(blend);
  const Vec3f color = pixel.Over(background);
  image[strip.index()] = {color.x, color.y, color.z, 1 - pixel.transmittance};
}

}  // namespace

void KeyByDepthInTile(const Queue& queue, const Raster& raster, const SurfaceRaster& surface) {
  queue.Launch(KeyKernel, raster.tile_count(), kKeyThreads, raster, surface);
}

void BlendImageSortedByPixel(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                             Vec3f background, float4* image) {
  LaunchStrips(queue, BlendSortedKernel, raster, surface, background, image);
}

}  // namespace splatkiln::gpu
