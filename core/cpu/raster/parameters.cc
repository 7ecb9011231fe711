#include "core/cpu/raster/parameters.h"

#include <algorithm>

#include "common/parallel.h"

namespace splatkiln::cpu {
namespace {

bool Trains(const SessionOptions& options) { return !options.views.empty(); }

bool HasHigherShMoments(int sh_degree, const SessionOptions& options) {
  return Trains(options) && sh_degree > 0 && options.optimizer != Optimizer::kCompact;
}

// The two take and give the whole model, or one of its moments. `higher` may be empty.
void Unpack(const Model& model, const auto& set_base, Bundled<HigherSh>& higher) {
  ParallelFor(model.size(), [&](size_t i) {
    const Vec3f* sh = &model.sh[i * model.sh_count()];
    set_base(i, Gaussian<float>{model.position[i], model.opacity_logit[i], model.rotation[i],
                                model.log_scale[i], sh[0]});
    if (higher.empty()) return;
    HigherSh bands{};
    std::copy(sh + 1, sh + model.sh_count(), bands.begin());
    higher.Set(i, bands);
  });
}

Model Pack(size_t count, int sh_degree, const auto& base, const Bundled<HigherSh>& higher) {
  Model model;
  model.sh_degree = sh_degree;
  model.Resize(count);
  ParallelFor(count, [&](size_t i) {
    const Gaussian<float> gaussian = base(i);
    model.position[i] = gaussian.position;
    model.opacity_logit[i] = gaussian.opacity_logit;
    model.rotation[i] = gaussian.rotation;
    model.log_scale[i] = gaussian.log_scale;
    Vec3f* sh = &model.sh[i * model.sh_count()];
    sh[0] = gaussian.dc;
    if (sh_degree > 0) std::copy_n(higher[i].begin(), model.sh_count() - 1, sh + 1);
  });
  return model;
}

void UnpackMoment(const Model& model, Gaussian<float> Moments::*which, Bundled<Moments>& moments,
                  Bundled<HigherSh>& higher) {
  const auto set = [&](size_t i, const Gaussian<float>& moment) {
    Moments both = moments[i];
    both.*which = moment;
    moments.Set(i, both);
  };
  Unpack(model, set, higher);
}

}  // namespace

size_t BytesPerGaussian(int sh_degree, const SessionOptions& options) {
  return sizeof(Gaussian<float>) + (sh_degree > 0 ? sizeof(HigherSh) : 0) +
         (Trains(options) ? sizeof(Moments) + sizeof(Statistics) : 0) +
         (options.smoothing_views.empty() ? 0 : sizeof(float)) +
         (HasHigherShMoments(sh_degree, options) ? 2 * sizeof(HigherSh) : 0);
}

Parameters LoadParameters(const Checkpoint& state, const SessionOptions& options) {
  const size_t count = state.values.size();
  Parameters p = {.sh_degree = state.values.sh_degree, .antialiased = state.values.antialiased};
  p.gaussians.Reset(count);
  if (p.sh_degree > 0) p.higher_sh.Reset(count);
  Unpack(
      state.values, [&](size_t i, const Gaussian<float>& value) { p.gaussians.Set(i, value); },
      p.higher_sh);
  if (!Trains(options)) return p;

  FindSmoothing(options, p);
  p.statistics.Reset(count);
  for (size_t i = 0; i < state.statistics.size(); ++i) p.statistics.Set(i, state.statistics[i]);
  p.moments.Reset(count);
  if (HasHigherShMoments(p.sh_degree, options)) {
    p.first_sh_moments.Reset(count);
    p.second_sh_moments.Reset(count);
  }
  UnpackMoment(state.first_moments, &Moments::first, p.moments, p.first_sh_moments);
  UnpackMoment(state.second_moments, &Moments::second, p.moments, p.second_sh_moments);
  return p;
}

void FindSmoothing(const SessionOptions& options, Parameters& p) {
  const std::vector<Viewpoint<float>>& views = options.smoothing_views;
  p.smoothing.Reset(views.empty() ? 0 : p.size());
  ParallelFor(p.smoothing.size(), [&](size_t i) {
    p.smoothing.Set(i, SmoothingVariance(views.data(), int(views.size()), p.gaussians[i].position));
  });
}

Model ToModel(const Parameters& p) {
  Model model = Pack(
      p.size(), p.sh_degree, [&](size_t i) { return p.gaussians[i]; }, p.higher_sh);
  model.antialiased = p.antialiased;
  return model;
}

Checkpoint ToCheckpoint(const Parameters& p) {
  const size_t count = p.moments.size();
  const int degree = p.first_sh_moments.empty() ? 0 : p.sh_degree;
  std::vector<Statistics> statistics(p.statistics.size());
  ParallelFor(statistics.size(), [&](size_t i) { statistics[i] = p.statistics[i]; });
  return {.values = ToModel(p),
          .first_moments = Pack(
              count, degree, [&](size_t i) { return p.moments[i].first; }, p.first_sh_moments),
          .second_moments = Pack(
              count, degree, [&](size_t i) { return p.moments[i].second; }, p.second_sh_moments),
          .statistics = std::move(statistics)};
}

}  // namespace splatkiln::cpu
