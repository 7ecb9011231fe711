#include "cuda/raster/frustum.cuh"
#include "cuda/raster/splat_lists.cuh"
#include "cuda/raster/stages.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kThreads = 256;
// Keeps the backward pass's half-precision products finite.
constexpr float kMaxColor = 16;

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

// Projects and culls, shades what is visible, and bins what is small.
//
// Owns:  a thread owns one Gaussian. A block claims its places in each list with one atomic.
// Bound: instruction issue, and memory: 64 bytes a Gaussian, and its SH and 40 more if visible.
template <typename ShValue>
__global__ void __launch_bounds__(kThreads, kResidentThreads / kThreads)
    ProjectKernel(const __grid_constant__ ModelPlanes model, const Viewpoint<float> viewpoint,
                  const Frustum frustum, int sh_degree, const Raster raster) {
  AwaitPreviousKernel();
  const uint32_t index = ThreadIndex();
  DepthKey key = {index};
  TileBox box;
  Falloff<float> falloff{};
  if (index < model.count &&
      (model.clusters == nullptr || frustum.MayShow(model.clusters[index / kWarpSize]))) {
    const Gaussian<float> gaussian =
        Smoothed(model.gaussians.Load(index), model.SmoothingOf(index));
    const Splat<float> splat = Projection<float>(viewpoint, gaussian).splat();
    const PixelBox pixels = Footprint(viewpoint, splat);
    if (!pixels.empty()) {
      key.depth_bits = __float_as_uint(splat.depth);
      box = TileBox::Around(pixels);
      falloff = Falloff<float>::Of(splat);
      const Vec3f color = Shade<ShValue>(model, index, gaussian, viewpoint.center, sh_degree);
      raster.splats[index] = {falloff, __floats2half2_rn(color.x, color.y),
                              __float2half2_rn(color.z)};
    }
  }
  if (__any_sync(kAllLanes, box.columns > 0)) BinSmallSplat(raster, box, falloff, key);
  if (__syncthreads_or(box.columns > 0)) ListSplat<kThreads>(raster, box, key);
}

}  // namespace

void BoundClusters(const Queue& queue, const ModelPlanes& model) {
  queue.LaunchEach(BoundClustersKernel, model.count, model);
}

void Project(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
             int sh_degree, const Raster& raster) {
  queue.Launch(
      model.optimizer == Optimizer::kCompact ? ProjectKernel<__half> : ProjectKernel<float>,
      CeilDiv<uint32_t>(model.count, kThreads), kThreads, model, viewpoint, Frustum(viewpoint),
      sh_degree, raster);
}

}  // namespace splatkiln::gpu
