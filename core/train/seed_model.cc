#include "core/train/seed_model.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nanoflann.hpp>
#include <vector>

#include "core/math/activation.h"
#include "core/math/random.h"
#include "core/train/seed_colors.h"
#include "core/train/training_frame.h"

namespace splatkiln {
namespace {

constexpr size_t kRandomPoints = 100000;
constexpr size_t kNeighbors = 3;

// Grey points: uniform in the subject's box where that is known, else along the cameras' rays.
std::vector<SeedPoint> RandomPoints(const Scene& scene, size_t count, Random seed) {
  constexpr double kNearest = 0.25, kFarthest = 4;  // In extents.
  const double extent = TrainingFrame::Of(scene).unit();
  std::vector<SeedPoint> points(count);
  for (size_t i = 0; i < count; ++i) {
    const Vec3d share = seed.Fork(i).Uniform3().As<double>();
    points[i].color = {128, 128, 128};
    if (const auto& box = scene.subject_bounds) {
      points[i].position = box->min + (box->max - box->min) * share;
      continue;
    }
    const Camera& camera = scene.train[i % scene.train.size()].camera;
    const Vec3d ray = {(share.x * camera.width - camera.cx) / camera.fx,
                       (share.y * camera.height - camera.cy) / camera.fy, 1};
    const double depth = extent * kNearest * std::pow(kFarthest / kNearest, share.z);
    points[i].position = camera.Center() + camera.rotation.TransposeTimes(ray * depth);
  }
  return points;
}

std::vector<SeedPoint> ChoosePoints(const Scene& scene, const Recipe& recipe,
                                    absl::Span<const SeedPoint> more) {
  const size_t cap = MostSeeds(recipe);
  const std::vector<SeedPoint>& known = scene.KnownPoints();
  const size_t count = known.size() + more.size();
  if (recipe.start.random_start || count <= kNeighbors)
    return RandomPoints(scene, std::min(kRandomPoints, cap), Random(recipe.seed));
  std::vector<SeedPoint> points(std::min(count, cap));
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t index = i * count / points.size();
    points[i] = index < known.size() ? known[index] : more[index - known.size()];
  }
  ColorBlankPoints(scene, points);
  return points;
}

// The interface that nanoflann reads points through.
struct PointCloud {
  const std::vector<Vec3f>& points;

  // NOLINTBEGIN(readability-identifier-naming)
  size_t kdtree_get_point_count() const { return points.size(); }
  float kdtree_get_pt(size_t index, size_t axis) const { return points[index][int(axis)]; }
  bool kdtree_get_bbox(auto& /*box*/) const { return false; }
  // NOLINTEND(readability-identifier-naming)
};

// Each point's root mean square distance to its nearest neighbours.
std::vector<float> NeighborDistances(const std::vector<Vec3f>& points) {
  using Metric = nanoflann::L2_Simple_Adaptor<float, PointCloud>;
  const PointCloud cloud{points};
  const nanoflann::KDTreeSingleIndexAdaptor<Metric, PointCloud, 3> tree(3, cloud);
  std::vector<float> distances(points.size());
  tbb::parallel_for(size_t{0}, points.size(), [&](size_t i) {
    std::array<uint32_t, kNeighbors + 1> indices{};  // The point finds itself too.
    std::array<float, kNeighbors + 1> squares{};
    const std::array<float, 3> query = {points[i].x, points[i].y, points[i].z};
    const size_t found =
        tree.knnSearch(query.data(), indices.size(), indices.data(), squares.data());
    float sum = 0;
    for (size_t n = 0; n < found; ++n) sum += squares[n];
    distances[i] = std::sqrt(sum / kNeighbors);
  });
  return distances;
}

}  // namespace

size_t MostSeeds(const Recipe& recipe) {
  return recipe.max_gaussians > 0 ? CeilDiv(recipe.max_gaussians, 2) : SIZE_MAX;
}

Model SeedModel(const Scene& scene, const Recipe& recipe, absl::Span<const SeedPoint> more) {
  const std::vector<SeedPoint> points = ChoosePoints(scene, recipe, more);
  Model model;
  model.sh_degree = 0;  // The trainer adds the higher bands, which start at zero.
  model.offset = scene.train.front().camera.Center();  // Keeps far-off captures precise in floats.
  model.Resize(points.size());
  for (size_t i = 0; i < model.size(); ++i) {
    const SeedPoint& point = points[i];
    model.position[i] = (point.position - model.offset).As<float>();
    model.rotation[i] = {1, 0, 0, 0};
    model.opacity_logit[i] = Logit(float(recipe.start.initial_opacity));
    for (int c = 0; c < 3; ++c) model.sh[i][c] = DcFromColor(float(point.color[c]) / 255);
  }

  constexpr double kSmallest = 6e-5;  // In extents; the paper's floor for a typical capture.
  const double smallest = kSmallest * TrainingFrame::Of(scene).unit();
  const std::vector<float> distances = NeighborDistances(model.position);
  for (size_t i = 0; i < model.size(); ++i) {
    const auto size = float(std::log(std::max(double{distances[i]}, smallest)));
    model.log_scale[i] = {size, size, size};
  }
  return model;
}

}  // namespace splatkiln
