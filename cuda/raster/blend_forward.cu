#include "core/math/loss.h"
#include "cuda/raster/blend.cuh"
#include "cuda/raster/stages.cuh"

namespace splatkiln::gpu {
namespace {

// Room for a warp's load of splats behind an unfinished batch.
constexpr int kQueueSlots = 64;
using SplatQueue = StagedSplats<kQueueSlots>;

// A lane's two pixels.
struct BlendState {
  Vec3f color[2];
  float transmittance[2];

  __device__ __forceinline__ float Clearest() const {
    return WarpMax(Max(transmittance[0], transmittance[1]));
  }

  // Blends the batch into a layer of its own in half precision, and that into the pixels in full.
  __device__ __forceinline__ void AddBatch(const SplatQueue& queue, int first, const auto& pixels) {
    __half2 layer[3] = {};
    __half2 clear = __float2half2_rn(1);
#pragma unroll
    for (int octet = 0; octet < kBatchSize; octet += Octet::kSize) {
      __half2 alphas[Octet::kSize];
      queue.Alphas(first + octet, pixels, alphas);
      const Octet colors[] = {queue.Colors(0, first + octet), queue.Colors(1, first + octet),
                              queue.Colors(2, first + octet)};
#pragma unroll
      for (int i = 0; i < Octet::kSize; ++i) {
        const __half2 weight = __hmul2(alphas[i], clear);
        clear = __hfma2(__hneg2(alphas[i]), clear, clear);
#pragma unroll
        for (int c = 0; c < 3; ++c) layer[c] = __hfma2(weight, colors[c][i], layer[c]);
      }
    }
#pragma unroll
    for (int p = 0; p < 2; ++p) {
      const auto own = [&](__half2 pair) {
        return p == 0 ? __low2float(pair) : __high2float(pair);
      };
      color[p] += Vec3f{own(layer[0]), own(layer[1]), own(layer[2])} * transmittance[p];
      transmittance[p] *= own(clear);
      if (transmittance[p] < float(kMinTransmittance)) transmittance[p] = 0;
    }
  }
};

struct ImageOutput {
  static constexpr bool kTrains = false;
  float4* image;

  __device__ __forceinline__ void Write(const Raster& raster, const PixelBlock& block,
                                        const BlendState& state, Vec3f /*background*/,
                                        const PhotoBytes& /*photo*/) const {
    const int x = block.left() + BlockColumn(), y = block.top() + BlockRow();
#pragma unroll
    for (int p = 0; p < 2; ++p) {
      const Vec3f color = state.color[p];
      if (x + p < raster.width && y < raster.height) {
        image[y * raster.width + x + p] = {color.x, color.y, color.z, 1 - state.transmittance[p]};
      }
    }
  }
};

struct NoLook {};

template <typename PhotoLook>
struct ResidualOutput {
  static constexpr bool kTrains = true;
  static constexpr bool kHasLook = std::is_same_v<PhotoLook, Look>;
  bool escapes_clamp;
  PhotoLook look;

  __device__ __forceinline__ Residual<float> Compare(float render, const PhotoSample& sample,
                                                     const LookSample& seen, int c) const {
    return kHasLook ? MakeExposedResidual(render, seen.gain[c], sample.color[c],
                                          sample.weight * seen.weight, escapes_clamp)
                    : MakeResidual(render, sample.color[c], sample.weight, escapes_clamp);
  }

  __device__ __forceinline__ void Write(const Raster& raster, const PixelBlock& block,
                                        const BlendState& state, Vec3f background,
                                        const PhotoBytes& photo) const {
    const int x = block.left() + BlockColumn(), y = block.top() + BlockRow();
    PhotoSample samples[2] = {};  // Zero beyond the image, which is the padding that SSIM wants.
    LookSample seen[2];
#pragma unroll
    for (int p = 0; p < 2; ++p) {
      if (x + p < raster.width && y < raster.height) {
        samples[p] = SamplePhoto(photo, raster.width, raster.height, x + p, y, background);
        if constexpr (kHasLook)
          seen[p] = SampleLook(look, photo, raster.width, raster.height, x + p, y);
      }
    }
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const auto left = Compare(state.color[0][c], samples[0], seen[0], c);
      const auto right = Compare(state.color[1][c], samples[1], seen[1], c);
      const uint32_t index = raster.ImageIndex(c, block.column, block.row);
      raster.residuals[index] = {__floats2half2_rn(left.sum, right.sum),
                                 __floats2half2_rn(left.difference, right.difference)};
      raster.pixel_gradients[index] = __floats2half2_rn(left.gain, right.gain);
    }
  }
};

// Blends each tile's list front to back.
//
// Owns:  a warp owns one block of the tile. It reads the list 32 at a time, queues the splats that
//        touch its block, and blends whenever a batch is full. Warps never wait for each other.
// Bound: instruction issue and the exponential unit, about equally.
template <typename Output, bool kShifted>
__global__ void __launch_bounds__(kBlocksPerTile* kWarpSize, 8)
    BlendKernel(const Raster raster, const Vec3f background, const PhotoBytes photo,
                const __grid_constant__ Output output) {
  __shared__ SplatQueue queues[kBlocksPerTile];
  AwaitPreviousKernel();
  const int quarter = threadIdx.x / kWarpSize;
  SplatQueue& queue = queues[quarter];
  const TileList tile = raster.tiles[blockIdx.x];
  const PixelBlock block(tile, quarter);
  const auto pixels = PixelsOfLane<kShifted>(raster, block, photo);

  BlendState state{};
#pragma unroll
  for (int p = 0; p < 2; ++p) {
    state.transmittance[p] =
        block.left() + BlockColumn() + p < raster.width && block.top() + BlockRow() < raster.height;
  }
  const auto listed = [&](uint32_t place) {
    return place + Lane() < tile.count ? raster.sorted[tile.start + place + Lane()] : kNoSplat;
  };
  const auto enqueue = [&](uint32_t entry, uint32_t gaussian, const SplatRecord& splat) {
    queue.Put(entry % kQueueSlots, splat, block);
    if (Output::kTrains) raster.blended[block.first_entry + entry] = gaussian;
  };

  uint32_t queued = 0, batches = 0;
  uint32_t next_gaussian = listed(kWarpSize);
  PendingSplat pending(raster, listed(0));
  float to_show = Log2AlphaToShow(state.Clearest());
  for (uint32_t place = 0; place < tile.count && to_show < 0; place += kWarpSize) {
    const SplatRecord splat = pending.Get();
    const bool touches =
        TouchesSquare(splat.falloff, block.left(), block.top(), kBlockSide, to_show);
    const unsigned touching = __ballot_sync(kAllLanes, touches);
    if (touches) enqueue(queued + RankIn(touching), pending.gaussian(), splat);
    queued += __popc(touching);
    if (place + kWarpSize >= tile.count) {
      if (queued + Lane() < PaddedToBatches(queued))
        enqueue(queued + Lane(), kNoSplat, PendingSplat(raster, kNoSplat).Get());
      queued = PaddedToBatches(queued);
    }
    // These loads arrive while the batches are blended.
    pending = PendingSplat(raster, next_gaussian);
    next_gaussian = listed(place + 2 * kWarpSize);

    __syncwarp();
    for (; (batches + 1) * kBatchSize <= queued; ++batches) {
      if (Output::kTrains) {
        block.Transmittance(raster, batches) = __floats2half2_rn(
            state.transmittance[0] * kWeightScale, state.transmittance[1] * kWeightScale);
      }
      state.AddBatch(queue, batches * kBatchSize % kQueueSlots, pixels);
    }
    to_show = Log2AlphaToShow(state.Clearest());
    __syncwarp();
  }

  if (Output::kTrains && Lane() == 0) block.BatchCount(raster) = batches;
#pragma unroll
  for (int p = 0; p < 2; ++p) state.color[p] += background * state.transmittance[p];
  output.Write(raster, block, state, background, photo);
}

template <bool kShifted, typename Output>
void Blend(const Queue& queue, const Raster& raster, Vec3f background, const PhotoBytes& photo,
           Output output) {
  queue.Launch(BlendKernel<Output, kShifted>, raster.tile_count(), kBlocksPerTile * kWarpSize,
               raster, background, photo, output);
}

}  // namespace

void BlendImage(const Queue& queue, const Raster& raster, Vec3f background, float4* image) {
  Blend<false>(queue, raster, background, {}, ImageOutput{image});
}

void BlendResiduals(const Queue& queue, const Raster& raster, Vec3f background,
                    const PhotoBytes& photo, bool escapes_clamp, const Look* look) {
  const auto blend = [&](const auto& output) {
    if (photo.shift != nullptr) return Blend<true>(queue, raster, background, photo, output);
    Blend<false>(queue, raster, background, photo, output);
  };
  if (look != nullptr) return blend(ResidualOutput<Look>{escapes_clamp, *look});
  blend(ResidualOutput<NoLook>{escapes_clamp});
}

}  // namespace splatkiln::gpu
