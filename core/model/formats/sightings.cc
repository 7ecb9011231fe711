#include "core/model/formats/sightings.h"

#include "core/math/activation.h"
#include "core/model/layout.h"

namespace splatkiln {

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

template <typename Visit>
void Sightings::ForEachView(size_t gaussian, Visit visit) const {
  const Vec3f position = model_.position[gaussian];
  for (const auto& [camera, center] : eyes_) {
    const Vec3f p = camera.ToCamera(position);
    if (!(p.z > 1e-3F * radius_)) continue;
    const Vec2<float> pixel = camera.ToPixel(p);
    if (Min(pixel.x, pixel.y) < 0 || pixel.x > camera.width || pixel.y > camera.height) continue;
    visit(Square(radius_ / p.z), ShBasis(Normalized(position - center)));
  }
}

Sighting Sightings::Of(size_t gaussian) const {
  // What none of the sampled cameras sees may yet be seen from elsewhere.
  constexpr float kUnseenShare = 0.02F;
  // Even a narrow cone of views is wider than the sample shows.
  constexpr float kLeastSpread = 0.1F;
  Sighting sighting;
  float closeness = 0, spread = 1 + kLeastSpread;
  ForEachView(gaussian, [&](float weight, const ShValues<float>& basis) {
    for (int k = 0; k < kMaxShCount; ++k) sighting.mean_basis[k] += weight * basis[k];
    closeness += weight;
  });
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

ShMatrix Sightings::ErrorMetric() const {
  constexpr size_t kSamples = 2000;
  constexpr float kFloor = 0.05F;  // What is left to the directions that no camera took.
  const int count = static_cast<int>(model_.sh_count());
  ShMatrix covariance{};
  for (size_t i = 0; i < model_.size(); i += CeilDiv(model_.size(), kSamples)) {
    const ShValues<float> mean = Of(i).mean_basis;
    ForEachView(i, [&](float /*weight*/, const ShValues<float>& basis) {
      for (int j = 1; j < count; ++j) {
        for (int k = 1; k < count; ++k)
          covariance[j][k] += (basis[j] - mean[j]) * (basis[k] - mean[k]);
      }
    });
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
