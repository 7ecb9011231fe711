// The model and its optimiser's state, in the layout that the CPU's loops read.
#pragma once

#include <array>

#include "core/backend/backend.h"
#include "core/cpu/raster/bundle.h"
#include "core/math/density.h"
#include "core/math/smoothing.h"
#include "core/math/spherical_harmonics.h"

namespace splatkiln::cpu {

// Without the constant band, and with zeros for those that the model lacks.
using HigherSh = std::array<Vec3f, kMaxShCount - 1>;

// Where a Bundle<HigherSh> has a channel of the coefficient of ShBasis' function `k`, from 1.
constexpr size_t HigherShRow(int k, int channel) { return 3 * (k - 1) + channel; }

// Each array has an entry for every Gaussian, or none where the session does without it.
struct Parameters {
  int sh_degree = 0;
  bool antialiased = false;
  Bundled<Gaussian<float>> gaussians;
  Bundled<HigherSh> higher_sh;
  Bundled<Moments> moments;
  Bundled<HigherSh> first_sh_moments, second_sh_moments;
  Bundled<Statistics> statistics;
  Bundled<float> smoothing;

  size_t size() const { return gaussians.size(); }
  Gaussian<float> Drawn(size_t index) const {
    return Smoothed(gaussians[index], smoothing.empty() ? 0 : smoothing[index]);
  }
  // The same for a bundle, which may be put into `room`.
  const Bundle<Gaussian<float>>& Drawn(size_t number, Bundle<Gaussian<float>>& room) const {
    const Bundle<Gaussian<float>>& stored = gaussians.bundle(number);
    if (smoothing.empty()) return stored;
    const Bundle<float>& variances = smoothing.bundle(number);
    EachLane([&](size_t lane) { room.Set(lane, Smoothed(stored[lane], variances[lane])); });
    return room;
  }
};

// Of the arrays that LoadParameters fills.
size_t BytesPerGaussian(int sh_degree, const SessionOptions& options);

Parameters LoadParameters(const Checkpoint& state, const SessionOptions& options);
void FindSmoothing(const SessionOptions& options, Parameters& parameters);
Model ToModel(const Parameters& parameters);
Checkpoint ToCheckpoint(const Parameters& parameters);

inline void FindShBases(const Bundle<Gaussian<float>>& gaussians, Vec3f camera_center,
                        Bundle<ShValues<float>>& bases) {
  EachLane([&](size_t lane) {
    bases.Set(lane, ShBasis(Normalized(gaussians[lane].position - camera_center)));
  });
}

}  // namespace splatkiln::cpu
