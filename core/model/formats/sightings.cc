#include "core/model/formats/sightings.h"

#include "common/parallel.h"
#include "common/wide_kernel.h"
#include "core/math/activation.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

struct Glimpse {
  float weight;  // Zero if the eye does not have the place in view.
  ShValues<float> basis;
};

Glimpse GlimpseOf(const Sightings::Eye& eye, float radius, Vec3f position) {
  const Pinhole<float>& camera = eye.camera;
  const Vec3f p = camera.ToCamera(position), ray = position - eye.center;
  const float per_z = 1 / p.z;
  const float x = camera.fx * p.x * per_z + camera.cx, y = camera.fy * p.y * per_z + camera.cy;
  const float margin = Min(Min(x, float(camera.width) - x), Min(y, float(camera.height) - y));
  return {Min(p.z - 1e-3F * radius, margin) > 0 ? Square(radius * per_z) : 0,
          ShBasis(ray * (1 / (Length(ray) + 1e-30F)))};
}

// Some Gaussians side by side, so that a loop over them vectorises.
struct Batch {
  static constexpr size_t kSize = 16;
  using Floats = std::array<float, kSize>;

  Floats x{}, y{}, z{};
  Floats weights{};
  std::array<Floats, kMaxShCount> bases{};
};

WIDE_CPU_KERNEL void SumGlimpses(std::span<const Sightings::Eye> eyes, float radius,
                                 Batch& __restrict batch) {
  for (const Sightings::Eye& eye : eyes) {
#pragma GCC unroll 1
    for (size_t i = 0; i < Batch::kSize; ++i) {
      const auto [weight, basis] = GlimpseOf(eye, radius, {batch.x[i], batch.y[i], batch.z[i]});
      batch.weights[i] += weight;
#pragma GCC unroll 16
      for (int k = 0; k < kMaxShCount; ++k) batch.bases[k][i] += weight * basis[k];
    }
  }
}

}  // namespace

Sightings::Sightings(const Model& model, const std::vector<NamedCamera>& cameras) : model_(model) {
  constexpr size_t kMaxEyes = 48;
  const size_t count = Min(cameras.size(), kMaxEyes);
  for (size_t i = 0; i < count; ++i) {
    Camera camera = cameras[i * cameras.size() / count].camera;
    camera.translation = camera.ToCamera(model.offset);
    eyes_.push_back({camera.As<float>(), camera.Center().As<float>()});
  }
  const Ball bulk = Bulk(model);
  middle_ = bulk.center.As<float>();
  radius_ = static_cast<float>(bulk.radius);
}

void Sightings::Find(size_t first, std::span<Sighting> sightings) const {
  for (size_t start = 0; start < sightings.size(); start += Batch::kSize) {
    const size_t count = Min(Batch::kSize, sightings.size() - start);
    Batch batch;
    for (size_t i = 0; i < count; ++i) {
      const Vec3f position = model_.position[first + start + i];
      batch.x[i] = position.x;
      batch.y[i] = position.y;
      batch.z[i] = position.z;
    }
    SumGlimpses(eyes_, radius_, batch);
    for (size_t i = 0; i < count; ++i) {
      ShValues<float> bases;
      for (int k = 0; k < kMaxShCount; ++k) bases[k] = batch.bases[k][i];
      sightings[start + i] = Conclude(first + start + i, batch.weights[i], bases);
    }
  }
}

Sighting Sightings::Conclude(size_t gaussian, float closeness, const ShValues<float>& bases) const {
  // What none of the sampled cameras sees may yet be seen from elsewhere.
  constexpr float kUnseenShare = 0.02F;
  // Even a narrow cone of views is wider than the sample shows.
  constexpr float kLeastSpread = 0.1F;
  Sighting sighting = {.mean_basis = bases};
  float spread = 1 + kLeastSpread;
  if (closeness > 0) {
    for (int k = 1; k < kMaxShCount; ++k) {
      sighting.mean_basis[k] /= closeness;
      // Along any one direction, the mean square of the higher bases is that of the constant one.
      spread -= Square(sighting.mean_basis[k] / float(kSh0)) / (kMaxShCount - 1);
    }
    closeness /= static_cast<float>(eyes_.size());
  }
  closeness += kUnseenShare / (1 + Square(Length(model_.position[gaussian] - middle_) / radius_));
  const Vec3f s = Exp(model_.log_scale[gaussian]) * (1 / radius_);
  const float area = Length(Vec3f{s.x * s.y, s.y * s.z, s.z * s.x});
  // The power is below 1 since large Gaussians are the more likely to be hidden in part.
  const float share = Sigmoid(model_.opacity_logit[gaussian]) * std::pow(area * closeness, 0.7F);
  sighting.spread = Max(spread, kLeastSpread);
  sighting.prominence = Min(Max(1e-10F, share * spread), 1e-2F);
  return sighting;
}

ShMatrix Sightings::ScatterOfBases(size_t gaussian) const {
  Sighting sighting;
  Find(gaussian, {&sighting, 1});
  const ShValues<float>& mean = sighting.mean_basis;
  ShMatrix scatter{};
  for (const Eye& eye : eyes_) {
    const auto [weight, basis] = GlimpseOf(eye, radius_, model_.position[gaussian]);
    for (int j = 0; weight > 0 && j < kMaxShCount; ++j) {
      for (int k = 0; k < kMaxShCount; ++k)
        scatter[j][k] += (basis[j] - mean[j]) * (basis[k] - mean[k]);
    }
  }
  return scatter;
}

ShMatrix Sightings::ErrorMetric() const {
  constexpr size_t kSamples = 2000;
  constexpr float kFloor = 0.05F;  // What is left to the directions that no camera took.
  const int count = static_cast<int>(model_.sh_count());
  const size_t stride = CeilDiv(model_.size(), kSamples);
  std::vector<ShMatrix> samples(CeilDiv(model_.size(), stride));
  ParallelFor(
      samples.size(), [&](size_t i) { samples[i] = ScatterOfBases(i * stride); }, /*grain=*/32);
  ShMatrix covariance{};
  for (const ShMatrix& sample : samples) {
    for (int j = 1; j < count; ++j) {
      for (int k = 1; k < count; ++k) covariance[j][k] += sample[j][k];
    }
  }
  float typical = 1e-3F;
  for (int j = 1; j < count; ++j) typical += covariance[j][j] / static_cast<float>(count);
  // The Cholesky factor, upper triangular.
  ShMatrix rows{};
  for (int j = 1; j < count; ++j) {
    for (int k = j; k < count; ++k) {
      float rest = covariance[j][k] / typical + (j == k ? kFloor : 0);
      for (int above = 1; above < j; ++above) rest -= rows[above][j] * rows[above][k];
      rows[j][k] = j == k ? std::sqrt(rest) : rest / rows[j][j];
    }
  }
  return rows;
}

}  // namespace splatkiln
