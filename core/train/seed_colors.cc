#include "core/train/seed_colors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "common/parallel.h"
#include "core/model/cameras.h"

namespace splatkiln {
namespace {

bool IsGrey(Vec3<uint8_t> color) { return color.x == color.y && color.y == color.z; }

std::optional<uint8_t> BlankGrey(const std::vector<SeedPoint>& points) {
  std::array<size_t, 256> counts{};
  for (const SeedPoint& point : points) {
    if (IsGrey(point.color)) ++counts[point.color.x];
  }
  const auto* most = std::ranges::max_element(counts);
  if (*most <= points.size() / 4) return std::nullopt;
  return uint8_t(most - counts.data());
}

struct ColorSum {
  Vec3f total{};
  float weight = 0;
};

// Adds the photo's colour at each point that it shows. What hides a point is judged by the nearest
// point in its cell of a coarse grid, and a hidden one still counts a little, in case all views
// err.
void AddColors(const View& view, const std::vector<SeedPoint>& points,
               std::vector<ColorSum>& sums) {
  constexpr int kCells = 48;
  constexpr float kSameSurface = 1.1F, kHiddenWeight = 0.01F;
  struct Sighting {
    int x, y, cell;
    float depth;  // Zero outside the picture.
  };
  const Camera& camera = view.camera;
  std::vector<Sighting> sightings(points.size());
  ParallelFor(points.size(), [&](size_t i) {
    const std::optional<Vec2<double>> pixel = PixelOf(camera, points[i].position);
    if (!pixel) return;
    const auto [x, y] = *pixel;
    const int cell = int(y) * kCells / camera.height * kCells + int(x) * kCells / camera.width;
    sightings[i] = {int(x), int(y), cell, float(camera.ToCamera(points[i].position).z)};
  });
  std::vector<float> nearest(size_t{kCells} * kCells, INFINITY);
  for (const Sighting& at : sightings) {
    if (at.depth > 0) nearest[at.cell] = std::min(nearest[at.cell], at.depth);
  }
  const HeldPhoto pixels = view.PixelsOrBlur();
  const PhotoBytes photo = BytesOf(*pixels);
  ParallelFor(points.size(), [&](size_t i) {
    const Sighting& at = sightings[i];
    if (at.depth == 0) return;
    const PhotoSample sample = ReadPixel(photo, at.x, at.y, {0.5F, 0.5F, 0.5F});
    const float weight =
        sample.weight * (at.depth <= kSameSurface * nearest[at.cell] ? 1 : kHiddenWeight);
    sums[i].total += sample.color * weight;
    sums[i].weight += weight;
  });
}

}  // namespace

void ColorBlankPoints(const Scene& scene, std::vector<SeedPoint>& points) {
  constexpr size_t kMostViews = 64;
  constexpr Vec3<uint8_t> kUnseen = {128, 128, 128};
  const std::optional<uint8_t> blank = BlankGrey(points);
  if (!blank) return;
  std::vector<ColorSum> sums(points.size());
  const size_t views = std::min(kMostViews, scene.train.size());
  for (size_t i = 0; i < views; ++i)
    AddColors(scene.train[i * scene.train.size() / views], points, sums);
  for (size_t i = 0; i < points.size(); ++i) {
    Vec3<uint8_t>& color = points[i].color;
    if (!IsGrey(color) || color.x != *blank) continue;
    color = sums[i].weight > 0 ? (sums[i].total * (255 / sums[i].weight)).As<uint8_t>() : kUnseen;
  }
}

}  // namespace splatkiln
