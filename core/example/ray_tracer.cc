#include "core/example/ray_tracer.h"

#include <algorithm>
#include <array>
#include <limits>

#include "common/parallel.h"
#include "core/math/random.h"

namespace splatkiln {
namespace {

constexpr double kGroundLevel = -0.6;
constexpr double kMiss = std::numeric_limits<double>::infinity();
// Within a pixel: its centre first, then a rotated grid.
constexpr std::array<Vec2<double>, 5> kSamples = {
    {{0.5, 0.5}, {0.35, 0.1}, {0.9, 0.35}, {0.65, 0.9}, {0.1, 0.65}}};

struct Sphere {
  Vec3d center;
  double radius;
  Vec3d color;
};

constexpr auto kSpheres = std::to_array<Sphere>({
    {{0.1, -0.1, 0.05}, 0.65, {0.95, 0.45, 0.2}},
    {{-0.85, 0.7, -0.2}, 0.4, {0.3, 0.55, 0.95}},
    {{-0.7, -0.9, -0.3}, 0.3, {0.95, 0.85, 0.3}},
});
constexpr Sphere kDome = {{0, 0, 0}, 7, {0.6, 0.75, 0.95}};
constexpr Box kBox = {{0.55, 0.55, kGroundLevel}, {1.2, 1.15, 0.15}};

// Random values at whole coordinates, blended smoothly between them.
double Noise(Vec3d p) {
  std::array<int64_t, 3> cell{};
  Vec3d blend{};
  for (int axis = 0; axis < 3; ++axis) {
    cell[axis] = static_cast<int64_t>(std::floor(p[axis]));
    const double t = p[axis] - static_cast<double>(cell[axis]);
    blend[axis] = t * t * (3 - 2 * t);
  }
  double sum = 0;
  for (int corner = 0; corner < 8; ++corner) {
    double share = 1;
    uint64_t key = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int side = corner >> axis & 1;
      share *= side == 1 ? blend[axis] : 1 - blend[axis];
      key = key * 4096 + cell[axis] + side;
    }
    sum += share * Random(key).Uniform();
  }
  return sum;
}

// `frequency` keeps the pattern a few pixels wide at the surface's usual distance.
Vec3d Texture(Vec3d color, Vec3d p, double frequency) {
  const double patches = Noise(p * frequency);
  const double grain = Noise(p * (2.7 * frequency));
  const Vec3d tint = {color.y, color.z, color.x};
  return (color * (0.6 + 0.4 * patches) + tint * (0.4 * (1 - patches))) * (0.55 + 0.45 * grain);
}

double Lighting(Vec3d normal) {
  return 0.72 + 0.28 * Dot(normal, Normalized(Vec3d{0.4, -0.5, 0.8}));
}

double HitSphere(const Sphere& sphere, Vec3d origin, Vec3d direction) {
  const Vec3d to_center = sphere.center - origin;
  const double along = Dot(to_center, direction);
  const double half_chord2 = Square(sphere.radius) - Dot(to_center, to_center) + Square(along);
  if (half_chord2 < 0) return kMiss;
  for (const double distance : {along - std::sqrt(half_chord2), along + std::sqrt(half_chord2)}) {
    if (distance > 0) return distance;
  }
  return kMiss;
}

double HitBox(Vec3d origin, Vec3d direction, Vec3d& normal) {
  double enter = 0;
  double leave = kMiss;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [first, last] = std::minmax({(kBox.min[axis] - origin[axis]) / direction[axis],
                                            (kBox.max[axis] - origin[axis]) / direction[axis]});
    leave = std::min(leave, last);
    if (first <= enter) continue;
    enter = first;
    normal = {};
    normal[axis] = direction[axis] > 0 ? -1 : 1;
  }
  return enter > 0 && enter < leave ? enter : kMiss;
}

uint8_t ToByte(double value) {
  return static_cast<uint8_t>(std::lround(255 * std::clamp(value, 0.0, 1.0)));
}

}  // namespace

std::optional<SurfaceHit> TraceRay(Vec3d origin, Vec3d direction, Surroundings surroundings) {
  Vec3d normal{};
  double nearest = HitBox(origin, direction, normal);
  Vec3d color = {0.35, 0.85, 0.45};
  for (const Sphere& sphere : kSpheres) {
    const double distance = HitSphere(sphere, origin, direction);
    if (distance >= nearest) continue;
    nearest = distance;
    normal = Normalized(origin + direction * distance - sphere.center);
    color = sphere.color;
  }
  // The objects rest on the ground, so it hides none of them from above.
  if (nearest != kMiss) {
    return SurfaceHit{nearest,
                      Texture(color, origin + direction * nearest, 3.5) * Lighting(normal)};
  }
  const double to_dome = HitSphere(kDome, origin, direction);
  if (surroundings == Surroundings::kNone || to_dome == kMiss) return std::nullopt;
  const double to_ground = (kGroundLevel - origin.z) / direction.z;
  if (!(to_ground > 0 && to_ground < to_dome)) {
    return SurfaceHit{to_dome, Texture(kDome.color, origin + direction * to_dome, 0.7)};
  }
  const Vec3d p = origin + direction * to_ground;
  const double tiles = std::tanh(4 * std::sin(2.2 * p.x) * std::sin(2.2 * p.y));
  return SurfaceHit{to_ground, Texture({0.85, 0.8, 0.7}, p, 1.8) * (0.8 + 0.17 * tiles)};
}

RayTracer::RayTracer(const Lens& lens, Surroundings surroundings)
    : width_(lens.width),
      height_(lens.height),
      surroundings_(surroundings),
      rays_(kSamples.size() * width_ * height_) {
  const double field_limit = lens.FieldLimit();
  ParallelFor(rays_.size(), [&](size_t i) {
    const auto [row, column] = std::div(static_cast<int>(i / kSamples.size()), width_);
    const Vec2<double> sample = kSamples[i % kSamples.size()];
    rays_[i] = lens.Unproject({column + sample.x, row + sample.y}, field_limit);
  });
}

TracedPhoto RayTracer::Trace(const Mat3d& rotation, Vec3d translation) const {
  const size_t area = rays_.size() / kSamples.size();
  const Vec3d origin = -rotation.TransposeTimes(translation);
  TracedPhoto traced{{width_, height_, std::vector<uint8_t>(3 * area)}, std::vector<float>(area)};
  Photo& photo = traced.photo;
  if (surroundings_ == Surroundings::kNone) photo.alpha.resize(area);
  const auto trace_pixel = [&](size_t pixel) {
    Vec3d sum{};
    double hits = 0;
    for (size_t sample = 0; sample < kSamples.size(); ++sample) {
      const std::optional<Vec3d>& ray = rays_[pixel * kSamples.size() + sample];
      const auto hit =
          ray ? TraceRay(origin, rotation.TransposeTimes(*ray), surroundings_) : std::nullopt;
      if (!ray || !hit) continue;
      if (sample == 0) traced.depth[pixel] = static_cast<float>(hit->distance * ray->z);
      sum += hit->color;
      ++hits;
    }
    for (int c = 0; c < 3; ++c) photo.rgb[3 * pixel + c] = ToByte(sum[c] / std::max(hits, 1.0));
    if (!photo.alpha.empty()) photo.alpha[pixel] = ToByte(hits / kSamples.size());
  };
  ParallelFor(area, trace_pixel, /*grain=*/512);
  return traced;
}

}  // namespace splatkiln
