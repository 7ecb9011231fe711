// Depths and normals, and the gradients of the terms that judge them.
#include "cuda/raster/strip.cuh"

namespace splatkiln::gpu {
namespace {

// Owns: a thread owns one Gaussian. Those out of sight get facets that nothing reads.
__global__ void FacetsKernel(const __grid_constant__ ModelPlanes model,
                             const Viewpoint<float> viewpoint, Facet<float>* facets) {
  AwaitPreviousKernel();
  const uint32_t index = ThreadIndex();
  if (index >= model.count) return;
  facets[index] = FacetProjection<float>(
                      viewpoint, Smoothed(model.gaussians.Load(index), model.SmoothingOf(index)))
                      .facet();
}

enum class Channels { kMeanDepth, kSurface, kTraining };

// Owns:  a warp owns one strip.
// Bound: instruction issue. What a choice of channels does not write is not computed.
template <Channels kChannels>
__global__ void __launch_bounds__(kStripThreads)
    BlendFacetsKernel(const Raster raster, const SurfaceRaster surface, const DepthImages images) {
  AwaitPreviousKernel();
  const Strip strip(raster, surface);
  const Vec3f ray = RayThrough(surface.camera, strip.center());
  SurfacePixel<float> pixel;
  float center_depths = 0;
  const uint32_t end = strip.Blend([&](float alpha, const FacetedSplat& splat) {
    const float weight = alpha * pixel.transmittance;
    if (!pixel.Add(alpha, splat.facet.InverseDepthAlong(ray), splat.facet.normal)) return false;
    center_depths += weight / splat.facet.inverse_depth;
    return true;
  });
  if (!strip.in_image()) return;
  const int index = strip.index();
  if constexpr (kChannels == Channels::kMeanDepth) {
    const float alpha = 1 - pixel.transmittance;
    images.alpha[index] = alpha;
    images.depth[index] = alpha > 0 ? center_depths / alpha : 0;
  } else if constexpr (kChannels == Channels::kSurface) {
    if (images.surface_depth != nullptr) images.surface_depth[index] = pixel.SurfaceDepth();
    if (images.normal != nullptr) images.normal[index] = pixel.FacingNormal();
  } else {
    surface.pixels[index] = pixel;
    surface.ends[index] = end;
  }
}

__global__ void StartPixelsKernel(const SurfaceLoss<float> loss) {
  AwaitPreviousKernel();
  const int width = loss.camera.width, index = ThreadIndex();
  if (index < width * loss.camera.height) loss.StartPixel(index % width, index / width);
}

// Owns:  a thread owns one patch, and the slopes of its pixel.
// Bound: the first-level cache, through which it reads the photos byte by byte.
__global__ void AddPatchesKernel(const SurfaceLoss<float> loss) {
  AwaitPreviousKernel();
  if (ThreadIndex() < loss.patch_count()) loss.AddPatch(ThreadIndex());
}

// Returns the warp's sum of values[Lane() % kCount]. Each round halves the values that a lane
// holds, so that all the sums together take few more shuffles than one.
template <int kCount>
__device__ __forceinline__ float SumEach(float* values) {
#pragma unroll
  for (int half = kCount / 2; half > 0; half /= 2) {
    const bool upper = (Lane() & half) != 0;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      if (i >= half) continue;
      const float kept = upper ? values[i + half] : values[i];
      values[i] = kept + __shfl_xor_sync(kAllLanes, upper ? values[i] : values[i + half], half);
    }
  }
#pragma unroll
  for (int distance = kCount; distance < kWarpSize; distance *= 2)
    values[0] += __shfl_xor_sync(kAllLanes, values[0], distance);
  return values[0];
}

// Owns:  a warp owns one strip. For each splat, nine of its lanes add one sum each.
// Bound: instruction issue.
__global__ void __launch_bounds__(kStripThreads)
    UnblendFacetsKernel(const Raster raster, const SurfaceRaster surface,
                        const SurfaceLoss<float> loss) {
  AwaitPreviousKernel();
  const Strip strip(raster, surface);
  const bool counts = strip.in_image() && surface.pixels[strip.index()].has_surface();
  SurfacePixelBackward<float> pixel{};
  if (counts) pixel = loss.Backward(strip.x(), strip.y());
  const Vec2<float> center = strip.center();
  strip.Unblend(counts ? surface.ends[strip.index()] : 0,
                [&](float alpha, const FacetedSplat& splat, uint32_t gaussian) {
                  const Vec2<float> mean = splat.splat.falloff.mean;
                  FacetGradient<float> own{};
                  if (alpha > 0)
                    pixel.Remove(alpha, splat.facet, {center.x - mean.x, center.y - mean.y}, own);
                  constexpr int kLast = 8;
                  float values[kLast + 1];
                  static_assert(sizeof(values) == sizeof(own));
                  memcpy(values, &own, sizeof(own));
                  const float last = WarpSum(values[kLast]), sum = SumEach<kLast>(values);
                  if (Lane() <= kLast) {
                    atomicAdd(reinterpret_cast<float*>(surface.gradients + gaussian) + Lane(),
                              Lane() < kLast ? sum : last);
                  }
                });
}

}  // namespace

void ProjectFacets(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
                   const SurfaceRaster& surface) {
  queue.LaunchEach(FacetsKernel, model.count, model, viewpoint, surface.facets);
}

void BlendDepths(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                 const DepthImages& images) {
  if (images.depth != nullptr)
    LaunchStrips(queue, BlendFacetsKernel<Channels::kMeanDepth>, raster, surface, images);
  if (images.surface_depth != nullptr || images.normal != nullptr)
    LaunchStrips(queue, BlendFacetsKernel<Channels::kSurface>, raster, surface, images);
}

void DifferentiateSurface(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                          const SurfaceRule& rule, const PhotoBytes& photo,
                          const PhotoBytes& neighbor, Vec3f background) {
  const SurfaceLoss<float> loss = {rule,       surface.camera, photo,         neighbor,
                                   background, surface.pixels, surface.slopes};
  LaunchStrips(queue, BlendFacetsKernel<Channels::kTraining>, raster, surface, DepthImages{});
  queue.LaunchEach(StartPixelsKernel, size_t(raster.width) * raster.height, loss);
  queue.LaunchEach(AddPatchesKernel, loss.patch_count(), loss);
  LaunchStrips(queue, UnblendFacetsKernel, raster, surface, loss);
}

}  // namespace splatkiln::gpu
