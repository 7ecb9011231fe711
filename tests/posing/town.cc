#include "tests/posing/town.h"

#include <fstream>

#include "absl/strings/str_format.h"
#include "common/parallel.h"
#include "core/image/photo_codec.h"
#include "core/math/random.h"
#include "core/posing/geometry/algebra.h"
#include "tests/must.h"

namespace splatkiln::posing {
namespace {

constexpr double kLot = 4, kHalfBlock = 1.1, kFarthest = 40;

uint64_t Hash(uint64_t key, int64_t a, int64_t b) {
  return Mix(key + a * 0x9e3779b1 + b * 0x85ebca6b00000001);
}
double Unit(uint64_t bits) { return double(bits >> 40) * 0x1p-24; }

// Smooth noise from -0.5 to 0.5, with a bump to each unit square.
double Noise(uint64_t key, double u, double v) {
  const auto i = int64_t(std::floor(u)), j = int64_t(std::floor(v));
  const auto ease = [](double t) { return t * t * (3 - 2 * t); };
  const auto row = [&](int64_t k) {
    return std::lerp(Unit(Hash(key, i, k)), Unit(Hash(key, i + 1, k)), ease(u - double(i)));
  };
  return std::lerp(row(j), row(j + 1), ease(v - double(j))) - 0.5;
}

// Detail finer than the pixel's `footprint` fades out.
double Texture(uint64_t key, double u, double v, double footprint) {
  double sum = 0;
  double size = 0.9;
  while (size > 1.5 * footprint && size > 0.02) {
    sum += Noise(key++, u / size, v / size) * Min(1.0, size / (1.5 * footprint) - 1);
    std::tie(u, v) = std::pair(0.8 * u + 0.6 * v, 0.8 * v - 0.6 * u);
    size /= 2.1;
  }
  return sum;
}

struct Hit {
  double distance = HUGE_VAL;
  int axis = 1;  // Of the surface's normal.
  uint64_t key = 0;
  double u = 0, v = 0;
};

Hit HitBlock(const Town& town, int64_t column, int64_t row, Vec3d eye, Vec3d ray) {
  const uint64_t key = Hash(town.seed + 1, column, row);
  const double height = town.height * (0.4 + 0.6 * Unit(key));
  const Vec3d middle = {(double(column) + 0.5) * kLot, -height / 2, (double(row) + 0.5) * kLot};
  const Vec3d half = {kHalfBlock, height / 2, kHalfBlock};
  Hit hit = {0};
  double leave = HUGE_VAL;
  for (int axis = 0; axis < 3; ++axis) {
    const double center = (middle[axis] - eye[axis]) / ray[axis],
                 reach = half[axis] / std::abs(ray[axis]);
    leave = Min(leave, center + reach);
    if (center - reach > hit.distance) hit = {center - reach, axis};
  }
  if (!(hit.distance > 0 && hit.distance < leave)) return {};
  const Vec3d at = eye + ray * hit.distance - middle;
  const double facing = ray[hit.axis] > 0 ? 1 : -1;
  hit.key = Hash(key,
                 hit.axis == 1     ? 7
                 : town.twin_walls ? 0
                                   : hit.axis + 1,
                 town.twin_walls ? 0 : int(facing));
  hit.u = hit.axis == 0 ? -at.z * facing : hit.axis == 2 ? at.x * facing : at.x;
  hit.v = hit.axis == 1 ? at.z : at.y;
  return hit;
}

Hit TraceTurntable(const Town& town, Vec3d eye, Vec3d ray) {
  const Hit block = HitBlock(town, 0, 0, eye, ray);
  const Vec3d at = eye + ray * (-eye.y / ray.y);
  if (block.distance < kFarthest || std::hypot(at.x - kLot / 2, at.z - kLot / 2) > kLot / 2)
    return block;
  return {-eye.y / ray.y, 1, Mix(town.seed), at.x, at.z};
}

// Walks from lot to lot until it meets a block or the ground.
Hit Trace(const Town& town, Vec3d eye, Vec3d ray) {
  const double to_ground = ray.y > 0 ? -eye.y / ray.y : HUGE_VAL;
  double distance = ray.y > 0 ? Max(0.0, (-town.height - eye.y) / ray.y) : 0;
  while (distance < Min(to_ground, kFarthest)) {
    const Vec3d at = eye + ray * (distance + 1e-6);
    const double column = std::floor(at.x / kLot), row = std::floor(at.z / kLot);
    const Hit hit = HitBlock(town, int64_t(column), int64_t(row), eye, ray);
    if (hit.distance < to_ground) return hit;
    distance = Min(std::abs(((column + (ray.x > 0)) * kLot - eye.x) / ray.x),
                   std::abs(((row + (ray.z > 0)) * kLot - eye.z) / ray.z));
  }
  const Vec3d at = eye + ray * to_ground;
  return {to_ground, 1, Mix(town.seed), at.x, at.z};
}

}  // namespace

double Town::Distance(Vec3d eye, Vec3d ray) const { return Trace(*this, eye, ray).distance; }

Photo Town::Photograph(const Shot& shot) const {
  const Optics& optics = shot.optics;
  Photo photo = {optics.width, optics.height,
                 std::vector<uint8_t>(3 * size_t(optics.width) * optics.height)};
  uint8_t* pixel = photo.rgb.data();
  for (int y = 0; y < photo.height; ++y) {
    const Mat3d rotation =
        Turned(shot.pose.rotation, shot.readout_turn * ((y + 0.5) / photo.height - 0.5));
    for (int x = 0; x < photo.width; ++x) {
      const Vec3d ray = rotation.TransposeTimes(optics.Unproject({x + 0.5, y + 0.5}));
      const Hit hit = (turntable ? TraceTurntable : Trace)(*this, shot.pose.center, ray);
      if (turntable) photo.alpha.push_back(hit.distance < kFarthest ? 255 : 0);
      double shade = 0.5;
      if (hit.distance < kFarthest) {
        const double footprint =
            hit.distance / (optics.terms[kFocal] * std::sqrt(std::abs(ray[hit.axis])));
        shade += 0.4 * contrast * Texture(hit.key, hit.u, hit.v, footprint);
      }
      for (const double tint : {255, 235, 205})
        *pixel++ = uint8_t(std::lround(tint * Clamp(shade, 0.0, 1.0)));
    }
  }
  return photo;
}

void Town::WritePhotos(const std::vector<Shot>& shots, const std::filesystem::path& folder) const {
  std::vector<std::string> jpegs(shots.size());
  ParallelFor(
      shots.size(), [&](size_t i) { jpegs[i] = Must(EncodeJpeg(Photograph(shots[i]), 95)); },
      /*grain=*/1);
  std::filesystem::create_directories(folder);
  for (size_t i = 0; i < shots.size(); ++i)
    std::ofstream(folder / absl::StrFormat("%04d.jpg", i)) << jpegs[i];
}

Optics PlainLens(int width, int height) {
  return Optics::Ideal(Projection::kPerspective, width, height, 0.8 * Max(width, height));
}

Pose Aimed(Vec3d eye, Vec3d target) {
  const Vec3d forward = Normalized(target - eye),
              right = Normalized(Cross(forward, Vec3d{0, -1, 0}));
  return {{right, Cross(forward, right), forward}, eye};
}

std::vector<Shot> Orbit(int photos, double turns, const Optics& optics) {
  std::vector<Shot> shots(photos);
  for (int i = 0; i < photos; ++i) {
    const double angle = 0.3 + 360 * kDegree * turns * i / photos;
    const Vec3d eye = {2 + 4.5 * std::sin(angle), -3.6, 2 - 4.5 * std::cos(angle)};
    shots[i] = {optics, Aimed(eye + Random(i).Normal3().As<double>() * 0.25,
                              Vec3d{2, -0.8, 2} + Random(~i).Normal3().As<double>() * 0.3)};
  }
  return shots;
}

std::vector<Shot> Survey(int photos, const Optics& optics) {
  constexpr double kAlong = 1.4, kAcross = 2.8, kAltitude = 7;
  const int in_line = int(std::ceil(std::sqrt(photos * kAcross / kAlong)));
  std::vector<Shot> shots(photos);
  for (int i = 0; i < photos; ++i) {
    const int line = i / in_line, place = line % 2 == 0 ? i % in_line : in_line - 1 - i % in_line;
    const Vec3d eye =
        Vec3d{line * kAcross, -kAltitude, place * kAlong} + Random(i).Normal3().As<double>() * 0.15;
    const Vec3d ahead = {0, kAltitude, line % 2 == 0 ? 1.5 : -1.5};
    shots[i] = {optics, Aimed(eye, eye + ahead + Random(~i).Normal3().As<double>() * 0.2)};
  }
  return shots;
}

PoseErrors ErrorsOf(const std::vector<Pose>& found, const std::vector<Shot>& shots) {
  std::vector<Vec3d> from, to;
  for (size_t i = 0; i < found.size(); ++i) {
    from.push_back(found[i].center);
    to.push_back(shots[i].pose.center);
  }
  // Points along each camera's axes settle the roll about a straight path.
  const double scale = FitSimilarity(from, to).scale;
  for (size_t i = 0; i < found.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      from.push_back(found[i].center + found[i].rotation[axis] * (1 / scale));
      to.push_back(shots[i].pose.center + shots[i].pose.rotation[axis]);
    }
  }
  const Similarity fit = FitSimilarity(from, to);
  PoseErrors errors;
  for (size_t i = 0; i < found.size(); ++i) {
    const Pose pose = fit(found[i]), &truth = shots[i].pose;
    errors.degrees =
        Max(errors.degrees,
            Length(RotationVector(pose.rotation * truth.rotation.Transposed())) / kDegree);
    errors.distance = Max(errors.distance, Length(pose.center - truth.center));
  }
  return errors;
}

PoseErrors ErrorsOf(const Reconstruction& found, const std::vector<Shot>& shots) {
  std::vector<Pose> poses;
  std::vector<Shot> truths;
  for (const PosedPhoto& photo : found.photos) {
    poses.push_back({photo.rotation, photo.Center()});
    truths.push_back(shots.at(std::stoi(photo.name)));
  }
  return ErrorsOf(poses, truths);
}

}  // namespace splatkiln::posing
