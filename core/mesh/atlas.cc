#include "core/mesh/atlas.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "common/parallel.h"
#include "core/mesh/texels.h"

namespace splatkiln::meshing {
namespace {

// A chart, seen along one direction.
struct Flat {
  std::vector<uint32_t> faces;
  std::vector<uint32_t> vertices;
  std::vector<Vec2<float>> places;  // For each of `vertices`, from zero to `size`.
  Vec2<float> size;                 // No higher than wide.
};

// Turns the places so that their box is the smallest, of a few tries.
void FitBox(Flat& flat) {
  constexpr int kTurns = 16;
  const auto turned = [](Vec2<float> p, Vec2<float> by) {
    return Vec2<float>{by.x * p.x - by.y * p.y, by.y * p.x + by.x * p.y};
  };
  Vec2<float> best{}, corner{};
  float least = INFINITY;
  for (int turn = 0; turn < kTurns; ++turn) {
    const float angle = std::numbers::pi_v<float> / 2 * float(turn) / kTurns;
    const Vec2<float> by = {std::cos(angle), std::sin(angle)};
    Vec2<float> low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (const Vec2<float> place : flat.places) {
      const Vec2<float> p = turned(place, by);
      low = {Min(low.x, p.x), Min(low.y, p.y)};
      high = {Max(high.x, p.x), Max(high.y, p.y)};
    }
    const Vec2<float> size = {high.x - low.x, high.y - low.y};
    if (size.x * size.y >= least) continue;
    least = size.x * size.y;
    std::tie(best, corner, flat.size) = std::tuple(by, low, size);
  }
  const bool tall = flat.size.y > flat.size.x;
  for (Vec2<float>& place : flat.places) {
    const Vec2<float> p = turned(place, best);
    place = {p.x - corner.x, p.y - corner.y};
    if (tall) place = {flat.size.y - place.y, place.x};
  }
  if (tall) std::swap(flat.size.x, flat.size.y);
}

// Grows charts within one run of faces, each from the largest face that is left.
class Charter {
 public:
  Charter(const Mesh& mesh, const Topology& topology, const std::vector<Vec3f>& normals,
          float density, uint32_t first, uint32_t count)
      : mesh_(mesh),
        topology_(topology),
        normals_(normals),
        density_(density),
        first_(first),
        taken_(count) {}

  // Leaves each face's corners in `local_faces`, as indices into its chart's vertices.
  std::vector<Flat> Run(std::vector<Face>& local_faces) {
    std::vector<std::pair<float, uint32_t>> seeds;
    for (uint32_t f = first_; f < first_ + taken_.size(); ++f)
      seeds.emplace_back(-Length(mesh_.AreaOf(mesh_.faces[f])), f);
    std::ranges::sort(seeds);
    std::vector<Flat> flats;
    for (const auto& [area, seed] : seeds) {
      if (taken_[seed - first_]) continue;
      Flat& flat = flats.emplace_back(Flat{.faces = Grow(seed)});
      absl::flat_hash_map<uint32_t, uint32_t> local_of;
      for (const uint32_t f : flat.faces) {
        for (int k = 0; k < 3; ++k) {
          const auto [entry, is_new] =
              local_of.try_emplace(mesh_.faces[f][k], flat.vertices.size());
          local_faces[f][k] = entry->second;
          if (!is_new) continue;
          flat.vertices.push_back(entry->first);
          flat.places.push_back(PlaceOf(entry->first));
        }
      }
      FitBox(flat);
    }
    return flats;
  }

 private:
  static constexpr int kWindow = 512;  // In texels. Only a chart's first face may leave it.
  static constexpr float kLeastCosine = 0.35F;

  void LookAlong(const Face& seed) {
    const Vec3f own = mesh_.AreaOf(seed);
    const Vec3f smooth = normals_[seed[0]] + normals_[seed[1]] + normals_[seed[2]];
    normal_ = Dot(own, smooth) > 0.7F * Length(own) * Length(smooth) ? smooth : own;
    normal_ = Length(normal_) > 0 ? Normalized(normal_) : Vec3f{0, 0, 1};
    const Vec3f other = std::abs(normal_.x) < 0.5F ? Vec3f{1, 0, 0} : Vec3f{0, 1, 0};
    across_ = Normalized(Cross(other, normal_)) * density_;
    down_ = Cross(normal_, across_);
    origin_ =
        (mesh_.vertices[seed[0]] + mesh_.vertices[seed[1]] + mesh_.vertices[seed[2]]) * (1.F / 3);
  }

  Vec2<float> PlaceOf(uint32_t vertex) const {
    const Vec3f offset = mesh_.vertices[vertex] - origin_;
    return {Dot(offset, across_) + kWindow / 2.F, Dot(offset, down_) + kWindow / 2.F};
  }

  // Covers the face's texels, unless it faces away, leaves the window, or lies over the chart.
  bool Cover(const Face& face, uint32_t stamp) {
    constexpr float kOnEdge = -0.01F;
    const Vec3f area = mesh_.AreaOf(face);
    if (Dot(area, normal_) < kLeastCosine * Length(area)) return false;
    const FlatTriangle corners = {PlaceOf(face[0]), PlaceOf(face[1]), PlaceOf(face[2])};
    for (const auto [x, y] : corners) {
      if (Min(x, y) < 1 || Max(x, y) > kWindow - 1) return false;
    }
    texels_.clear();
    ForTexels(corners, 0, [&](int x, int y, Vec3f /*shares*/, float outside) {
      if (outside < kOnEdge) texels_.push_back(y * kWindow + x);
    });
    if (std::ranges::any_of(texels_, [&](int i) { return stamps_[i] == stamp; })) return false;
    for (const int i : texels_) stamps_[i] = stamp;
    return true;
  }

  std::vector<uint32_t> Grow(uint32_t seed) {
    LookAlong(mesh_.faces[seed]);
    std::vector<uint32_t> faces = {seed};
    taken_[seed - first_] = true;
    if (!Cover(mesh_.faces[seed], seed)) return faces;
    for (size_t next = 0; next < faces.size(); ++next) {
      for (uint32_t k = 0; k < 3; ++k) {
        const uint32_t f = topology_.Twin(3 * faces[next] + k) / 3;
        if (f - first_ >= taken_.size() || taken_[f - first_] || !Cover(mesh_.faces[f], seed))
          continue;
        taken_[f - first_] = true;
        faces.push_back(f);
      }
    }
    return faces;
  }

  const Mesh& mesh_;
  const Topology& topology_;
  const std::vector<Vec3f>& normals_;
  const float density_;
  const uint32_t first_;
  std::vector<bool> taken_;
  std::vector<uint32_t> stamps_ = std::vector<uint32_t>(Square(kWindow), UINT32_MAX);
  std::vector<int> texels_;
  Vec3f origin_{}, normal_{}, across_{}, down_{};
};

// Fills shelves with the flats, which fall in height, each enlarged by `scale`.
void Pack(const std::vector<Flat>& flats, float scale, Atlas& atlas) {
  constexpr int kJpegBlock = 8;
  double area = 0;
  int widest = 0;
  for (size_t i = 0; i < flats.size(); ++i) {
    Chart& chart = atlas.charts[i];
    chart.width = int(flats[i].size.x * scale) + 3;
    chart.height = int(flats[i].size.y * scale) + 3;
    area += double(chart.width) * chart.height;
    widest = Max(widest, chart.width);
  }
  atlas.width = CeilDiv(Max(int(1.03 * std::sqrt(area)), widest), kJpegBlock) * kJpegBlock;
  atlas.height = 0;
  int left = atlas.width, top = 0;
  for (Chart& chart : atlas.charts) {
    if (left + chart.width > atlas.width) {
      left = 0;
      top = std::exchange(atlas.height, atlas.height + chart.height);
    }
    chart.left = std::exchange(left, left + chart.width);
    chart.top = top;
  }
}

}  // namespace

Atlas MakeAtlas(const Mesh& mesh, const Topology& topology, float density) {
  constexpr size_t kFacesPerRun = 8192;
  constexpr double kUsualFill = 0.35;
  constexpr int kMostPackings = 20;
  double area = 0;
  for (const Face& face : mesh.faces) area += Length(mesh.AreaOf(face));
  density = Min(density, float(kLargestTexture * std::sqrt(kUsualFill / area)));

  Atlas atlas{};
  Unwrapping& unwrapping = atlas.unwrapping;
  unwrapping.faces.resize(mesh.faces.size());
  const std::vector<Vec3f> normals = VertexNormals(mesh, topology, /*smoothing=*/2);
  std::vector<std::vector<Flat>> runs(CeilDiv(mesh.faces.size(), kFacesPerRun));
  const auto chart_run = [&](size_t r) {
    const size_t first = r * kFacesPerRun, count = Min(mesh.faces.size() - first, kFacesPerRun);
    runs[r] = Charter(mesh, topology, normals, density, first, count).Run(unwrapping.faces);
  };
  ParallelFor(runs.size(), chart_run, 1);
  std::vector<Flat> flats;
  for (auto& run : runs) std::ranges::move(run, std::back_inserter(flats));
  tbb::parallel_sort(flats.begin(), flats.end(), [](const Flat& a, const Flat& b) {
    return a.size.y != b.size.y ? a.size.y > b.size.y : a.faces[0] < b.faces[0];
  });

  atlas.charts.resize(flats.size());
  float scale = 1;
  for (int packing = 1;; ++packing) {
    Pack(flats, scale, atlas);
    const int side = Max(atlas.width, atlas.height);
    if (side <= kLargestTexture || packing == kMostPackings) break;
    scale *= 0.98F * kLargestTexture / float(side);
  }

  std::vector<uint32_t> starts = {0};
  for (const Flat& flat : flats) starts.push_back(starts.back() + flat.vertices.size());
  unwrapping.places.resize(starts.back());
  unwrapping.vertex_of.resize(starts.back());
  const auto place = [&](size_t i) {
    Flat flat = std::move(flats[i]);
    Chart& chart = atlas.charts[i];
    std::ranges::copy(flat.vertices, unwrapping.vertex_of.begin() + starts[i]);
    std::ranges::transform(flat.places, unwrapping.places.begin() + starts[i], [&](Vec2<float> p) {
      return Vec2<float>{float(chart.left + 1) + p.x * scale, float(chart.top + 1) + p.y * scale};
    });
    for (const uint32_t f : flat.faces) {
      for (uint32_t& corner : unwrapping.faces[f]) corner += starts[i];
    }
    chart.faces = std::move(flat.faces);
  };
  ParallelFor(flats.size(), place, 16);
  return atlas;
}

}  // namespace splatkiln::meshing
