// The stages of a step, in order. Each only queues work: nothing here waits or allocates.
#pragma once

#include "core/math/look.h"
#include "cuda/raster/model_planes.cuh"
#include "cuda/raster/raster.cuh"
#include "cuda/raster/surface.cuh"

namespace splatkiln::gpu {

// For a model that no longer changes: fills ModelPlanes::clusters.
void BoundClusters(const Queue& queue, const ModelPlanes& model);

void Project(const Queue& queue, const ModelPlanes& model, const Viewpoint<float>& viewpoint,
             int sh_degree, const Raster& raster);
void BinIntoTiles(const Queue& queue, const Raster& raster);
void SortTiles(const Queue& queue, const Raster& raster);

// Writes colour and alpha, row by row.
void BlendImage(const Queue& queue, const Raster& raster, Vec3f background, float4* image);
// Writes the residuals, and what the backward pass needs.
void BlendResiduals(const Queue& queue, const Raster& raster, Vec3f background,
                    const PhotoBytes& photo, bool escapes_clamp, const Look* look);

void TakeLoss(const Queue& queue, const Raster& raster, float ssim_weight);
void BlendBackward(const Queue& queue, const Raster& raster, Vec3f background,
                   const PhotoBytes& photo, bool gather_statistics);

// Under Optimizer::kDense, most of a Gaussian's bytes are its higher bands, and most steps give
// those no gradient. They then wait, and catch up when the Gaussian next shows or the run ends.
// So they are drawn without the last of their momentum, which is far too little to see.
struct RunSoFar {
  int steps;
  AdamRule adam;  // Stands in for that of each of them.
};
void CatchUpBands(const Queue& queue, const ModelPlanes& model, const RunSoFar& run, int sh_degree,
                  const Raster& raster);

struct UpdateSettings {
  Viewpoint<float> viewpoint;
  int sh_degree;
  bool escapes_clamps;
  AdamRule adam;
  bool gather_statistics;
  ScoreRule score;
  RunSoFar run;
  FacetGradientRecord* facet_gradients;  // Null unless the step has surface terms.
  float flatten;
};
void Update(const Queue& queue, const ModelPlanes& model, const UpdateSettings& settings,
            const Raster& raster);

// Outside training: adds to `sums`, over pixels by their weight.
struct ComparisonSums {
  double weight, squared_error, ssim;
};
// Turns `image` into the residuals' differences, and fills `sums_image`, of the same size.
void CompareImage(const Queue& queue, int width, int height, float4* image, float4* sums_image,
                  const PhotoBytes& photo, Vec3f background, ComparisonSums* sums);

}  // namespace splatkiln::gpu
