// Owns:  a thread owns a range of bundles.
// Bound: memory bandwidth.
#include "core/cpu/train/update.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "common/parallel.h"
#include "common/wide_kernel.h"
#include "core/cpu/raster/vector_math.h"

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

// One step for one bundle. Lanes that the view does not list may hold anything on the way, so every
// result is taken or left by its lane.
class BundleUpdate {
 public:
  BundleUpdate(const Step& step, Optimizer optimizer, const Bins& bins, size_t number,
               Parameters& parameters)
      : step_(step),
        optimizer_(optimizer),
        bins_(bins),
        number_(number),
        parameters_(parameters),
        gaussians_(parameters.gaussians.bundle(number)),
        moments_(parameters.moments.bundle(number)) {}

  void Run(const Blender& blender, const SurfaceBlender& surface) {
    if (!GatherSums(blender)) return;
    Bundle<Gaussian<float>> smoothed;
    const Bundle<Gaussian<float>>& drawn = parameters_.Drawn(number_, smoothed);
    if (step_.gather_statistics) GatherStatistics(drawn);
    if (step_.surface.applies) {
      UnprojectWithFacets(drawn, surface);
    } else {
      Unproject(drawn);
    }
    if (!parameters_.smoothing.empty()) Unsmooth();
    if (step_.sh_degree > 0) AddDirectionGradients();
    MoveGaussians();
    if (step_.sh_degree == 0) return;
    if (optimizer_ == Optimizer::kCompact) {
      MoveShWithoutMoments();
    } else {
      MoveSh();
    }
  }

 private:
  const BinnedSplat& SplatOf(size_t lane) const {
    return bins_.splat(number_ * kBundleLanes + lane);
  }

  // Returns whether any lane moves.
  bool GatherSums(const Blender& blender) {
    const bool dense = optimizer_ == Optimizer::kDense;
    if (!dense && bins_.listed(number_) == 0) return false;
    sums_ = {};
    depths_.fill(1);
    Bundle<Vec3f> colors{};
    VisitLanes(bins_.listed(number_), [&](size_t lane) {
      const BinnedSplat& splat = SplatOf(lane);
      sums_.Set(lane, blender.GradientOf(splat));
      colors.Set(lane, splat.color);
      depths_[lane] = splat.depth;
    });
    const bool escapes = step_.escapes_clamps;
    EachLane([&](size_t lane) {
      SplatGradient<float> sums = sums_[lane];
      sums.color = ColorClampBackward(colors[lane], sums.color, escapes);
      sums_.Set(lane, sums);
      seen_[lane] = moving_[lane] = MaskOf(sums.weight > 0);
    });
    if (dense) {
      seen_ = MasksOf(bins_.listed(number_));
      moving_ = MasksOf(parameters_.gaussians.LanesInUse(number_));
    }
    return LanesOf(moving_) != 0;
  }

  void GatherStatistics(const Bundle<Gaussian<float>>& drawn) {
    Bundle<Statistics>& all = parameters_.statistics.bundle(number_);
    EachLane([&](size_t lane) {
      Statistics statistics = all[lane];
      Observe(step_.score, step_.viewpoint.camera, Projection(step_.viewpoint, drawn[lane]).splat(),
              sums_[lane], statistics);
      all.SetIf(seen_[lane], lane, statistics);
    });
  }

  void Unproject(const Bundle<Gaussian<float>>& drawn) {
    const Viewpoint<float>& view = step_.viewpoint;
    EachLane([&](size_t lane) {
      const Gaussian<float> gaussian = drawn[lane];
      gradients_.Set(lane, Projection(view, gaussian).Backward(view, gaussian, sums_[lane]));
    });
  }

  void UnprojectWithFacets(const Bundle<Gaussian<float>>& drawn, const SurfaceBlender& surface) {
    const Viewpoint<float>& view = step_.viewpoint;
    gradients_ = {};
    VisitLanes(LanesOf(seen_), [&](size_t lane) {
      const Gaussian<float> gaussian = drawn[lane];
      SplatGradient<float> sums = sums_[lane];
      gradients_.Set(
          lane, BackwardWithFacet(view, gaussian, Projection(view, gaussian), step_.surface.flatten,
                                  surface.GradientOf(SplatOf(lane)), sums));
      sums_.Set(lane, sums);
    });
  }

  void Unsmooth() {
    const Bundle<float>& variances = parameters_.smoothing.bundle(number_);
    EachLane([&](size_t lane) {
      gradients_.Set(lane, SmoothedBackward(gaussians_[lane], variances[lane], sums_[lane].q,
                                            gradients_[lane]));
    });
  }

  // dLoss/dposition through the direction in which the colour is seen.
  void AddDirectionGradients() {
    const Bundle<HigherSh>& sh = parameters_.higher_sh.bundle(number_);
    FindShBases(gaussians_, step_.viewpoint.center, bases_);
    Bundle<ShValues<float>> d_bases{};
    for (int k = 1; k < ShCount(step_.sh_degree); ++k) {
      EachLane([&](size_t lane) {
        const auto term = [&](int channel) { return sh.rows[HigherShRow(k, channel)][lane]; };
        d_bases.rows[k][lane] = Dot(sums_[lane].color, Vec3f{term(0), term(1), term(2)});
        bases_.rows[k][lane] = Choose(seen_[lane], bases_.rows[k][lane], 0);
      });
    }
    EachLane([&](size_t lane) {
      Gaussian<float> gradient = gradients_[lane];
      gradient.position +=
          ShBasisBackward(gaussians_[lane].position - step_.viewpoint.center, d_bases[lane]);
      gradients_.Set(lane, gradient);
    });
  }

  void MoveGaussians() {
    EachLane([&](size_t lane) {
      Gaussian<float> gradient = gradients_[lane];
      gradient.dc = sums_[lane].color * float(kSh0);
      gradients_.Set(lane, gradient);
    });
    for (LaneFloats& row : gradients_.rows)
      EachLane([&](size_t lane) { row[lane] = Choose(seen_[lane], row[lane], 0); });
    EachLane([&](size_t lane) {
      Gaussian<float> gaussian = gaussians_[lane];
      Moments moments = moments_[lane];
      AdamUpdate(step_.adam, depths_[lane], gradients_[lane], moments, gaussian);
      gaussians_.SetIf(moving_[lane], lane, gaussian);
      moments_.SetIf(moving_[lane], lane, moments);
    });
  }

  void MoveShWithoutMoments() {
    Bundle<Vec3f> moves;
    EachLane([&](size_t lane) {
      moves.Set(lane, CompactShStep(step_.adam, sums_[lane].color, moments_[lane]));
    });
    Bundle<HigherSh>& sh = parameters_.higher_sh.bundle(number_);
    for (int k = 1; k < ShCount(step_.sh_degree); ++k) {
      for (int c = 0; c < 3; ++c) {
        LaneFloats& row = sh.rows[HigherShRow(k, c)];
        EachLane([&](size_t lane) { row[lane] += moves.rows[c][lane] * bases_.rows[k][lane]; });
      }
    }
  }

  void MoveSh() {
    Bundle<Vec3f> d_colors;
    EachLane([&](size_t lane) { d_colors.Set(lane, sums_[lane].color); });
    for (int k = 1; k < ShCount(step_.sh_degree); ++k) {
      for (int c = 0; c < 3; ++c) {
        const size_t row = HigherShRow(k, c);
        LaneFloats& firsts = parameters_.first_sh_moments.bundle(number_).rows[row];
        LaneFloats& seconds = parameters_.second_sh_moments.bundle(number_).rows[row];
        LaneFloats& values = parameters_.higher_sh.bundle(number_).rows[row];
        EachLane([&](size_t lane) {
          float first = firsts[lane], second = seconds[lane], value = values[lane];
          AdamUpdate(step_.adam, step_.adam.rates.higher_sh,
                     d_colors.rows[c][lane] * bases_.rows[k][lane], first, second, value);
          firsts[lane] = Choose(moving_[lane], first, firsts[lane]);
          seconds[lane] = Choose(moving_[lane], second, seconds[lane]);
          values[lane] = Choose(moving_[lane], value, values[lane]);
        });
      }
    }
  }

  Bundle<SplatGradient<float>> sums_;
  Bundle<Gaussian<float>> gradients_;
  Bundle<ShValues<float>> bases_;  // Zero where not seen.
  LaneFloats depths_;
  LaneMasks seen_;    // The lanes that have a gradient.
  LaneMasks moving_;  // Under kDense, the others too.
  const Step& step_;
  const Optimizer optimizer_;
  const Bins& bins_;
  const size_t number_;
  Parameters& parameters_;
  Bundle<Gaussian<float>>& gaussians_;
  Bundle<Moments>& moments_;
};

// A copy of the step cannot change with the stores, so the loops need not read it anew.
WIDE_CPU_KERNEL void UpdateRange(const Step step, Optimizer optimizer, const Bins& bins,
                                 const Blender& blender, const SurfaceBlender& surface,
                                 size_t begin, size_t end, Parameters& parameters) {
  for (size_t number = begin; number < end; ++number)
    BundleUpdate(step, optimizer, bins, number, parameters).Run(blender, surface);
}

}  // namespace

void UpdateParameters(const Step& step, Optimizer optimizer, const Bins& bins,
                      const Blender& blender, const SurfaceBlender& surface,
                      Parameters& parameters) {
  constexpr size_t kGrain = 32;
  ParallelRanges(parameters.gaussians.bundle_count(), kGrain, [&](size_t begin, size_t end) {
    [[maybe_unused]] const SubnormalsAsZero flush;
    UpdateRange(step, optimizer, bins, blender, surface, begin, end, parameters);
  });
}

}  // namespace splatkiln::cpu
