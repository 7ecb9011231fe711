#include "core/mesh/bake.h"

#include "common/cpu_kernel.h"
#include "common/parallel.h"
#include "core/mesh/texels.h"

namespace splatkiln::meshing {
namespace {

// A texel of a chart's box, and the face that it is nearest to.
struct Claim {
  float outside = INFINITY;
  uint32_t face = 0;  // An index into Chart::faces.
  Vec3f shares{};
};

void ClaimTexels(const Unwrapping& unwrapping, const Chart& chart, std::vector<Claim>& claims) {
  constexpr float kFilterReach = 1.42F;
  claims.assign(size_t(chart.width) * chart.height, {});
  for (uint32_t i = 0; i < chart.faces.size(); ++i) {
    FlatTriangle corners{};
    for (int k = 0; k < 3; ++k) {
      const Vec2<float> place = unwrapping.places[unwrapping.faces[chart.faces[i]][k]];
      corners[k] = {place.x - float(chart.left), place.y - float(chart.top)};
    }
    ForTexels(corners, kFilterReach, [&](int x, int y, Vec3f shares, float outside) {
      if (x < 0 || y < 0 || x >= chart.width || y >= chart.height) return;
      Claim& claim = claims[size_t(y) * chart.width + x];
      if (outside < claim.outside) claim = {outside, i, shares};
    });
  }
}

// The rest of the box runs on in the colour before it, which costs a JPEG little and does not ring.
CPU_KERNEL void PaintChart(const Mesh& mesh, const Palette& palette, const Chart& chart,
                           const std::vector<Claim>& claims, Photo& texture) {
  std::vector<Palette::Brush> brushes;
  brushes.reserve(chart.faces.size());
  for (const uint32_t f : chart.faces) brushes.push_back(palette.BrushFor(mesh.faces[f]));
  Vec3f color = palette.vertex_colors()[brushes[0].face[0]];
  for (int y = 0; y < chart.height; ++y) {
    int filled = 0;
    for (int x = 0; x < chart.width; ++x) {
      const Claim& claim = claims[size_t(y) * chart.width + x];
      const bool claimed = claim.outside != INFINITY;
      if (claimed) color = palette.Paint(brushes[claim.face], claim.shares);
      if (!claimed && filled == 0 && x + 1 < chart.width) continue;
      for (; filled <= x; ++filled) SetPixel(texture, chart.left + filled, chart.top + y, color);
    }
  }
}

}  // namespace

Photo BakeTexture(const Mesh& mesh, const Atlas& atlas, const Palette& palette) {
  constexpr uint8_t kGrey = 128;
  Photo texture = {atlas.width, atlas.height};
  texture.rgb.resize(size_t{3} * atlas.width * atlas.height, kGrey);
  // Charts fall in size, so each share takes some from all along the list.
  constexpr size_t kShares = 251;
  const auto bake = [&](size_t share) {
    std::vector<Claim> claims;
    for (size_t i = share; i < atlas.charts.size(); i += kShares) {
      ClaimTexels(atlas.unwrapping, atlas.charts[i], claims);
      PaintChart(mesh, palette, atlas.charts[i], claims, texture);
    }
  };
  ParallelFor(kShares, bake, 1);
  return texture;
}

}  // namespace splatkiln::meshing
