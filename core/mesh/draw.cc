#include "core/mesh/draw.h"

#include <algorithm>

#include "common/parallel.h"

namespace splatkiln::meshing {
namespace {

constexpr int kSamples = 2;  // Along each side of a pixel.
constexpr int kBandRows = 32;

struct Hit {
  float depth = INFINITY;
  uint32_t face = 0;
  Vec3f shares{};
};

struct Extent {
  int left, top, right, bottom;  // The last two are past its end.
};

class Canvas {
 public:
  Canvas(const TexturedMesh& mesh, const Camera& camera)
      : mesh_(mesh),
        camera_(camera.Resized(kSamples * camera.width, kSamples * camera.height)),
        points_(mesh.shape.vertices.size()),
        extents_(mesh.shape.faces.size()) {
    ParallelFor(points_.size(), [&](size_t i) {
      points_[i] = camera_.ToCamera(mesh.shape.vertices[i].As<double>() + mesh.offset);
    });
    ParallelFor(extents_.size(), [&](size_t f) { extents_[f] = ExtentOf(mesh.shape.faces[f]); });
  }

  // The nearest face at each sample of these rows.
  std::vector<Hit> Trace(int top, int bottom) const {
    std::vector<Hit> hits(size_t(bottom - top) * camera_.width);
    for (uint32_t f = 0; f < extents_.size(); ++f) {
      const Extent& extent = extents_[f];
      if (extent.bottom <= top || extent.top >= bottom) continue;
      const Face& face = mesh_.shape.faces[f];
      // The volumes that a ray spans with the edges, which hold for corners behind the camera too.
      const Vec3d a = points_[face[0]], b = points_[face[1]], c = points_[face[2]];
      const Mat3d sides = {Cross(c, b), Cross(a, c), Cross(b, a)};
      for (int y = Max(extent.top, top); y < Min(extent.bottom, bottom); ++y) {
        for (int x = extent.left; x < extent.right; ++x) {
          const Vec3d volumes = sides * Vec3d{(x + 0.5 - camera_.cx) / camera_.fx,
                                              (y + 0.5 - camera_.cy) / camera_.fy, 1};
          if (MaxComponent(-volumes) > 0) continue;
          const double share = 1 / (volumes.x + volumes.y + volumes.z);
          const auto depth = float(Dot(sides.x, a) * share);
          Hit& hit = hits[size_t(y - top) * camera_.width + x];
          if (depth < hit.depth) hit = {depth, f, (volumes * share).As<float>()};
        }
      }
    }
    return hits;
  }

  // Lit from above the camera's left.
  Vec3f Shade(const Hit& hit) const {
    constexpr Vec3f kClay = {235, 228, 216};
    Vec3f normal{};
    for (int k = 0; k < 3; ++k)
      normal += mesh_.normals[mesh_.shape.faces[hit.face][k]] * hit.shares[k];
    const Vec3d seen = camera_.rotation * normal.As<double>() * (1 / Max(Length(normal), 1e-9F));
    const double key = Dot(seen, Normalized(Vec3d{-0.7, -0.6, -0.4}));
    return kClay * float(0.2 + 0.7 * Square((1 + key) / 2) + 0.15 * Max(-seen.z, 0.0));
  }

  Vec3f Texture(const Hit& hit) const {
    Vec2<float> at{};
    for (int k = 0; k < 3; ++k) {
      const Vec2<float> place = mesh_.unwrapping.places[mesh_.unwrapping.faces[hit.face][k]];
      at = {at.x + place.x * hit.shares[k], at.y + place.y * hit.shares[k]};
    }
    return ColorAt(mesh_.texture, at);
  }

 private:
  // Empty for a face that is turned away.
  Extent ExtentOf(const Face& face) const {
    const std::array corners = {points_[face[0]], points_[face[1]], points_[face[2]]};
    const double farthest = std::max({corners[0].z, corners[1].z, corners[2].z});
    if (farthest <= 0 || Dot(corners[0], Cross(corners[2], corners[1])) <= 0) return {};
    const double near = farthest * 1e-3;
    Vec2<double> low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    const auto add = [&](Vec3d point) {
      const Vec2<double> at = camera_.ToPixel(point);
      low = {Min(low.x, at.x), Min(low.y, at.y)};
      high = {Max(high.x, at.x), Max(high.y, at.y)};
    };
    for (int k = 0; k < 3; ++k) {
      const Vec3d from = corners[k], to = corners[(k + 1) % 3];
      if (from.z >= near) add(from);
      if ((from.z < near) != (to.z < near))
        add(from + (to - from) * ((near - from.z) / (to.z - from.z)));
    }
    const auto sample = [](double at, int size) { return int(Clamp(at + 0.5, 0.0, double(size))); };
    return {sample(low.x, camera_.width), sample(low.y, camera_.height),
            sample(high.x, camera_.width), sample(high.y, camera_.height)};
  }

  const TexturedMesh& mesh_;
  const Camera camera_;
  std::vector<Vec3d> points_;
  std::vector<Extent> extents_;
};

}  // namespace

MeshPictures DrawMesh(const TexturedMesh& mesh, const Camera& camera) {
  constexpr Vec3f kBackdrop = {58, 66, 82};
  constexpr float kShare = 1.F / Square(kSamples);
  const int width = camera.width, height = camera.height;
  const Photo blank = {width, height, std::vector<uint8_t>(size_t{3} * width * height)};
  MeshPictures pictures = {blank, blank};
  const Canvas canvas(mesh, camera);
  const auto draw_band = [&](size_t band) {
    const int top = int(band) * kBandRows, rows = Min(kBandRows, height - top);
    const std::vector<Hit> hits = canvas.Trace(kSamples * top, kSamples * (top + rows));
    for (int i = 0; i < rows * width; ++i) {
      const int x = i % width, y = i / width;
      Vec3f shaded{}, textured{};
      for (int s = 0; s < Square(kSamples); ++s) {
        const Hit& hit =
            hits[((kSamples * y + s / kSamples) * width + x) * kSamples + s % kSamples];
        shaded += hit.depth == INFINITY ? kBackdrop : canvas.Shade(hit);
        textured += hit.depth == INFINITY ? kBackdrop : canvas.Texture(hit);
      }
      SetPixel(pictures.shaded, x, top + y, shaded * kShare);
      SetPixel(pictures.textured, x, top + y, textured * kShare);
    }
  };
  ParallelFor(CeilDiv(height, kBandRows), draw_band, 1);
  return pictures;
}

}  // namespace splatkiln::meshing
