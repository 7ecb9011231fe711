// The projection's backward pass and Adam in one kernel, so that no parameter's gradient is ever
// written to memory.
#include "core/math/idle_steps.h"
#include "cuda/raster/blend.cuh"
#include "cuda/raster/stages.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kThreads = 128;

// Reads what blending summed for the Gaussian, in true units, and leaves zeros for the next step.
__device__ __forceinline__ SplatGradient<float> TakeGradient(const Raster& raster, uint32_t index,
                                                             bool escapes_clamp) {
  const SplatGradient<float> sums = GradientRecord(raster.gradients[index]).sums;
  const Vec3f color = raster.splats[index].color();
  if (sums.weight == 0) return {};
  raster.gradients[index] = {};
  // Half precision may overflow under an absurd gradient, which then counts for nothing.
  if (!isfinite(sums.q_dd.xx + sums.q_dd.yy + sums.q_magnitude)) return {};
  const float scale = raster.per_value() / kWeightScale;
  return {sums.q * scale,
          {sums.q_d.x * scale, sums.q_d.y * scale},
          sums.q_dd * scale,
          ColorClampBackward(color, sums.color * scale, escapes_clamp),
          sums.weight / kWeightScale,
          sums.q_magnitude * scale};
}

// The same for the surface terms.
__device__ __forceinline__ FacetGradient<float> TakeFacetGradient(FacetGradientRecord& record) {
  const FacetGradient<float> sums = FacetGradientRecord(record).sums;
  record = {};
  return sums;
}

// Calls change(i, first, second, value) for each value of the higher bands, a few planes at a time.
__device__ __forceinline__ void ChangeFullBands(const ModelPlanes& model, uint32_t index,
                                                int degree, const auto& change) {
  using Piece = ShPiece<float>;
  constexpr int kGroup = 3;
#pragma unroll
  for (int group = 0; group < Piece::kMaxPlanes; group += kGroup) {
    Piece values[kGroup], first[kGroup], second[kGroup];
#pragma unroll
    for (int p = 0; p < kGroup; ++p) {
      values[p] = model.sh.Load<float>(group + p, index, degree);
      first[p] = model.sh_first_moments.Load<float>(group + p, index, degree);
      second[p] = model.sh_second_moments.Load<float>(group + p, index, degree);
    }
#pragma unroll
    for (int p = 0; p < kGroup; ++p) {
#pragma unroll
      for (int v = 0; v < Piece::kValues; ++v) {
        const int i = (group + p) * Piece::kValues + v;
        if (i < kMaxShValues && i < ShValueCount(degree))
          change(i, first[p].value[v], second[p].value[v], values[p].value[v]);
      }
      model.sh.Store(group + p, index, degree, values[p]);
      model.sh_first_moments.Store(group + p, index, degree, first[p]);
      model.sh_second_moments.Store(group + p, index, degree, second[p]);
    }
  }
}

__device__ __forceinline__ IdleSteps StepsOwed(const RunSoFar& run, float band_steps) {
  return {run.adam, run.adam.rates.higher_sh, float(run.steps) - band_steps};
}

// Owns:  a thread owns one Gaussian.
// Bound: memory bandwidth.
__global__ void CatchUpBandsKernel(const __grid_constant__ ModelPlanes model, const RunSoFar run,
                                   int degree, const Raster raster) {
  AwaitPreviousKernel();
  const uint32_t index = ThreadIndex();
  if (index >= model.count) return;
  float& band_steps = raster.gradients[index].band_steps;
  if (band_steps < float(run.steps)) {
    const IdleSteps owed = StepsOwed(run, band_steps);
    ChangeFullBands(model, index, degree,
                    [&](int /*i*/, float& first, float& second, float& value) {
                      owed.Take(first, second, value);
                    });
  }
  band_steps = 0;
}

template <Optimizer kOptimizer, bool kSurface>
__device__ __forceinline__ void UpdateGaussian(const ModelPlanes& model, uint32_t index,
                                               const UpdateSettings& settings,
                                               const Raster& raster) {
  constexpr bool kCompact = kOptimizer == Optimizer::kCompact;
  constexpr bool kDense = kOptimizer == Optimizer::kDense;
  const float band_steps = kDense ? raster.gradients[index].band_steps : 0;
  SplatGradient<float> sums = TakeGradient(raster, index, settings.escapes_clamps);
  const FacetGradient<float> facet_sums =
      kSurface ? TakeFacetGradient(settings.facet_gradients[index]) : FacetGradient<float>{};
  const bool blended = sums.weight > 0;
  if (!kDense && !blended) return;
  if (kDense && blended) raster.gradients[index].band_steps = float(settings.run.steps + 1);

  const int degree = settings.sh_degree;
  Gaussian<float> gaussian = model.gaussians.Load(index);
  Moments moments = model.moments.Load(index);
  HigherBands<__half> compact_bands(model.sh, index, kCompact ? degree : 0);
  Statistics statistics = settings.gather_statistics ? model.statistics.Load(index) : Statistics{};

  const Viewpoint<float>& viewpoint = settings.viewpoint;
  const float smoothing = model.SmoothingOf(index);
  const Gaussian<float> drawn = Smoothed(gaussian, smoothing);
  const Projection<float> projection(viewpoint, drawn);
  if (settings.gather_statistics &&
      (blended || !Footprint(viewpoint, projection.splat()).empty())) {
    Observe(settings.score, viewpoint.camera, projection.splat(), sums, statistics);
    model.statistics.Store(index, statistics);
  }
  Gaussian<float> gradient{};
  if (blended) {
    gradient = kSurface ? BackwardWithFacet(viewpoint, drawn, projection, settings.flatten,
                                            facet_sums, sums)
                        : projection.Backward(viewpoint, drawn, sums);
    gradient = SmoothedBackward(gaussian, smoothing, sums.q, gradient);
  }
  gradient.dc = sums.color * float(kSh0);

  const Vec3f ray = blended ? gaussian.position - viewpoint.center : Vec3f{0, 0, 1};
  const ShValues<float> basis = UpToDegree(ShBasis(Normalized(ray)), degree);
  ShValues<float> d_basis{};
  if (kCompact) {
#pragma unroll
    for (int i = 0; i < kMaxShValues; ++i)
      d_basis[BasisOfShValue(i)] += float(compact_bands[i]) * sums.color[i % 3];
  } else if (blended) {
    const IdleSteps owed = StepsOwed(settings.run, band_steps);
    ChangeFullBands(model, index, degree, [&](int i, float& first, float& second, float& value) {
      d_basis[BasisOfShValue(i)] += value * sums.color[i % 3];
      if (kDense) owed.Take(first, second, value);
      AdamUpdate(settings.adam, settings.adam.rates.higher_sh,
                 basis[BasisOfShValue(i)] * sums.color[i % 3], first, second, value);
    });
  }
  gradient.position += ShBasisBackward(ray, UpToDegree(d_basis, degree));

  AdamUpdate(settings.adam, projection.splat().depth, gradient, moments, gaussian);
  model.gaussians.Store(index, gaussian);
  model.moments.Store(index, moments);
  if (kCompact) {
    const Vec3f step = CompactShStep(settings.adam, sums.color, moments);
#pragma unroll
    for (int i = 0; i < kMaxShValues; ++i)
      compact_bands[i] = float(compact_bands[i]) + basis[BasisOfShValue(i)] * step[i % 3];
    compact_bands.Store(model.sh, index, degree);
  }
}

// The update needs so many registers that too few warps fit to hide two waits for memory, first
// for the gradient and then for the rest. So this starts the second at once.
__device__ __forceinline__ void Prefetch(const ModelPlanes& model, uint32_t index, int sh_degree) {
  model.gaussians.Prefetch(index);
  model.moments.Prefetch(index);
#pragma unroll
  for (int p = 0; p < ShPiece<__half>::kMaxPlanes; ++p) {
    if (p < ShPiece<__half>::PlaneCount(sh_degree)) PrefetchToL2(model.sh.plane[p] + index);
  }
}

// Owns:  a thread owns one Gaussian: any under Optimizer::kDense, else a visible one.
// Bound: memory bandwidth. Each is read and written once: 320 bytes under kCompact, else 800.
template <Optimizer kOptimizer, bool kSurface>
__global__ void __launch_bounds__(kThreads, 3)
    UpdateKernel(const __grid_constant__ ModelPlanes model,
                 const __grid_constant__ UpdateSettings settings, const Raster raster) {
  AwaitPreviousKernel();
  const uint32_t thread = ThreadIndex();
  if (kOptimizer == Optimizer::kDense) {
    if (thread < model.count && !raster.counters->overflowed)
      UpdateGaussian<kOptimizer, kSurface>(model, thread, settings, raster);
    return;
  }
  const uint32_t visible = raster.counters->frame.visible.splats();
  if (thread >= visible) return;
  const uint32_t index = raster.visible[thread];
  if (kOptimizer == Optimizer::kCompact) Prefetch(model, index, settings.sh_degree);
  UpdateGaussian<kOptimizer, kSurface>(model, index, settings, raster);
}

template <bool kSurface>
auto KernelFor(Optimizer optimizer) {
  return optimizer == Optimizer::kDense    ? UpdateKernel<Optimizer::kDense, kSurface>
         : optimizer == Optimizer::kSparse ? UpdateKernel<Optimizer::kSparse, kSurface>
                                           : UpdateKernel<Optimizer::kCompact, kSurface>;
}

}  // namespace

void CatchUpBands(const Queue& queue, const ModelPlanes& model, const RunSoFar& run, int sh_degree,
                  const Raster& raster) {
  queue.LaunchEach(CatchUpBandsKernel, model.count, model, run, sh_degree, raster);
}

void Update(const Queue& queue, const ModelPlanes& model, const UpdateSettings& settings,
            const Raster& raster) {
  const auto kernel = settings.facet_gradients != nullptr ? KernelFor<true>(model.optimizer)
                                                          : KernelFor<false>(model.optimizer);
  queue.Launch(kernel, CeilDiv<uint32_t>(model.count, kThreads), kThreads, model, settings, raster);
}

}  // namespace splatkiln::gpu
