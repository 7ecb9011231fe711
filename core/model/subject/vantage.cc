#include "core/model/subject/vantage.h"

#include <algorithm>

#include "core/math/quantile.h"
#include "core/model/layout.h"
#include "core/model/subject/up.h"

namespace splatkiln {
namespace {

// The direction of `vector` along the ground, or any such direction.
Vec3d Bearing(Vec3d vector, Vec3d up) {
  const Vec3d level = vector - up * Dot(vector, up);
  if (Length(level) > 1e-6 * Length(vector)) return Normalized(level);
  return RotationMatrix(RotationBetween(kViewersUp, up)) * Vec3d{0, 0, -1};
}

Vec3d Raised(Vec3d bearing, Vec3d up, double angle) {
  return bearing * std::cos(angle) + up * std::sin(angle);
}

// From the subject to a camera that is rather far and rather high, and that stands amid the others
// if they keep to one side.
Vec3d TypicalRay(const Subject& subject) {
  std::vector<Vec3d> rays;
  std::vector<double> distances, sines;
  Vec3d side{};
  for (const Camera& camera : subject.cameras) {
    rays.push_back(camera.Center() - subject.center);
    distances.push_back(Length(rays.back()));
    sines.push_back(Dot(rays.back(), subject.up) / Max(distances.back(), 1e-30));
    side += Bearing(rays.back(), subject.up) * (1 / static_cast<double>(subject.cameras.size()));
  }
  const double distance = Quantile(distances, 0.8);
  const double sine = Min(Quantile(sines, 0.5), std::sin(30 * kDegree));
  return *std::ranges::min_element(rays, {}, [&](Vec3d ray) {
    return std::abs(Length(ray) / distance - 1) +
           std::abs(Dot(ray, subject.up) / Length(ray) - sine) -
           Dot(Bearing(ray, subject.up), side) / 2;
  });
}

}  // namespace

Vec3d Vantage(const Subject& subject) {
  constexpr double kSteepest = 60 * kDegree;
  const double size = std::hypot(subject.radius, subject.half_height);
  const Vec3d up = subject.up;
  if (subject.cameras.empty())
    return subject.center + Raised(Bearing({}, up), up, 20 * kDegree) * (2.5 * size);
  if (subject.setting == Setting::kLand) {
    const Vec3d behind = Cross(subject.cameras[0].rotation.x, up);
    return subject.center + Raised(Bearing(behind, up), up, 45 * kDegree) * (2.5 * size);
  }
  const Vec3d ray = TypicalRay(subject);
  const double angle = std::atan2(Dot(ray, up), Length(Cross(ray, up)));
  return subject.center + Raised(Bearing(ray, up), up, Clamp(angle, -kSteepest, kSteepest)) *
                              Max(Length(ray), size / 2);
}

Vec2<double> Span(const Subject& subject, Vec3d eye) {
  constexpr int kStep = 10;
  constexpr double kMargin = 1.04;
  const Camera camera = LookingAt({}, eye, subject.center, subject.up);
  const Vec3d right = camera.rotation.x, ahead = Cross(subject.up, right);
  Vec2<double> span{};
  for (int degrees = 0; degrees < 360; degrees += kStep) {
    const Vec3d rim = subject.center + Raised(right, ahead, degrees * kDegree) * subject.radius;
    for (const double height : {-subject.half_height, subject.half_height}) {
      const Vec3d p = camera.ToCamera(rim + subject.up * height);
      if (!(p.z > 0)) return {INFINITY, INFINITY};
      span = {Max(span.x, kMargin * std::abs(p.x) / p.z),
              Max(span.y, kMargin * std::abs(p.y) / p.z)};
    }
  }
  return span;
}

Vec2<double> OutlineSpan(const Subject& subject, Vec3d eye) {
  constexpr double kMargin = 1.1, kWithoutStrays = 0.998;
  const Camera camera = LookingAt({}, eye, subject.center, subject.up);
  const auto tangent_along = [&](int axis) {
    std::vector<double> tangents(subject.points.size());
    std::ranges::transform(subject.points, tangents.begin(), [&](Vec3d point) {
      const Vec3d p = camera.ToCamera(point);
      return p.z > 0 ? std::abs(p[axis]) / p.z : INFINITY;
    });
    return kMargin * Quantile(std::move(tangents), kWithoutStrays);
  };
  return {tangent_along(0), tangent_along(1)};
}

Vec3d FittingPlace(const Subject& subject, Vec3d eye, Vec2<double> span) {
  constexpr int kHalvings = 24;
  const Vec3d outward = Normalized(eye - subject.center);
  double near = 0;
  double far = std::hypot(subject.radius, subject.half_height) * (2 + 2 / Min(span.x, span.y));
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = (near + far) / 2;
    const Vec2<double> needed = Span(subject, subject.center + outward * middle);
    (needed.x <= span.x && needed.y <= span.y ? far : near) = middle;
  }
  return subject.center + outward * far;
}

Camera BestOfRoom(const Model& model, const Subject& subject) {
  constexpr size_t kSamples = 2000, kCandidates = 200;
  const std::vector<Camera>& cameras = subject.cameras;
  const double size = std::hypot(subject.radius, subject.half_height);
  Camera best{};
  double most = -1;
  for (size_t c = 0; c < cameras.size(); c += CeilDiv(cameras.size(), kCandidates)) {
    const Camera& camera = cameras[c];
    double shown = 1;
    for (size_t i = 0; i < model.size(); i += CeilDiv(model.size(), kSamples)) {
      const Vec3d position = PositionOf(model, i);
      // A close-up shows less of the room, however many Gaussians it has.
      if (PixelOf(camera, position)) shown += Min(1.0, Length(position - camera.Center()) / size);
    }
    const double rise = Dot(camera.rotation.z, subject.up);
    shown *= std::pow(1 - Square(rise), 4);
    if (shown <= most) continue;
    most = shown;
    const Vec3d ahead =
        Raised(Bearing(camera.rotation.z, subject.up), subject.up, Clamp(rise, -15 * kDegree, 0.0));
    best = LookingAt(camera, camera.Center(), camera.Center() + ahead * size, subject.up);
  }
  return best;
}

}  // namespace splatkiln
