#include "tests/mesh/truth.h"

#include <algorithm>
#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/random.h"

namespace splatkiln::meshing {
namespace {

constexpr Box kObjects = {{-1.25, -1.2, -0.6}, {1.2, 1.15, 0.7}};
constexpr double kSamplesPerTolerance = 4;

Vec3<int> CellOf(Vec3d point, double side) {
  return Vec3d{std::floor(point.x / side), std::floor(point.y / side), std::floor(point.z / side)}
      .As<int>();
}

// Points about the objects, thinned so that their number follows the area.
class Cloud {
 public:
  explicit Cloud(double tolerance) : tolerance_(tolerance) {}

  void Add(Vec3d point) {
    constexpr double kMargin = 0.2;  // Where a mesh's stray parts count against it.
    if (MaxComponent(kObjects.min - point) > kMargin ||
        MaxComponent(point - kObjects.max) > kMargin)
      return;
    if (!thinned_.insert(KeyOf(CellOf(point, tolerance_ / kSamplesPerTolerance))).second) return;
    cells_[KeyOf(CellOf(point, tolerance_))].push_back(point);
    if (point.z > kObjects.min.z + 2 * tolerance_) above_ground_.push_back(point);
  }

  double ShareNear(const Cloud& other) const {
    std::atomic<size_t> near = 0;
    ParallelFor(above_ground_.size(),
                [&](size_t i) { near += other.IsNear(above_ground_[i]) ? 1 : 0; });
    return double(near) / double(Max<size_t>(above_ground_.size(), 1));
  }

 private:
  bool IsNear(Vec3d point) const {
    constexpr std::array kSteps = {0, -1, 1};
    for (int i = 0; i < 27; ++i) {
      const Vec3<int> step = {kSteps[i % 3], kSteps[i / 3 % 3], kSteps[i / 9]};
      const auto cell = cells_.find(KeyOf(CellOf(point, tolerance_) + step));
      const auto is_near = [&](Vec3d own) { return Length(own - point) <= tolerance_; };
      if (cell != cells_.end() && std::ranges::any_of(cell->second, is_near)) return true;
    }
    return false;
  }

  const double tolerance_;
  absl::flat_hash_set<uint64_t> thinned_;
  absl::flat_hash_map<uint64_t, std::vector<Vec3d>> cells_;
  std::vector<Vec3d> above_ground_;
};

Cloud TrueCloud(double tolerance) {
  constexpr double kHalfField = 0.45, kDistance = 4;
  const ExampleOptions example = {.photos = 24};
  const int side = int(2 * kHalfField * kDistance / tolerance * kSamplesPerTolerance / 2);
  Cloud cloud(tolerance);
  std::vector<Vec3d> hits(size_t(side) * side);
  for (int view = 0; view < example.photos; ++view) {
    const Camera camera = ExampleCamera(example, view);
    ParallelFor(hits.size(), [&](size_t i) {
      const auto [row, column] = std::div(int(i), side);
      const Vec3d ray = Normalized(camera.rotation.TransposeTimes(
          {kHalfField * (2.0 * column / side - 1), kHalfField * (2.0 * row / side - 1), 1}));
      const auto hit = TraceRay(camera.Center(), ray, Surroundings::kNone);
      hits[i] = camera.Center() + ray * (hit ? hit->distance : 0);
    });
    for (const Vec3d hit : hits) cloud.Add(hit);
  }
  return cloud;
}

Cloud MeshCloud(const Mesh& mesh, double tolerance) {
  Cloud cloud(tolerance);
  for (size_t f = 0; f < mesh.faces.size(); ++f) {
    const auto corner = [&](int k) { return mesh.vertices[mesh.faces[f][k]].As<double>(); };
    const Vec3d u = corner(1) - corner(0), v = corner(2) - corner(0);
    if (Length(corner(0)) - Max(Length(u), Length(v)) > kSubjectSize) continue;
    const double samples = Length(Cross(u, v)) * Square(kSamplesPerTolerance / tolerance);
    for (int i = 0; i < samples; ++i) {
      Vec3d at = Random(f).Fork(i).Uniform3().As<double>();
      if (at.x + at.y > 1) at = Vec3d{1, 1, 1} - at;
      cloud.Add(corner(0) + u * at.x + v * at.y);
    }
  }
  return cloud;
}

}  // namespace

TracedWorld::TracedWorld(const ExampleOptions& example) : example(example) {
  for (int i = 0; i < example.photos; ++i) {
    TracedPhoto traced =
        TraceExampleView(example, cameras_.emplace_back(ExampleCamera(example, i)));
    views.push_back({.camera = cameras_.back(), .photo = std::move(traced.photo)});
    depths_.push_back(std::move(traced.depth));
  }
}

absl::StatusOr<Frame> TracedWorld::Render(const Camera& camera, const RenderOptions& /*options*/) {
  const auto known = std::ranges::find_if(cameras_, [&](const Camera& own) {
    return own.width == camera.width && Length(own.Center() - camera.Center()) == 0;
  });
  return Frame{.width = camera.width,
               .height = camera.height,
               .surface_depth = known != cameras_.end() ? depths_[known - cameras_.begin()]
                                                        : TraceExampleView(example, camera).depth};
}

absl::StatusOr<Score> TracedWorld::Compare(const View& /*view*/, Vec3f /*background*/) {
  return absl::UnimplementedError("the truth has no score");
}

std::vector<Shot> TracedWorld::Shots() const {
  std::vector<Shot> shots;
  shots.reserve(views.size());
  for (const View& view : views) shots.push_back({view.camera, &view});
  return shots;
}

absl::StatusOr<TexturedMesh> TracedWorld::MakeMesh(Fuser& fuser, const MeshOptions& options) {
  const bool alone = example.surroundings == Surroundings::kNone;
  const Subject subject = {.setting = alone ? Setting::kAlone : Setting::kSurrounded,
                           .up = {0, 0, 1},
                           .center = example.origin + Vec3d{0, 0, 0.05} * example.scale,
                           .radius = 1.67 * example.scale,
                           .half_height = 0.65 * example.scale,
                           .cameras = cameras_};
  const OnProgress go_on = [](std::string_view, int, int) { return absl::OkStatus(); };
  ASSIGN_OR_RETURN(FusedSurface surface,
                   FuseSurface(*this, fuser, Shots(), subject, options, go_on));
  return FinishMesh(std::move(surface), example.origin, options, go_on);
}

Agreement CompareWithTruth(const Mesh& mesh, double tolerance) {
  const Cloud truth = TrueCloud(tolerance), made = MeshCloud(mesh, tolerance);
  return {made.ShareNear(truth), truth.ShareNear(made)};
}

}  // namespace splatkiln::meshing
