#include "core/model/subject/subject.h"

#include <algorithm>
#include <array>

#include "core/math/quantile.h"
#include "core/model/subject/ground.h"
#include "core/model/subject/separate.h"
#include "core/model/subject/up.h"

namespace splatkiln {
namespace {

constexpr double kFewStrays = 0.002, kManyStrays = 0.03;

// A subject that is flat, or a point, still counts as so thick.
double LeastSize(const Model& model, const Ball& bulk) {
  const double gaussian = std::exp(
      SampledMedian(model.size(), [&](size_t i) { return MaxComponent(model.log_scale[i]); }));
  return Max(2 * gaussian, bulk.radius / 1000);
}

// Sets the box and the cylinder, leaving out a share of `strays` on each side.
void Enclose(const std::vector<Vec3d>& points, double strays, double least_size, Subject& subject) {
  const auto range = [&](absl::FunctionRef<double(Vec3d)> measure) {
    std::vector<double> values(points.size());
    std::ranges::transform(points, values.begin(), measure);
    return std::pair{Quantile(values, strays), Quantile(values, 1 - strays)};
  };
  const Mat3d level = RotationMatrix(RotationBetween(subject.up, kViewersUp));
  subject.points = points;
  subject.center = {};
  for (int axis = 0; axis < 3; ++axis) {
    std::tie(subject.low[axis], subject.high[axis]) = range([&](Vec3d p) { return p[axis]; });
    const auto [low, high] = range([&](Vec3d p) { return Dot(p, level[axis]); });
    subject.center += level[axis] * ((low + high) / 2);
    if (axis == 1) subject.half_height = Max((high - low) / 2, least_size);
  }
  const auto outward = [&](Vec3d p) { return Length(Cross(p - subject.center, subject.up)); };
  subject.radius = Max(range(outward).second, least_size);
}

// An object's Gaussians end soon after its bulk. A scene's go on.
bool HasSurroundings(const Model& model, const Ball& bulk) {
  const size_t outlying = std::ranges::count_if(model.position, [&](Vec3f position) {
    return Length(position.As<double>() - bulk.center) > 2 * bulk.radius;
  });
  return outlying > model.size() / 12;
}

// A lone object leaves the margins of a typical photo empty. A wall that runs out of them does not.
bool FillsPhotos(const std::vector<Vec3d>& points, const std::vector<Camera>& cameras) {
  constexpr size_t kSide = 8, kMostCameras = 32;
  constexpr double kFilled = 0.8, kStrays = 0.0005;
  std::vector<double> shares;
  for (size_t i = 0; i < cameras.size(); i += CeilDiv(cameras.size(), kMostCameras)) {
    const Camera& camera = cameras[i];
    std::array<double, kSide * kSide> cells{};
    for (const Vec3d point : points) {
      if (const auto pixel = PixelOf(camera, point))
        ++cells[size_t(pixel->y) * kSide / camera.height * kSide +
                size_t(pixel->x) * kSide / camera.width];
    }
    const auto is_filled = [&](double count) { return count > kStrays * double(points.size()); };
    shares.push_back(double(std::ranges::count_if(cells, is_filled)) / cells.size());
  }
  return Quantile(shares, 0.5) > kFilled;
}

bool LookFromAbove(const std::vector<Camera>& cameras, Vec3d up) {
  return SampledMedian(cameras.size(), [&](size_t i) {
           return float(-Dot(cameras[i].rotation.z, up));
         }) > std::sin(40 * kDegree);
}

}  // namespace

Similarity Subject::Upright() const {
  Similarity motion = {.rotation = RotationBetween(up, kViewersUp)};
  motion.translation = -motion.Apply(center);
  return motion;
}

Subject FindSubject(const Model& model, const std::vector<NamedCamera>& cameras,
                    std::optional<Vec3d> up) {
  constexpr double kShareWhenAlone = 0.97;
  Subject subject = {.cameras = AsHeld(cameras)};
  subject.up = up ? Normalized(*up) : FindUp(model, subject.cameras);
  const Ball bulk = Bulk(model);
  const double least_size = LeastSize(model, bulk);
  const auto enclose = [&](const std::vector<Vec3d>& points, double strays) {
    Enclose(points, strays, least_size, subject);
  };
  const auto within = [&](Vec3d center, double radius) {
    return SamplePositions(
        model, [&](size_t i) { return Length(PositionOf(model, i) - center) < radius; });
  };
  const std::vector<Vec3d> all = SamplePositions(model, [](size_t) { return true; });

  std::vector<Vec3d> own = all;
  if (const std::optional<Ball> arena = Arena(model, subject.cameras)) {
    const std::vector<uint8_t> kept = Separate(model, subject.cameras, *arena, subject.up);
    own = SamplePositions(model, [&](size_t i) { return kept[i] != 0; });
    if (own.empty()) own = within(arena->center, arena->radius / 3);  // It may be flat.
  } else if (!cameras.empty()) {
    subject.setting = LookFromAbove(subject.cameras, subject.up) ? Setting::kLand : Setting::kRoom;
    enclose(all, kManyStrays);
    return subject;
  } else if (HasSurroundings(model, bulk)) {
    own = within(bulk.center + model.offset, bulk.radius / 3);
  }
  enclose(own.empty() ? all : own, kFewStrays);
  // If there is nothing but what lies close by, such as a plinth, that belongs to it.
  const auto near = within(subject.center, 1.5 * std::hypot(subject.radius, subject.half_height));
  if (double(near.size()) > kShareWhenAlone * double(all.size()) &&
      !FillsPhotos(near, subject.cameras)) {
    enclose(near, kFewStrays);
  } else {
    subject.setting = Setting::kSurrounded;
  }
  return subject;
}

Subject AsAlone(Subject subject, const Model& model) {
  subject.setting = Setting::kAlone;
  Enclose(SamplePositions(model, [](size_t) { return true; }), kFewStrays,
          LeastSize(model, Bulk(model)), subject);
  return subject;
}

absl::Status CutOut(Model& model, const std::vector<NamedCamera>& cameras, Vec3d up) {
  const std::vector<Camera> held = AsHeld(cameras);
  std::vector<uint8_t> kept;
  if (const std::optional<Ball> arena = Arena(model, held)) {
    kept = Separate(model, held, *arena, up);
  }
  if (std::ranges::count(kept, 1) == 0) {
    return absl::FailedPreconditionError(
        "the cameras circle no one subject, so there is none to cut out. Crop the model with "
        "`splatkiln convert --crop-box`.");
  }
  KeepIf(model, [&](size_t i) { return kept[i] != 0; });
  return absl::OkStatus();
}

}  // namespace splatkiln
