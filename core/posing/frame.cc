#include "core/posing/frame.h"

#include <algorithm>
#include <set>

#include "core/math/quantile.h"
#include "core/model/subject/ground.h"
#include "core/model/subject/up.h"
#include "core/posing/gps_prior.h"
#include "core/posing/mapping/sampled.h"

namespace splatkiln::posing {
namespace {

constexpr double kUsualDistance = 5;
constexpr size_t kSampledPoints = 20'000;

// Nothing unless most photos have a reading, and those agree.
std::optional<Vec3d> RecordedUp(absl::Span<const ExifTags> photos, const SparseMap& map) {
  constexpr double kLargestScatter = 8 * kDegree;
  std::vector<Vec3d> ups;
  for (size_t i = 0; i < photos.size(); ++i) {
    if (map.posed[i] && photos[i].gravity)
      ups.push_back(-map.cameras.poses[i].rotation.TransposeTimes(*photos[i].gravity));
  }
  const Vec3d median = MedianOf(ups);
  std::erase_if(ups, [&](Vec3d up) { return !(AngleBetween(up, median) < kLargestScatter); });
  if (2 * std::ssize(ups) <= map.PosedCount()) return std::nullopt;
  return Normalized(MeanOf(ups));
}

// The plane that four fifths of the points lie close to, if there is one.
std::optional<PrincipalAxes> PlaneOf(std::vector<Vec3d> points) {
  constexpr size_t kLeastPoints = 8;
  constexpr double kFlat = 0.06;
  if (points.size() < kLeastPoints) return std::nullopt;
  PrincipalAxes plane = FindPrincipalAxes(points);
  for (int round = 0; round < 4; ++round) {
    std::ranges::sort(points, {},
                      [&](Vec3d point) { return std::abs(Dot(point - plane.mean, plane.axes.x)); });
    plane = FindPrincipalAxes(absl::MakeConstSpan(points).first(points.size() * 4 / 5));
  }
  // A straight flight is thin in two directions, and tells nothing.
  if (!(plane.spreads.x < kFlat * plane.spreads.y && plane.spreads.y > kFlat * plane.spreads.z))
    return std::nullopt;
  return plane;
}

// A camera that looks down from a drone leans with it, but the drone flies level. Failing that, the
// land is taken for level.
Vec3d UpOfSurvey(Vec3d up, const std::vector<Camera>& cameras, const std::vector<Vec3d>& points) {
  constexpr double kLargestLean = 20 * kDegree;
  std::vector<Vec3d> centers;
  Vec3d backwards{};
  for (const Camera& camera : cameras) {
    centers.push_back(camera.Center());
    backwards += camera.rotation.z * (-1.0 / double(cameras.size()));
  }
  const std::optional<PrincipalAxes> flight = PlaneOf(centers);
  // On one heading it might as well face a wall, but nobody on foot covers so high a one.
  constexpr double kWideFlight = 0.2;
  const bool flew =
      flight && flight->spreads.y >
                    kWideFlight * std::abs(Dot(MedianOf(points) - flight->mean, flight->axes.x));
  if (!flew && Dot(backwards, up) < std::cos(kLargestLean)) return up;
  for (const std::optional<PrincipalAxes>& plane : {flight, PlaneOf(points)}) {
    const double facing = plane ? Dot(plane->axes.x, backwards) : 0;
    if (std::abs(facing) > std::cos(kLargestLean)) return plane->axes.x * std::copysign(1, facing);
  }
  return up;
}

Vec3d ApparentUp(absl::Span<const ExifTags> photos, const SparseMap& map) {
  std::vector<NamedCamera> cameras;
  for (int i = 0; i < map.cameras.photos(); ++i) {
    if (!map.posed[i]) continue;
    const Optics& optics = map.cameras.OpticsOf(i);
    const auto& [rotation, center] = map.cameras.poses[i];
    const OpticsTerms& terms = optics.terms;
    const Camera lens = {optics.width,  optics.height,   terms[kFocal],
                         terms[kFocal], terms[kCenterX], terms[kCenterY]};
    cameras.push_back({"", Placed(lens, rotation, center), photos[i].orientation});
  }
  std::vector<Vec3d> points;
  for (const std::optional<Vec3d>& point : Sampled(map.points, kSampledPoints)) {
    if (point) points.push_back(*point);
  }
  const Vec3d middle = MedianOf(points);
  std::vector<double> distances(points.size());
  std::ranges::transform(points, distances.begin(),
                         [&](Vec3d point) { return Length(point - middle); });
  const std::vector<Camera> held = AsHeld(cameras);
  return UpOfSurvey(FindUp(points, {middle, Quantile(distances, 0.5, 1.0)}, held), held, points);
}

void Apply(const Similarity& change, SparseMap& map) {
  for (Pose& pose : map.cameras.poses) pose = change(pose);
  for (std::optional<Vec3d>& point : map.points) {
    if (point) point = change(*point);
  }
}

void MakeUpright(Vec3d up, SparseMap& map) {
  const Mat3d& first =
      map.cameras.poses[std::ranges::find(map.posed, true) - map.posed.begin()].rotation;
  // The top of a photo that looks straight down stands in for its heading.
  const Vec3d ahead = first.z + first.y * Dot(first.z, up);
  const Vec3d right =
      Length(Cross(ahead, up)) > 1e-6 ? Normalized(Cross(ahead, up)) : Perpendicular(up);
  Apply({.rotation = {right, -up, Cross(up, right)}}, map);
}

// What people aim at: the points nearest to the middle of each photo.
struct Aim {
  Vec3d center;
  double distance;
};

Aim FindAim(const SparseMap& map) {
  constexpr size_t kLookedAt = 1000, kMiddlemost = 15;
  std::vector<Vec3d> aims;
  std::vector<double> distances;
  for (int photo = 0; photo < map.cameras.photos(); ++photo) {
    if (!map.posed[photo]) continue;
    const Pose& pose = map.cameras.poses[photo];
    std::vector<SeenPoint> seen = map.PointsShownBy(photo, kLookedAt);
    const auto end = seen.begin() + ptrdiff_t(Min(kMiddlemost, seen.size()));
    std::ranges::nth_element(
        seen, end, {}, [&](const SeenPoint& s) { return -Normalized(pose.ToCamera(s.point)).z; });
    for (auto it = seen.begin(); it != end; ++it) {
      aims.push_back(it->point);
      distances.push_back(Length(it->point - pose.center));
    }
  }
  return {MedianOf(aims), Quantile(distances, 0.5, 1.0)};
}

std::optional<GpsFit> FitMap(const Places& places, bool may_tilt, const SparseMap& map,
                             const Mat3d& turn = Mat3d::Identity()) {
  std::vector<Vec3d> centers, fixes;
  for (int i = 0; i < map.cameras.photos(); ++i) {
    if (!map.posed[i] || !places.of_photos()[i]) continue;
    centers.push_back(turn * map.cameras.poses[i].center);
    fixes.push_back(*places.of_photos()[i]);
  }
  std::optional<GpsFit> fit = FitToPlaces(centers, fixes, may_tilt && places.have_heights());
  if (fit) fit->to_places.rotation = fit->to_places.rotation * turn;
  return fit;
}

// One straight flight that looks down passes for the climb of a wall. This turn lays that flat.
std::optional<Mat3d> TurnFromClimb(const SparseMap& map) {
  constexpr double kSteep = 0.7;
  std::vector<Vec3d> centers, forwards;
  for (int i = 0; i < map.cameras.photos(); ++i) {
    if (!map.posed[i]) continue;
    centers.push_back(map.cameras.poses[i].center);
    forwards.push_back(map.cameras.poses[i].rotation.z);
  }
  const Vec3d path = FindPrincipalAxes(centers).axes.z, across = Cross(MeanOf(forwards), path);
  if (std::abs(path.y) < kSteep || Length(across) < kSteep) return std::nullopt;
  return Mat3d{Normalized(across), Cross(path, Normalized(across)), path};
}

// Makes the map upright and, if the fixes allow, lays it onto them.
std::optional<GpsFit> Level(absl::Span<const ExifTags> photos, const Places& places,
                            absl::FunctionRef<Vec3d()> apparent_up, SparseMap& map) {
  const std::optional<Vec3d> recorded_up = RecordedUp(photos, map);
  MakeUpright(recorded_up ? *recorded_up : apparent_up(), map);
  std::optional<GpsFit> fit = FitMap(places, !recorded_up, map);
  if (const auto turn = fit || recorded_up ? std::nullopt : TurnFromClimb(map))
    fit = FitMap(places, /*may_tilt=*/true, map, *turn);
  if (fit) Apply(fit->to_places, map);
  return fit;
}

Georeference GeoreferenceOf(const GpsFit& fit, const Places& places, Vec3d origin) {
  Georeference georeference = places.At(origin);
  georeference.residual = fit.residual;
  georeference.scale_error = fit.scale_error;
  georeference.fixes = fit.fixes;
  return georeference;
}

}  // namespace

std::optional<Georeference> SetFrame(absl::Span<const ExifTags> photos, const Places& places,
                                     SparseMap& map) {
  const auto apparent_up = [&] { return ApparentUp(photos, map); };
  std::optional<GpsFit> fit = Level(photos, places, apparent_up, map);
  if (fit && BendToPlaces(places, map)) fit = Level(photos, places, apparent_up, map);

  const Aim aim = FindAim(map);
  const double scale = fit ? 1 : kUsualDistance / aim.distance;
  Apply({.scale = scale, .shift = aim.center * -scale}, map);
  if (!fit) return std::nullopt;
  return GeoreferenceOf(*fit, places, aim.center);
}

GivenFrame FrameOfGivenPoses(const Scene& scene, const Model& model) {
  SparseMap map({}, {}, {});
  std::vector<ExifTags> photos;
  std::vector<NamedCamera> cameras;
  std::set<PhotoId> seen;
  for (const View& view : scene.train) {
    cameras.push_back({"", view.camera, view.orientation});
    if (!seen.insert(view.photo_id).second) continue;
    photos.push_back(scene.files.empty() ? ExifTags() : scene.files[view.photo_id].tags);
    map.cameras.poses.push_back(
        {view.turn.Transposed() * view.camera.rotation, view.camera.Center()});
  }
  map.posed.assign(photos.size(), true);
  const auto apparent_up = [&] {
    const std::vector<Camera> held = AsHeld(cameras);
    return UpOfSurvey(FindUp(model, held), held,
                      SamplePositions(model, [&](size_t i) { return !IsFaint(model, i); }));
  };
  const Places places(photos);
  const Pose before = map.cameras.poses[0];
  const std::optional<GpsFit> fit = Level(photos, places, apparent_up, map);
  const Pose after = map.cameras.poses[0];
  const Mat3d turn = after.rotation.Transposed() * before.rotation;
  // Without a north to face, the least turn will do.
  if (!fit) return {.turn = {RotationBetween(turn.TransposeTimes(kViewersUp), kViewersUp)}};
  const double scale = fit->to_places.scale;
  return {{RotationQuaternion(turn), scale}, [=, fit = *fit](Vec3d origin) {
            return GeoreferenceOf(fit, places,
                                  after.center + turn * (origin - before.center) * scale);
          }};
}

}  // namespace splatkiln::posing
