// The loss and its gradient in one pass, with SSIM's blurs on the tensor cores.
//
// Blurring along rows is a product with a banded matrix. Its result comes out transposed, so the
// same product applied again blurs along columns and turns the picture back. An 8x8 block of the
// image is one register a lane, and nothing passes through shared memory.
#include "core/math/loss.h"
#include "cuda/stages.cuh"
#include "cuda/tensor_core.cuh"

namespace splatkiln::gpu {
namespace {

// Blocks across a warp's strip. Each of the two blurs uses up one block on either side.
constexpr int kOutputBlocks = 4;
constexpr int kSlopeBlocks = kOutputBlocks + 2;
constexpr int kInputBlocks = kSlopeBlocks + 2;
constexpr int kWarpsPerMultiprocessor = 12;
// Keeps the backward pass's half-precision products finite.
constexpr float kMaxGradient = 16;

// The window in half precision, by distance from its centre.
struct Taps {
  float weight[kSsimRadius + 2];
};

// The outermost taps take up the others' rounding: variances need a sum of exactly one.
Taps MakeTaps() {
  Taps taps{};
  float sum = 0;
  for (int i = 0; i < kSsimRadius; ++i) {
    taps.weight[i] = __half2float(__float2half(SsimWindow<float>(i)));
    sum += i == 0 ? taps.weight[i] : 2 * taps.weight[i];
  }
  taps.weight[kSsimRadius] = (1 - sum) / 2;
  return taps;
}

class Blur {
 public:
  __device__ __forceinline__ explicit Blur(const Taps& taps) {
    // The band's block for an input that lies `blocks` after the output.
    const auto band = [&](int blocks) {
      const int offset = blocks * kBlockSide + BlockColumn() - BlockRow();
      const auto tap = [&](int at) { return taps.weight[min(abs(at), kSsimRadius + 1)]; };
      return __floats2half2_rn(tap(offset), tap(offset + 1));
    };
    const __half2 before = band(-1), same = band(0), after = band(1), none{};
    first_ = {before, none, same, before};
    second_ = {after, same, none, after};
  }

  // Of four blocks in a row, returns the middle two, blurred along the row and transposed.
  __device__ __forceinline__ Product operator()(__half2 a, __half2 b, __half2 c, __half2 d) const {
    Product product{};
    MultiplyAdd(first_, {a, b}, product);
    MultiplyAdd(second_, {c, d}, product);
    return product;
  }

 private:
  LeftOperand first_, second_;
};

// Blurs kMaps pictures of a strip that arrives two rows of blocks at a time. The results lag the
// input by one row, and lack its first and last column.
template <int kMaps, int kColumns>
class StripBlur {
 public:
  using Rows = __half2[kMaps][2][kColumns + 2];

  // Calls use(column, blurred) with a Product for each map, if `wanted`.
  template <typename Use>
  __device__ __forceinline__ void Push(const Blur& blur, const Rows& input, bool wanted, Use use) {
#pragma unroll
    for (int column = 0; column < kColumns; column += 2) {
      __half2 fresh[2][kMaps][2];  // [column][map][row]
#pragma unroll
      for (int i = 0; i < 2 * kMaps; ++i) {
        const __half2* blocks = &input[i / 2][i % 2][column];
        const Product across = blur(blocks[0], blocks[1], blocks[2], blocks[3]);
        fresh[0][i / 2][i % 2] = __float22half2_rn(across.top);
        fresh[1][i / 2][i % 2] = __float22half2_rn(across.bottom);
      }
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        Product blurred[kMaps];
#pragma unroll
        for (int map = 0; map < kMaps; ++map) {
          __half2(&above)[2] = above_[column + side][map];
          blurred[map] = blur(above[0], above[1], fresh[side][map][0], fresh[side][map][1]);
          above[0] = fresh[side][map][0];
          above[1] = fresh[side][map][1];
        }
        if (wanted) use(column + side, blurred);
      }
    }
  }

 private:
  __half2 above_[kColumns][kMaps][2] = {};
};

// One of the four values that a lane holds of a Product.
__device__ __forceinline__ float ValueAt(const Product& product, int row, int pixel) {
  const float2 pair = row == 0 ? product.top : product.bottom;
  return pixel == 0 ? pair.x : pair.y;
}

// Owns:  a warp owns one channel of a strip 32 pixels wide and `strip_rows` blocks high.
// Bound: instruction issue, most of it SSIM's formula at each pixel.
__global__ void __launch_bounds__(kWarpSize, kWarpsPerMultiprocessor)
    LossKernel(const Raster raster, const __grid_constant__ Taps taps, float ssim_weight,
               int strip_rows) {
  const Blur blur(taps);
  AwaitPreviousKernel();
  if (raster.counters->overflowed) return;
  const int channel = blockIdx.z;
  const int left = blockIdx.x * kOutputBlocks, top = blockIdx.y * strip_rows;
  const int bottom = min(top + strip_rows, raster.block_rows());

  const auto stored = [&](int column, int row) {
    return unsigned(column) < unsigned(raster.block_columns()) &&
           unsigned(row) < unsigned(raster.block_rows());
  };
  const auto load = [&](int column, int row) {
    const auto* residuals = reinterpret_cast<const uint2*>(raster.residuals);
    return BitCast<ResidualPair>(
        stored(column, row) ? residuals[raster.ImageIndex(channel, column, row)] : uint2{});
  };
  const auto inside = [&](int column, int row, int pixel) {
    return unsigned(column * kBlockSide + BlockColumn() + pixel) < unsigned(raster.width) &&
           unsigned(row * kBlockSide + BlockRow()) < unsigned(raster.height);
  };
  // Sums are taken relative to a sample from the strip's middle.
  const __half2 shift =
      __float2half2_rn(WarpSum(__low2float(load(left + 1, (top + bottom) / 2).sum)) / kWarpSize);

  StripBlur<4, kSlopeBlocks> window_blur;
  StripBlur<3, kOutputBlocks> slope_blur;
  float loss = 0;
  for (int input_row = top - 2; input_row < bottom + 2; input_row += 2) {
    decltype(window_blur)::Rows input;
#pragma unroll
    for (int i = 0; i < 2 * kInputBlocks; ++i) {
      const int row = i / kInputBlocks, column = i % kInputBlocks;
      const ResidualPair residual = load(left - 2 + column, input_row + row);
      const __half2 sum = residual.sum - shift;
      input[0][row][column] = sum;
      input[1][row][column] = sum * sum;
      input[2][row][column] = residual.difference;
      input[3][row][column] = residual.difference * residual.difference;
    }

    decltype(slope_blur)::Rows slopes;
    window_blur.Push(blur, input, input_row >= top, [&](int column, const Product(&means)[4]) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const int image_row = input_row - 1 + row;
        const bool owned =
            column >= 1 && column <= kOutputBlocks && image_row >= top && image_row < bottom;
        SsimSlopes<float> pair[2];
#pragma unroll
        for (int p = 0; p < 2; ++p) {
          const SsimTerm<float> term =
              Ssim<float>({ValueAt(means[0], row, p), ValueAt(means[1], row, p),
                           ValueAt(means[2], row, p), ValueAt(means[3], row, p)},
                          __low2float(shift));
          const bool counts = inside(left - 1 + column, image_row, p);
          pair[p] = counts ? term.slopes : SsimSlopes<float>{};
          if (owned && counts) loss += PixelLoss(0.F, term.value, ssim_weight);
        }
        slopes[0][row][column] = __floats2half2_rn(pair[0].constant, pair[1].constant);
        slopes[1][row][column] = __floats2half2_rn(pair[0].per_sum, pair[1].per_sum);
        slopes[2][row][column] = __floats2half2_rn(pair[0].per_difference, pair[1].per_difference);
      }
    });
    if (input_row < top) continue;

    // Loaded ahead of the stores below, which the compiler will not move a load across.
    const int output_row = input_row - 2;
    ResidualPair residuals[kOutputBlocks][2];
    __half2 gains[kOutputBlocks][2];
#pragma unroll
    for (int i = 0; i < 2 * kOutputBlocks; ++i) {
      const int column = left + i / 2, row = output_row + i % 2;
      residuals[i / 2][i % 2] = load(column, row);
      gains[i / 2][i % 2] = output_row >= top && stored(column, row)
                                ? raster.pixel_gradients[raster.ImageIndex(channel, column, row)]
                                : __half2{};
    }
    slope_blur.Push(blur, slopes, output_row >= top, [&](int column, const Product(&blurred)[3]) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const float2 sum = __half22float2(residuals[column][row].sum - shift);
        const float2 difference = __half22float2(residuals[column][row].difference);
        float gradient[2];
#pragma unroll
        for (int p = 0; p < 2; ++p) {
          const float own_difference = p == 0 ? difference.x : difference.y;
          loss += PixelLoss(own_difference, 1.F, ssim_weight);
          gradient[p] = Clamp(
              PixelLossBackward<float>(p == 0 ? sum.x : sum.y, own_difference,
                                       {ValueAt(blurred[0], row, p), ValueAt(blurred[1], row, p),
                                        ValueAt(blurred[2], row, p)},
                                       ssim_weight),
              -kMaxGradient, kMaxGradient);
        }
        if (stored(left + column, output_row + row)) {
          raster.pixel_gradients[raster.ImageIndex(channel, left + column, output_row + row)] =
              gains[column][row] * __floats2half2_rn(gradient[0], gradient[1]);
        }
      }
    });
  }
  loss = WarpSum(loss);
  if (Lane() == 0) atomicAdd(&raster.counters->total_loss, double{loss * raster.per_value()});
}

}  // namespace

void TakeLoss(const Queue& queue, const Raster& raster, float ssim_weight) {
  static const Taps taps = MakeTaps();
  // Short strips repeat more of their borders, so take as many as the card runs at once, no more.
  const int columns = CeilDiv(raster.block_columns(), kOutputBlocks);
  const int strips = Max(1, queue.multiprocessors * kWarpsPerMultiprocessor / (3 * columns));
  const int strip_rows = 2 * CeilDiv(raster.rows, strips);
  queue.Launch(LossKernel, dim3(columns, CeilDiv(raster.block_rows(), strip_rows), 3), kWarpSize,
               raster, taps, ssim_weight, strip_rows);
}

}  // namespace splatkiln::gpu
