#include <cub/block/block_scan.cuh>

#include "cuda/stages.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kThreads = 256;
// Keeps the backward pass's half-precision products finite.
constexpr float kMaxColor = 16;
constexpr float kMaxHalf = 65504;

template <typename ShValue>
__device__ __forceinline__ Vec3f Shade(const ModelPlanes& model, uint32_t index,
                                       const Gaussian<float>& gaussian, Vec3f center, int degree) {
  HigherBands<ShValue> bands(model.sh, index, degree);
  const ShValues<float> basis = UpToDegree(ShBasis(Normalized(gaussian.position - center)), degree);
  Vec3f color = {ColorFromDc(gaussian.dc.x), ColorFromDc(gaussian.dc.y),
                 ColorFromDc(gaussian.dc.z)};
#pragma unroll
  for (int i = 0; i < kMaxShValues; ++i) color[i % 3] += basis[BasisOfShValue(i)] * float(bands[i]);
#pragma unroll
  for (int c = 0; c < 3; ++c) color[c] = Clamp(color[c], 0.F, kMaxColor);
  return color;
}

// Projects and culls, shades what is visible, and numbers each visible splat's candidates.
//
// Owns:  a thread owns one Gaussian. A block claims its places in the lists with one atomic.
// Bound: memory bandwidth: 64 bytes a Gaussian, and its SH and 48 more where it is visible.
template <typename ShValue>
__global__ void __launch_bounds__(kThreads)
    ProjectKernel(const __grid_constant__ ModelPlanes model, const Viewpoint<float> viewpoint,
                  int sh_degree, const Raster raster) {
  using Scan = cub::BlockScan<unsigned long long, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ unsigned long long block_start;
  AwaitPreviousKernel();

  const uint32_t index = ThreadIndex();
  VisibleSplat visible{.gaussian = index};
  Claim claim{};
  if (index < model.count) {
    const Gaussian<float> gaussian = model.gaussians.Load(index);
    const Splat<float> splat = Projection<float>(viewpoint, gaussian).splat();
    const PixelBox box = Footprint(viewpoint, splat);
    if (!box.empty()) {
      visible.depth = splat.depth;
      visible.left = box.left / kTileSide;
      visible.top = box.top / kTileSide;
      visible.columns = box.right / kTileSide + 1 - visible.left;
      claim = Claim::OneSplat(visible.columns * (box.bottom / kTileSide + 1 - visible.top));
      const Vec3f color = sh_degree == kShadeByDepth
                              ? Vec3f{1, 1, 1} * Min(splat.depth, kMaxHalf)
                              : Shade<ShValue>(model, index, gaussian, viewpoint.center, sh_degree);
      raster.splats[index] = {Falloff<float>::Of(splat), __floats2half2_rn(color.x, color.y),
                              __float2half2_rn(color.z)};
    }
  }

  Claim start, block_total;
  Scan(scan_storage).ExclusiveSum(claim.bits, start.bits, block_total.bits);
  if (block_total.bits == 0) return;
  if (threadIdx.x == 0) block_start = atomicAdd(&raster.counters->claimed.bits, block_total.bits);
  __syncthreads();
  start.bits += block_start;
  if (claim.bits == 0 || start.candidates() + claim.candidates() > raster.candidate_capacity)
    return;

  visible.first_candidate = uint32_t(start.candidates());
  raster.visible[start.splats()] = visible;
  const uint32_t end = visible.first_candidate + uint32_t(claim.candidates());
  for (uint32_t run = CeilDiv<uint32_t>(visible.first_candidate, kWarpSize); run * kWarpSize < end;
       ++run) {
    raster.first_owners[run] = start.splats();
  }
}

}  // namespace

void Project(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
             int sh_degree, const Raster& raster) {
  queue.Launch(
      model.optimizer == Optimizer::kCompact ? ProjectKernel<__half> : ProjectKernel<float>,
      CeilDiv<uint32_t>(model.count, kThreads), kThreads, model, viewpoint, sh_degree, raster);
}

}  // namespace splatkiln::gpu
