// Blending's backward pass. Every sum that a splat needs from a block's 64 pixels is a product of
// two matrices, one of per-splat values and one of per-pixel factors, so the tensor cores do the
// summing:
//   q      times  1, x, y, xx, xy, yy      gives the geometric moments;
//   weight times  dLoss/dRGB, 1, error     gives the colour's gradient and the statistics.
#include "cuda/blend.cuh"
#include "cuda/stages.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kFactors = 8;  // Columns of a right operand.
constexpr int kSlices = 4;   // A product covers 16 pixels: eight lanes' worth.
constexpr int kMagnitudeFactor = 6;

// Two splats' values at one lane's pixels.
struct alignas(8) SplatPair {
  __half2 even, odd;
};

struct WarpStorage {
  StagedSplats<kWarpSize> splats;
  // [pair of splats][lane], padded against bank conflicts. Two neighbouring lanes' entries read
  // back as a left operand, with the even splats in its top half.
  alignas(16) SplatPair values[kBatchSize / 2][kWarpSize + 8];
  alignas(16) float sums[kWarpSize][2 * kFactors + 4];  // [splat][the q sums, the weight sums]
};

// A matrix of [pixel][factor].
struct PixelFactors {
  RightOperand slice[kSlices];
};

// The first of the two lanes whose pixels this lane brings to a slice's product.
__device__ __forceinline__ int SourceLane(int slice) { return 8 * slice + BlockColumn(); }

// Gathers the matrix from each lane's own row of it.
__device__ __forceinline__ PixelFactors GatherFactors(const __half2 (&own)[kFactors],
                                                      WarpStorage& shared) {
  auto* table = reinterpret_cast<__half2(*)[kWarpSize + 8]>(shared.values);
#pragma unroll
  for (int factor = 0; factor < kFactors; ++factor) table[factor][Lane()] = own[factor];
  __syncwarp();
  PixelFactors factors;
#pragma unroll
  for (int slice = 0; slice < kSlices; ++slice) {
    factors.slice[slice] = BitCast<RightOperand>(
        *reinterpret_cast<const uint2*>(&table[BlockRow()][SourceLane(slice)]));
  }
  __syncwarp();
  return factors;
}

// Sums a batch's values times the factors over the block's pixels, into sums[splat][column...].
// With kMagnitudes, one more factor gets the sum of the values' magnitudes.
template <bool kMagnitudes>
__device__ __forceinline__ void SumOverPixels(const __half2 (&values)[kBatchSize],
                                              const PixelFactors& factors, int first_splat,
                                              int column, WarpStorage& shared) {
#pragma unroll
  for (int pair = 0; pair < kBatchSize / 2; ++pair) {
    *reinterpret_cast<uint2*>(&shared.values[pair][Lane()]) =
        BitCast<uint2>(SplatPair{values[2 * pair], values[2 * pair + 1]});
  }
  __syncwarp();
  Product product{};
#pragma unroll
  for (int slice = 0; slice < kSlices; ++slice) {
    const auto left = BitCast<LeftOperand>(
        uint4(*reinterpret_cast<const uint4*>(&shared.values[BlockRow()][SourceLane(slice)])));
    MultiplyAdd(left, factors.slice[slice], product);
    if (kMagnitudes) {
      const __half2 select = __float2half2_rn(BlockRow() == kMagnitudeFactor);
      MultiplyAdd({__habs2(left.top_left), __habs2(left.bottom_left), __habs2(left.top_right),
                   __habs2(left.bottom_right)},
                  {select, select}, product);
    }
  }
  const int splat = first_splat + 2 * BlockRow();
  *reinterpret_cast<float2*>(&shared.sums[splat][column + BlockColumn()]) = product.top;
  *reinterpret_cast<float2*>(&shared.sums[splat + 1][column + BlockColumn()]) = product.bottom;
  __syncwarp();
}

// A lane's two pixels, as PixelBlendBackward describes them.
template <bool kStatistics>
struct BackwardState {
  LanePixels pixels;
  __half2 d_color[3];
  __half2 behind;
  PixelFactors geometry, appearance;

  __device__ __forceinline__ BackwardState(const Raster& raster, const PixelBlock& block,
                                           Vec3f background, WarpStorage& shared)
      : behind{} {
    const __half2 one = __float2half2_rn(1);
    __half2 error{};
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const uint32_t index = raster.ImageIndex(c, block.column, block.row);
      d_color[c] = raster.pixel_gradients[index];
      behind = __hfma2(d_color[c], __float2half2_rn(background[c]), behind);
      if (kStatistics) error += __habs2(raster.residuals[index].difference);
    }
    const __half2 x = pixels.x, y = pixels.y;
    geometry = GatherFactors({one, x, y, x * x, x * y, y * y, {}, {}}, shared);
    appearance =
        GatherFactors({d_color[0], d_color[1], d_color[2], one, error, {}, {}, {}}, shared);
  }

  // The weights come from replaying the batch front to back, which needs no division.
  __device__ __forceinline__ void RemoveBatch(int first, __half2 transmittance,
                                              WarpStorage& shared) {
    __half2 alphas[kBatchSize], values[kBatchSize];
#pragma unroll
    for (int octet = 0; octet < kBatchSize; octet += Octet::kSize) {
      shared.splats.Alphas(first + octet, pixels, alphas + octet);
    }
#pragma unroll
    for (int i = 0; i < kBatchSize; ++i) {
      values[i] = __hmul2(alphas[i], transmittance);
      transmittance = __hfma2(__hneg2(alphas[i]), transmittance, transmittance);
    }
    SumOverPixels<false>(values, appearance, first, kFactors, shared);

#pragma unroll
    for (int octet = kBatchSize - Octet::kSize; octet >= 0; octet -= Octet::kSize) {
      const Octet colors[] = {shared.splats.Colors(0, first + octet),
                              shared.splats.Colors(1, first + octet),
                              shared.splats.Colors(2, first + octet)};
#pragma unroll
      for (int i = Octet::kSize - 1; i >= 0; --i) {
        __half2 contrast = __hneg2(behind);
#pragma unroll
        for (int c = 0; c < 3; ++c) contrast = __hfma2(colors[c][i], d_color[c], contrast);
        behind = __hfma2(alphas[octet + i], contrast, behind);
        values[octet + i] = __hmul2(values[octet + i], contrast);
      }
    }
    SumOverPixels<kStatistics>(values, geometry, first, 0, shared);
  }
};

__device__ __forceinline__ void AtomicAdd(float4* target, float4 value) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(target, value);
#else
  atomicAdd(&target->x, value.x);
  atomicAdd(&target->y, value.y);
  atomicAdd(&target->z, value.z);
  atomicAdd(&target->w, value.w);
#endif
}

// One splat's row of WarpStorage::sums.
struct BlockSums {
  float q, q_x, q_y, q_xx, q_xy, q_yy, q_magnitude, unused;
  Vec3f color;
  float weight, error;
};

// Moves the moments from the block's centre to the splat's mean. The result is still scaled by
// kWeightScale, and by the number of values that the loss is a mean of.
__device__ __forceinline__ SplatGradient<float> AroundMean(const BlockSums& sums,
                                                           Vec2<float> offset,
                                                           const SplatRecord& splat) {
  const Vec2<float> q_d = {sums.q_x + offset.x * sums.q, sums.q_y + offset.y * sums.q};
  const Vec3f unclamped = {float(splat.red_green.x) > 0 ? 1.F : 0.F,
                           float(splat.red_green.y) > 0 ? 1.F : 0.F,
                           float(splat.blue.x) > 0 ? 1.F : 0.F};
  return {.q = sums.q,
          .q_d = q_d,
          .q_dd = {sums.q_xx + offset.x * (sums.q_x + q_d.x),
                   sums.q_xy + offset.x * sums.q_y + offset.y * q_d.x,
                   sums.q_yy + offset.y * (sums.q_y + q_d.y)},
          .color = sums.color * unclamped,
          .weight = sums.weight,
          .q_magnitude = sums.q_magnitude,
          .error = sums.error};
}

// Adds each lane's gradient to its Gaussian's. The pieces change lanes first, so that those of one
// Gaussian travel to the L2 cache together.
__device__ __forceinline__ void AddGradients(const Raster& raster, uint32_t gaussian,
                                             const SplatGradient<float>& gradient,
                                             WarpStorage& shared) {
  using Pieces = Planes<SplatGradient<float>>::Pieces;
  constexpr int kPieces = Planes<SplatGradient<float>>::kCount;
  auto* exchange = reinterpret_cast<Pieces*>(shared.values);
  exchange[Lane()] = BitCast<Pieces>(gradient);
  __syncwarp();
#pragma unroll
  for (int round = 0; round < kPieces; ++round) {
    const int item = round * kWarpSize + Lane();
    const uint32_t target = __shfl_sync(kAllLanes, gaussian, item / kPieces);
    if (target != kNoSplat) {
      AtomicAdd(reinterpret_cast<float4*>(raster.gradients + target) + item % kPieces,
                reinterpret_cast<const float4*>(exchange)[item]);
    }
  }
}

// Owns:  a warp owns one block, and walks its batches back to front, two at a time. While it
//        blends, a lane owns two pixels; before and after, one of the 32 splats.
// Bound: instruction issue and shared-memory bandwidth, about equally.
template <bool kStatistics>
__global__ void __launch_bounds__(kWarpSize, 20)
    BlendBackwardKernel(const Raster raster, const Vec3f background) {
  __shared__ WarpStorage shared;
  AwaitPreviousKernel();
  const PixelBlock block(raster.tiles[blockIdx.x / kBlocksPerTile], blockIdx.x % kBlocksPerTile);
  const int batches = block.BatchCount(raster);
  if (batches == 0) return;
  const auto blended = [&](int first_batch) {
    const int entry = first_batch * kBatchSize + Lane();
    return first_batch >= 0 && entry < batches * kBatchSize
               ? raster.blended[block.first_entry + entry]
               : kNoSplat;
  };

  int batch = batches - 1;
  uint32_t next_gaussian = blended((batch & ~1) - 2);
  PendingSplat pending(raster, blended(batch & ~1));
  __half2 next_transmittance = block.Transmittance(raster, batch);
  BackwardState<kStatistics> state(raster, block, background, shared);
  while (batch >= 0) {
    const int first_batch = batch & ~1;
    const uint32_t gaussian = pending.gaussian();
    const SplatRecord splat = pending.Get();
    shared.splats.Put(Lane(), splat, block);
    // These loads arrive while the batches are worked on.
    pending = PendingSplat(raster, next_gaussian);
    next_gaussian = blended(first_batch - 4);
    __syncwarp();

    for (; batch >= first_batch; --batch) {
      const __half2 transmittance = next_transmittance;
      if (batch > 0) next_transmittance = block.Transmittance(raster, batch - 1);
      state.RemoveBatch(batch % 2 * kBatchSize, transmittance, shared);
    }

    const auto* row = reinterpret_cast<const float4*>(shared.sums[Lane()]);
    const float4 pieces[] = {row[0], row[1], row[2], row[3]};
    const auto sums = BitCast<BlockSums>(pieces);
    AddGradients(raster, gaussian != kNoSplat && sums.weight > 0 ? gaussian : kNoSplat,
                 AroundMean(sums, block.OffsetFrom(splat.falloff.mean), splat), shared);
  }
}

}  // namespace

void BlendBackward(const Queue& queue, const Raster& raster, Vec3f background,
                   bool gather_statistics) {
  queue.Launch(gather_statistics ? BlendBackwardKernel<true> : BlendBackwardKernel<false>,
               raster.tile_count() * kBlocksPerTile, kWarpSize, raster, background);
}

}  // namespace splatkiln::gpu
