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

// Owns: a warp owns one cluster.
__global__ void BoundClustersKernel(const __grid_constant__ ModelPlanes model) {
  AwaitPreviousKernel();
  if (ThreadIndex() - Lane() >= model.count) return;
  const Gaussian<float> gaussian = model.gaussians.Load(Min(ThreadIndex(), model.count - 1));
  const Vec3f own = gaussian.position;
  const Vec3f center = Vec3f{WarpSum(own.x), WarpSum(own.y), WarpSum(own.z)} * (1.F / kWarpSize);
  const Cluster cluster = {center, WarpMax(Length(own - center)),
                           WarpMax(std::exp(MaxComponent(gaussian.log_scale)))};
  if (Lane() == 0) model.clusters[ThreadIndex() / kWarpSize] = cluster;
}

// False only if Footprint would be empty for every Gaussian in the cluster.
__device__ __forceinline__ bool MayShow(const Cluster& cluster, const Viewpoint<float>& viewpoint) {
  constexpr float kReach =
      3.34F;  // Standard deviations at which an opaque splat falls to kMinAlpha.
  const Pinhole<float>& camera = viewpoint.camera;
  const Vec3f center = camera.ToCamera(cluster.center);
  const float margin = kReach * std::sqrt(viewpoint.dilation);
  // Times depth, the test of a splat's edge against the image's is linear in its position.
  const auto beyond = [&](float offset, float focal, float to_edge, int pixels) {
    const float edge = to_edge + margin;
    const float widest = std::sqrt(Square(focal) + Square(SlopeLimitInPixels(pixels, to_edge)));
    return focal * offset - edge * center.z >
           cluster.radius * std::sqrt(Square(focal) + Square(edge)) +
               kReach * cluster.largest_scale * widest;
  };
  return !(center.z + cluster.radius <= viewpoint.near ||
           beyond(-center.x, camera.fx, camera.cx, camera.width) ||
           beyond(center.x, camera.fx, float(camera.width) - camera.cx, camera.width) ||
           beyond(-center.y, camera.fy, camera.cy, camera.height) ||
           beyond(center.y, camera.fy, float(camera.height) - camera.cy, camera.height));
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
  VisibleSplat visible{};
  Claim claim{};
  if (index < model.count &&
      (model.clusters == nullptr || MayShow(model.clusters[index / kWarpSize], viewpoint))) {
    const Gaussian<float> gaussian =
        Smoothed(model.gaussians.Load(index), model.SmoothingOf(index));
    const Splat<float> splat = Projection<float>(viewpoint, gaussian).splat();
    const PixelBox box = Footprint(viewpoint, splat);
    if (!box.empty()) {
      visible.key = {index, __float_as_uint(splat.depth)};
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

void BoundClusters(const Queue& queue, const ModelPlanes& model) {
  queue.LaunchEach(BoundClustersKernel, model.count, model);
}

void Project(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
             int sh_degree, const Raster& raster) {
  queue.Launch(
      model.optimizer == Optimizer::kCompact ? ProjectKernel<__half> : ProjectKernel<float>,
      CeilDiv<uint32_t>(model.count, kThreads), kThreads, model, viewpoint, sh_degree, raster);
}

}  // namespace splatkiln::gpu
