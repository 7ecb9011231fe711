// Owns:  a thread owns a range of Gaussians.
// Bound: scalar arithmetic in the projection's derivative; memory bandwidth under kDense.
#include "core/cpu/train/update.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "common/parallel.h"

namespace splatkiln::cpu {
namespace {

// The moments of unseen Gaussians decay into subnormal floats, which x86 handles very slowly.
class SubnormalsAsZero {
#ifdef __SSE__
 public:
  SubnormalsAsZero() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  ~SubnormalsAsZero() { _MM_SET_FLUSH_ZERO_MODE(before_); }

 private:
  unsigned before_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

// dLoss/dposition through the direction in which the colour is seen.
Vec3f DirectionGradient(Vec3f ray, const HigherSh& sh, int degree, Vec3f d_color) {
  ShValues<float> d_basis{};
  for (int k = 0; k < kMaxShCount; ++k) {
    const float slope = Dot(d_color, Vec3f{sh[0][k], sh[1][k], sh[2][k]});
    d_basis[k] = k < ShCount(degree) ? slope : 0;
  }
  return ShBasisBackward(ray, d_basis);
}

void UpdateHigherSh(const Step& step, const ShValues<float>& basis, Vec3f d_color,
                    HigherShMoments& __restrict moments, HigherSh& __restrict sh) {
  const AdamRule rule = step.adam;
  const int count = ShCount(step.sh_degree);
  for (int c = 0; c < 3; ++c) {
    const float d_channel = d_color[c];
    for (int k = 0; k < count; ++k) {
      AdamUpdate(rule, rule.rates.higher_sh, d_channel * basis[k], moments.first[c][k],
                 moments.second[c][k], sh[c][k]);
    }
  }
}

void UpdateOne(const Step& step, Optimizer optimizer, const BinnedSplat& splat,
               SplatGradient<float> sums, const SurfaceBlender& surface, size_t i,
               Parameters& parameters) {
  const Viewpoint<float>& view = step.viewpoint;
  Gaussian<float>& gaussian = parameters.gaussians[i];
  Gaussian<float> gradient{};
  ShValues<float> basis{};
  if (splat.tiles.area() > 0) {
    const float smoothing = parameters.SmoothingOf(i);
    const Gaussian<float> drawn = Smoothed(gaussian, smoothing);
    const Projection projection(view, drawn);
    if (step.gather_statistics) {
      Observe(step.score, view.camera, projection.splat(), sums, parameters.statistics[i]);
    }
    gradient = step.surface.applies
                   ? BackwardWithFacet(view, drawn, projection, step.surface.flatten,
                                       surface.GradientOf(splat), sums)
                   : projection.Backward(view, drawn, sums);
    gradient = SmoothedBackward(gaussian, smoothing, sums.q, gradient);
    gradient.dc = sums.color * float(kSh0);
    if (step.sh_degree > 0) {
      const Vec3f ray = gaussian.position - view.center;
      basis = HigherShBasis(ray, step.sh_degree);
      gradient.position +=
          DirectionGradient(ray, parameters.higher_sh[i], step.sh_degree, sums.color);
    }
  }
  AdamUpdate(step.adam, splat.depth, gradient, parameters.moments[i], gaussian);
  if (step.sh_degree == 0) return;

  HigherSh& sh = parameters.higher_sh[i];
  if (optimizer != Optimizer::kCompact) {
    UpdateHigherSh(step, basis, sums.color, parameters.higher_sh_moments[i], sh);
    return;
  }
  const Vec3f move = CompactShStep(step.adam, sums.color, parameters.moments[i]);
  for (int c = 0; c < 3; ++c) {
    for (int k = 0; k < kMaxShCount; ++k) sh[c][k] += move[c] * basis[k];
  }
}

CPU_KERNEL void UpdateRange(const Step& step, Optimizer optimizer, const Bins& bins,
                            const Blender& blender, const SurfaceBlender& surface, size_t begin,
                            size_t end, Parameters& parameters) {
  for (size_t i = begin; i < end; ++i) {
    SplatGradient<float> sums = blender.GradientOf(bins.splat(i));
    sums.color = ColorClampBackward(bins.splat(i).color, sums.color, step.escapes_clamps);
    if (sums.weight > 0 || optimizer == Optimizer::kDense) {
      UpdateOne(step, optimizer, bins.splat(i), sums, surface, i, parameters);
    }
  }
}

}  // namespace

void UpdateParameters(const Step& step, Optimizer optimizer, const Bins& bins,
                      const Blender& blender, const SurfaceBlender& surface,
                      Parameters& parameters) {
  constexpr size_t kGrain = 256;
  ParallelRanges(parameters.size(), kGrain, [&](size_t begin, size_t end) {
    [[maybe_unused]] const SubnormalsAsZero flush;
    UpdateRange(step, optimizer, bins, blender, surface, begin, end, parameters);
  });
}

}  // namespace splatkiln::cpu
