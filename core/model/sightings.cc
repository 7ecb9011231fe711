#include "core/model/sightings.h"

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

Sighting Sightings::Of(size_t gaussian) const {
  // What none of the sampled cameras sees may yet be seen from elsewhere.
  constexpr float kUnseenShare = 0.02F;
  const Vec3f position = model_.position[gaussian];
  Sighting sighting;
  float closeness = 0;
  for (const auto& [camera, center] : eyes_) {
    const Vec3f p = camera.ToCamera(position);
    if (!(p.z > 1e-3F * radius_)) continue;
    const Vec2<float> pixel = camera.ToPixel(p);
    if (Min(pixel.x, pixel.y) < 0 || pixel.x > camera.width || pixel.y > camera.height) continue;
    const float weight = Square(radius_ / p.z);
    const ShValues<float> basis = ShBasis(Normalized(position - center));
    for (int k = 0; k < kMaxShCount; ++k) sighting.mean_basis[k] += weight * basis[k];
    closeness += weight;
  }
  if (closeness > 0) {
    for (float& value : sighting.mean_basis.values) value /= closeness;
    closeness /= static_cast<float>(eyes_.size());
  }
  closeness += kUnseenShare / (1 + Square(Length(position - middle_) / radius_));
  const Vec3f s = Exp(model_.log_scale[gaussian]) * (1 / radius_);
  const float area = Length(Vec3f{s.x * s.y, s.y * s.z, s.z * s.x});
  // The power is below 1 since large Gaussians are the more likely to be hidden in part.
  const float share = Sigmoid(model_.opacity_logit[gaussian]) * std::pow(area * closeness, 0.7F);
  sighting.prominence = Min(Max(1e-10F, share), 1e-2F);
  return sighting;
}

}  // namespace splatkiln
