// What both directions of blending share. A warp owns an 8x8 block of pixels, a lane two
// neighbours in it, and the arithmetic is on both at once in half precision.
//
// It departs from core/math/blend.h in three small ways. Alpha may pass kMaxAlpha, since nothing
// divides by 1 - alpha. A pixel stops only between batches. And a block leaves out a splat that is
// so hidden that it would add less than a quarter of an 8-bit step to each of its pixels.
#pragma once

#include <type_traits>

#include "cuda/raster/raster.cuh"
#include "cuda/runtime/tensor_core.cuh"

namespace splatkiln::gpu {

// Blend weights are scaled up in the backward pass, clear of half precision's underflow.
inline constexpr float kWeightScale = 16;
inline constexpr float kBlockMiddle = (kBlockSide - 1) / 2.F;

// The alpha that a splat must reach to show in pixels that are at most this clear, as a logarithm.
__device__ __forceinline__ float Log2AlphaToShow(float transmittance) {
  // Of alpha times transmittance. Two steps coarser is 5% faster, but thins a dense fog visibly.
  constexpr float kLog2MinWeight = -10;
  return Max(float(kLog2MinAlpha), kLog2MinWeight - __log2f(transmittance));
}

// One of a tile's four blocks.
struct PixelBlock {
  int column, row;
  uint32_t first_entry;  // Of its part of Raster::blended.

  __device__ __forceinline__ PixelBlock(const TileList& tile, int quarter)
      : column(2 * tile.column + quarter % 2),
        row(2 * tile.row + quarter / 2),
        first_entry(kBlocksPerTile * tile.start + quarter * PaddedToBatches(tile.count)) {}

  __device__ __forceinline__ int left() const { return column * kBlockSide; }
  __device__ __forceinline__ int top() const { return row * kBlockSide; }
  // From a splat's mean to the block's centre.
  __device__ __forceinline__ Vec2<float> OffsetFrom(Vec2<float> mean) const {
    return {float(left() + kBlockSide / 2) - mean.x, float(top() + kBlockSide / 2) - mean.y};
  }
  __device__ __forceinline__ uint32_t& BatchCount(const Raster& raster) const {
    return raster.batch_counts[row * raster.block_columns() + column];
  }
  __device__ __forceinline__ __half2& Transmittance(const Raster& raster, int batch) const {
    return raster.transmittances[size_t{first_entry / kBatchSize + batch} * kWarpSize + Lane()];
  }
};

// A lane's two pixels, measured from the block's centre.
struct LanePixels {
  __half2 x, y;

  __device__ __forceinline__ explicit LanePixels(int lane = Lane())
      : x(__floats2half2_rn(BlockColumn(lane) - kBlockMiddle,
                            BlockColumn(lane) + 1 - kBlockMiddle)),
        y(__float2half2_rn(BlockRow(lane) - kBlockMiddle)) {}
};

// The same, each moved to where the photo sampled it. They no longer share a row.
struct ShiftedPixels {
  __half2 x, y;

  __device__ __forceinline__ ShiftedPixels(const Raster& raster, const PixelBlock& block,
                                           const PhotoBytes& photo) {
    const int column = block.left() + BlockColumn(), row = block.top() + BlockRow();
    const Vec2<float> left = SampleShift(photo, raster.width, raster.height, column, row);
    const Vec2<float> right = SampleShift(photo, raster.width, raster.height, column + 1, row);
    const LanePixels centers;
    x = centers.x + __floats2half2_rn(left.x, right.x);
    y = centers.y + __floats2half2_rn(left.y, right.y);
  }
};

template <bool kShifted>
__device__ __forceinline__ auto PixelsOfLane(const Raster& raster, const PixelBlock& block,
                                             const PhotoBytes& photo) {
  if constexpr (kShifted) {
    return ShiftedPixels(raster, block, photo);
  } else {
    return LanePixels();
  }
}

// One attribute of eight splats: a single load from shared memory.
struct alignas(16) Octet {
  static constexpr int kSize = 8;
  __half2 pair[kSize / 2];

  // Splat i's value, for both of a lane's pixels.
  __device__ __forceinline__ __half2 operator[](int i) const { return Spread(pair[i / 2], i); }
  __device__ __forceinline__ static __half2 Spread(__half2 two, int i) {
    return i % 2 == 0 ? __low2half2(two) : __high2half2(two);
  }
};

__device__ __forceinline__ __half2 Exp2(__half2 exponent) {
  unsigned power;
  asm("ex2.approx.f16x2 %0, %1;" : "=r"(power) : "r"(BitCast<unsigned>(exponent)));
  return BitCast<__half2>(power);
}

// Splats in shared memory, with their Falloff restated around the block's centre, where its
// numbers are small enough for half precision.
template <int kSlots>
class alignas(16) StagedSplats {
 public:
  __device__ __forceinline__ void Put(int slot, const SplatRecord& splat, const PixelBlock& block) {
    const Falloff<float>& falloff = splat.falloff;
    const Vec2<float> offset = block.OffsetFrom(falloff.mean);
    values_[kU][slot] = falloff.u_x * offset.x + falloff.u_y * offset.y;
    values_[kUx][slot] = falloff.u_x;
    values_[kUy][slot] = falloff.u_y;
    values_[kV][slot] = falloff.v_y * offset.y;
    values_[kVy][slot] = falloff.v_y;
    values_[kLog2Opacity][slot] = falloff.log2_opacity;
    values_[kColor][slot] = splat.red_green.x;
    values_[kColor + 1][slot] = splat.red_green.y;
    values_[kColor + 2][slot] = splat.blue.x;
  }

  // Of the eight splats from slot `first` on.
  template <typename Pixels>
  __device__ __forceinline__ void Alphas(int first, const Pixels& pixels, __half2* alphas) const {
    const Octet u = Load(kU, first), u_x = Load(kUx, first), u_y = Load(kUy, first);
    const Octet v = Load(kV, first), v_y = Load(kVy, first),
                log2_opacity = Load(kLog2Opacity, first);
#pragma unroll
    for (int i = 0; i < Octet::kSize; ++i) {
      // Where a lane's pixels share a row, what depends on y alone is done for two splats at once.
      constexpr bool kShareRow = std::is_same_v<Pixels, LanePixels>;
      const auto of = [&](const Octet& octet) { return kShareRow ? octet.pair[i / 2] : octet[i]; };
      const auto own = [&](__half2 row) { return kShareRow ? Octet::Spread(row, i) : row; };
      const __half2 row_u = __hfma2(of(u_y), pixels.y, of(u));
      const __half2 row_v = __hfma2(of(v_y), pixels.y, of(v));
      const __half2 row_peak = __hfma2(__hneg2(row_v), row_v, of(log2_opacity));
      const __half2 pixel_u = __hfma2(u_x[i], pixels.x, own(row_u));
      const __half2 exponent = __hfma2(__hneg2(pixel_u), pixel_u, own(row_peak));
      alphas[i] = __hmul2(Exp2(exponent), __hge2(exponent, __float2half2_rn(kLog2MinAlpha)));
    }
  }

  __device__ __forceinline__ Octet Colors(int channel, int first) const {
    return Load(kColor + channel, first);
  }

 private:
  enum Attribute { kU, kUx, kUy, kV, kVy, kLog2Opacity, kColor, kAttributes = kColor + 3 };

  __device__ __forceinline__ Octet Load(int attribute, int first) const {
    return BitCast<Octet>(*reinterpret_cast<const uint4*>(&values_[attribute][first]));
  }

  __half values_[kAttributes][kSlots];
};

// A splat on its way from memory. It stays as raw words until it is wanted, since any use of a
// field would wait for the load. kNoSplat gives one that shows nowhere, to fill up a batch.
class PendingSplat {
 public:
  __device__ __forceinline__ PendingSplat(const Raster& raster, uint32_t gaussian)
      : gaussian_(gaussian) {
    const auto* source = reinterpret_cast<const uint4*>(raster.splats + gaussian);
    if (gaussian != kNoSplat) {
      words_[0] = source[0];
      words_[1] = source[1];
    }
  }

  __device__ __forceinline__ uint32_t gaussian() const { return gaussian_; }
  __device__ __forceinline__ SplatRecord Get() const {
    uint4 words[] = {words_[0], words_[1]};
    // Else the compiler takes the colour's halves apart right after the load.
    asm volatile("" : "+r"(words[1].z), "+r"(words[1].w));
    auto splat = BitCast<SplatRecord>(words);
    if (gaussian_ == kNoSplat) splat.falloff.log2_opacity = -100;
    return splat;
  }

 private:
  uint32_t gaussian_;
  uint4 words_[2] = {};
};

}  // namespace splatkiln::gpu
