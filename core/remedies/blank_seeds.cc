#include "core/remedies/blank_seeds.h"

#include <algorithm>
#include <map>
#include <opencv2/imgproc.hpp>

#include "common/parallel.h"
#include "core/remedies/depth_seeds.h"

namespace splatkiln {
namespace {

double Env(const char* name, double usual) { return getenv(name) ? atof(getenv(name)) : usual; }

// The Delaunay triangles between the points that one view shows.
class Canopy {
 public:
  Canopy(const Camera& camera, const std::vector<Vec3d>& points)
      : triangles_({0, 0, camera.width, camera.height}),
        least_area_(Env("AREA", 1e-3) * camera.width * camera.height) {
    constexpr int kCells = 64;  // Each way. Closer points leave no gap to speak of.
    std::vector<bool> taken(Square(kCells));
    for (const Vec3d point : points) {
      const Vec3d seen = camera.ToCamera(point);
      const Vec2<double> pixel = camera.ToPixel(seen);
      if (!(seen.z > 0 && pixel.x > 1 && pixel.y > 1 && pixel.x < camera.width - 1 &&
            pixel.y < camera.height - 1)) {
        continue;
      }
      const int cell = int(pixel.y * kCells / camera.height) * kCells + int(pixel.x * kCells / camera.width);
      if (taken[cell]) continue;
      taken[cell] = true;
      nearness_[triangles_.insert({float(pixel.x), float(pixel.y)})] = 1 / seen.z;
    }
  }

  // Zero outside the triangles, in small ones, and in those that seem to join two surfaces.
  double DepthAt(Vec2<double> pixel) {
    const double kMostDepthRatio = Env("RATIO", 1.5);
    const cv::Point2f at(float(pixel.x - 0.01), float(pixel.y - 0.01));
    int edge = 0, vertex = 0;
    if (at.x < 0 || at.y < 0 || triangles_.locate(at, edge, vertex) != cv::Subdiv2D::PTLOC_INSIDE) return 0;
    double area = 0, sum = 0, least = INFINITY, most = 0;
    for (int corner = 0; corner < 3; ++corner) {
      const auto nearness = nearness_.find(triangles_.edgeOrg(edge));
      if (nearness == nearness_.end()) return 0;
      edge = triangles_.getEdge(edge, cv::Subdiv2D::NEXT_AROUND_LEFT);
      cv::Point2f from, to;
      triangles_.edgeOrg(edge, &from);
      triangles_.edgeDst(edge, &to);
      // Inverse depth is linear across the picture of a plane.
      const double opposite = std::abs((from - at).cross(to - at)) / 2;
      area += opposite;
      sum += opposite * nearness->second;
      least = std::min(least, nearness->second);
      most = std::max(most, nearness->second);
    }
    return area > least_area_ && most < kMostDepthRatio * least ? area / sum : 0;
  }

 private:
  cv::Subdiv2D triangles_;
  std::map<int, double> nearness_;  // By vertex.
  double least_area_;
};

}  // namespace

void SeedBlankSurfaces(const Recipe& recipe, Scene& scene) {
  const size_t kRays = size_t(Env("RAYS", 100000));
  constexpr size_t kFewestSightings = 3;  // Two may be a false match.
  const Reconstruction& model = scene.reconstruction;
  if (model.tracks.empty() || !recipe.start.stereo_seeds) return;
  std::map<PhotoId, std::vector<Vec3d>> shown;
  for (const View& view : scene.train) shown[view.photo_id];
  for (size_t point = 0; point < model.points.size(); ++point) {
    if (model.tracks.Of(point).size() < kFewestSightings) continue;
    for (const TrackSighting& seen : model.tracks.Of(point)) shown[seen.photo].push_back(model.points[point].position);
  }
  std::vector<std::vector<SeedPoint>> found(scene.train.size());
  const auto seed_view = [&](size_t i) {
    const View& view = scene.train[i];
    Canopy canopy(view.camera, shown.at(view.photo_id));
    found[i] = LiftPoints(view, CeilDiv(kRays, found.size()), Random(i),
                          [&](Vec2<double> pixel) { return canopy.DepthAt(pixel); });
  };
  ParallelFor(found.size(), seed_view, /*grain=*/1);
  for (const std::vector<SeedPoint>& points : found)
    scene.stereo_points.insert(scene.stereo_points.end(), points.begin(), points.end());
}

}  // namespace splatkiln
