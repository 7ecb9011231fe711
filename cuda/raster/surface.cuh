// The stages that need each splat's depth at each pixel. They follow BinIntoTiles, work in 32 bits,
// and cost a frame that does without them nothing.
#pragma once

#include "core/math/surface_loss.h"
#include "cuda/raster/model_planes.cuh"
#include "cuda/raster/raster.cuh"

namespace splatkiln::gpu {

// Padded, to be read and cleared in 16-byte pieces.
struct alignas(16) FacetGradientRecord {
  FacetGradient<float> sums;
};

struct SurfaceRaster {
  Pinhole<float> camera;
  Facet<float>* facets;  // [Gaussian]
  // The rest is null unless the session fits surfaces. Images are row by row.
  FacetGradientRecord* gradients;  // [Gaussian]; zero between steps.
  SurfacePixel<float>* pixels;
  uint32_t* ends;  // Each pixel blends no entry of its tile from this one on.
  SurfaceSlopes<float>* slopes;
};

// What a session that fits surfaces holds for them.
inline constexpr size_t kSurfaceBytesPerGaussian =
    sizeof(Facet<float>) + sizeof(FacetGradientRecord);
inline constexpr size_t kSurfaceBytesPerPixel =
    sizeof(SurfacePixel<float>) + sizeof(uint32_t) + sizeof(SurfaceSlopes<float>);

// Comes before any of the others.
void ProjectFacets(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
                   const SurfaceRaster& surface);

// Frame's channels of these names. Null if not wanted; the first two go together.
struct DepthImages {
  float *alpha, *depth;
  float* surface_depth;
  Vec3f* normal;
};
// Follows SortTiles.
void BlendDepths(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                 const DepthImages& images);

// Follows SortTiles, and fills SurfaceRaster::gradients for Update.
void DifferentiateSurface(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                          const SurfaceRule& rule, const PhotoBytes& photo,
                          const PhotoBytes& neighbor, Vec3f background);

// The order of core/math/pixel_order.h. One comes before SortTiles, and the other takes the place
// of BlendImage.
void KeyByDepthInTile(const Queue& queue, const Raster& raster, const SurfaceRaster& surface);
void BlendImageSortedByPixel(const Queue& queue, const Raster& raster, const SurfaceRaster& surface,
                             Vec3f background, float4* image);

}  // namespace splatkiln::gpu
