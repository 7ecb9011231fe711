// Blends in the order of depth along each pixel's ray.
#include "core/math/pixel_order.h"
#include "cuda/raster/blend.cuh"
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

// Falloff::Log2Alpha and Facet::InverseDepthAlong, restated for a pixel's offset in its strip.
// Their clamps become saturations, which come free, and leave the integer unit to the window.
class alignas(16) QueuedSplat {
 public:
  QueuedSplat() = default;
  __device__ __forceinline__ QueuedSplat(const SplatRecord& splat, const Facet<float>& facet,
                                         const Pinhole<float>& camera, Vec2<float> origin)
      : u_{splat.falloff.u_x, splat.falloff.u_y, 0},
        v_y_(splat.falloff.v_y),
        log2_opacity_(splat.falloff.log2_opacity),
        least_(facet.inverse_depth * float(1 / kMaxDepthRatio)),
        red_green_(splat.red_green),
        blue_(splat.blue.x) {
    const float dx = origin.x - splat.falloff.mean.x, dy = origin.y - splat.falloff.mean.y;
    u_.z = u_.x * dx + u_.y * dy;
    v_0_ = v_y_ * dy;
    nearness_ = Vec3f{facet.plane.x / camera.fx, facet.plane.y / camera.fy,
                      Dot(facet.plane, RayThrough(camera, origin)) - least_} *
                (1 / (kRange * least_));
  }

  __device__ __forceinline__ float Log2AlphaAt(Vec2<float> at) const {
    return log2_opacity_ - Square(Along(u_, at)) - Square(v_y_ * at.y + v_0_);
  }
  __device__ __forceinline__ float InverseDepthAt(Vec2<float> at) const {
    return (__saturatef(Along(nearness_, at)) * kRange + 1) * least_;
  }
  __device__ __forceinline__ Layer LayerOf(float alpha) const {
    return {red_green_, __floats2half2_rn(blue_, alpha)};
  }

 private:
  static constexpr float kRange = kMaxDepthRatio * kMaxDepthRatio - 1;

  __device__ __forceinline__ static float Along(Vec3f slope, Vec2<float> at) {
    return slope.x * at.x + (slope.y * at.y + slope.z);
  }

  Vec3f u_;
  float v_y_, v_0_, log2_opacity_;
  Vec3f nearness_;  // Zero at the least inverse depth, and one at the most.
  float least_;
  __half2 red_green_;
  float blue_;
};
// Room for a warp's load of splats behind an unfinished batch.
constexpr int kQueueSlots = kWarpSize + PixelWindow::kBatch;

// A lane's pixel. Its window is in registers, and its layers in a column of shared memory.
class SortedPixel {
 public:
  __device__ __forceinline__ explicit SortedPixel(const Strip& strip)
      : offset_{float(Lane() % kStripWidth), float(Lane() / kStripWidth)} {
    blend_.transmittance = strip.in_image() ? 1 : 0;
    for (int slot = 0; slot < PixelWindow::kSlots; ++slot) *LayerAt(slot) = {};
    FindFreeLayers();
  }

  __device__ __forceinline__ float transmittance() const { return blend_.transmittance; }

  __device__ __forceinline__ void AddBatch(const QueuedSplat* batch) {
#pragma unroll
    for (int place = 0; place < PixelWindow::kBatch; ++place) {
      const QueuedSplat splat = batch[place];
      const float log2_alpha = splat.Log2AlphaAt(offset_);
      const bool vacant = log2_alpha < float(kLog2MinAlpha);
      const float share = __saturatef(exp2f(log2_alpha) * float(1 / kMaxAlpha));
      *free_[place] = splat.LayerOf(vacant ? 0 : share * float(kMaxAlpha));
      window_.Put(place, splat.InverseDepthAt(offset_), vacant);
    }
    window_.Exchange();
    BlendLeavers();
  }

  __device__ __forceinline__ float4 Finish(Vec3f background) {
#pragma unroll
    for (int i = 0; i < PixelWindow::kSize; i += PixelWindow::kBatch) {
      window_.Release();
      BlendLeavers();
    }
    const Vec3f color = blend_.Over(background);
    return {color.x, color.y, color.z, 1 - blend_.transmittance};
  }

 private:
  __device__ __forceinline__ static Layer* LayerAt(int slot) {
    __shared__ Layer layers[PixelWindow::kSlots][kStripThreads];
    return &layers[slot][threadIdx.x];
  }

  __device__ __forceinline__ void FindFreeLayers() {
#pragma unroll
    for (int place = 0; place < PixelWindow::kBatch; ++place)
      free_[place] = LayerAt(window_.SlotAt(place));
  }

  // Among themselves in half precision, and then into the pixel in full. Only whole strips stop.
  __device__ __forceinline__ void BlendLeavers() {
    FindFreeLayers();
    __half2 red_green{}, blue{}, clear = __float2half2_rn(1);
#pragma unroll
    for (int place = 0; place < PixelWindow::kBatch; ++place) {
      const Layer layer = *free_[place];
      const __half2 alpha = __high2half2(layer.blue_alpha), weight = __hmul2(alpha, clear);
      red_green = __hfma2(weight, layer.red_green, red_green);
      blue = __hfma2(weight, layer.blue_alpha, blue);
      clear = __hfma2(__hneg2(alpha), clear, clear);
    }
    blend_.color += Vec3f{red_green.x, red_green.y, blue.x} * blend_.transmittance;
    blend_.transmittance *= float(clear.x);
  }

  Vec2<float> offset_;
  PixelWindow window_;
  Layer* free_[PixelWindow::kBatch];  // Those of PixelWindow::SlotAt.
  PixelBlend<float> blend_;
};

// Owns:  a warp owns one strip. It reads the list 32 at a time, queues the splats that show in its
//        strip, and blends whenever a batch is full.
// Bound: reading the queue, and instruction issue, a third of it for the window. Twelve blocks on a
//        multiprocessor spill a few registers, and are still a tenth faster than eight.
__global__ void __launch_bounds__(kStripThreads, 12)
    BlendSortedKernel(const Raster raster, const SurfaceRaster surface, const Vec3f background,
                      float4* image) {
  __shared__ QueuedSplat queues[kStripsPerBlock][kQueueSlots];
  AwaitPreviousKernel();
  QueuedSplat* queue = queues[threadIdx.x / kWarpSize];
  const Strip strip(raster, surface);
  SortedPixel pixel(strip);
  const auto enqueue = [&](uint32_t entry, const SplatRecord& splat, const Facet<float>& facet) {
    queue[entry % kQueueSlots] = {splat, facet, surface.camera, strip.first_center()};
  };
  const auto facet_of = [&](uint32_t gaussian) {
    return gaussian != kNoSplat ? surface.facets[gaussian] : Facet<float>{{}, 1};
  };

  uint32_t queued = 0, blended = 0;
  uint32_t next_gaussian = strip.Listed(kWarpSize);
  PendingSplat pending(raster, strip.Listed(0));
  Facet<float> facet = facet_of(pending.gaussian());
  float to_show = Log2AlphaToShow(WarpMax(pixel.transmittance()));
  for (uint32_t first = 0; queued > blended || (first < strip.count() && to_show < 0);
       first += kWarpSize) {
    const SplatRecord splat = pending.Get();
    const bool shows = strip.Touches(splat.falloff, to_show);
    const unsigned showing = __ballot_sync(kAllLanes, shows);
    if (shows) enqueue(queued + RankIn(showing), splat, facet);
    queued += __popc(showing);
    if (first + kWarpSize >= strip.count() || to_show >= 0) {
      const uint32_t padded = CeilDiv<uint32_t>(queued, PixelWindow::kBatch) * PixelWindow::kBatch;
      if (queued + Lane() < padded)
        enqueue(queued + Lane(), PendingSplat(raster, kNoSplat).Get(), facet);
      queued = padded;
    }
    // These loads arrive while the batches are blended.
    pending = PendingSplat(raster, next_gaussian);
    facet = facet_of(next_gaussian);
    next_gaussian = strip.Listed(first + 2 * kWarpSize);

    __syncwarp();
    for (; blended + PixelWindow::kBatch <= queued; blended += PixelWindow::kBatch)
      pixel.AddBatch(queue + blended % kQueueSlots);
    to_show = Log2AlphaToShow(WarpMax(pixel.transmittance()));
    __syncwarp();
  }
  if (strip.in_image()) image[strip.index()] = pixel.Finish(background);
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
