// Owns:  a thread owns a tile.
// Bound: scalar arithmetic, at each pixel that each splat reaches.
#include "core/cpu/raster/sorted_blending.h"

#include <algorithm>

#include "common/cpu_kernel.h"
#include "common/parallel.h"
#include "core/cpu/raster/surface_blending.h"
#include "core/cpu/raster/tile_pixels.h"
#include "core/math/pixel_order.h"

namespace splatkiln::cpu {
namespace {

struct SortedPixel {
  struct Layer {
    float alpha;
    Vec3f color;
  };

  bool Blend(int slot) { return blend.Add(layers[slot].alpha, layers[slot].color); }

  PixelWindow window;
  std::array<Layer, PixelWindow::kSlots> layers{};
  PixelBlend<float> blend;
  bool open = true;
};

CPU_KERNEL void BlendTile(const Bins& bins, size_t index, const Pinhole<float>& camera,
                          const Facet<float>* facets, Vec3f background, Vec3f* image) {
  const TilePixels tile(bins, index, camera);
  std::vector<std::pair<float, uint32_t>> order;
  for (const TileEntry entry : bins.entries(index)) {
    order.emplace_back(
        DepthInTile(camera, bins.splat(entry.gaussian).falloff, facets[entry.gaussian],
                    tile.column * kTileSide, tile.row * kTileSide, kTileSide),
        entry.gaussian);
  }
  std::ranges::sort(order);

  std::vector<SortedPixel> pixels(TilePixels::kMost);
  int open = tile.count();
  for (size_t i = 0; i < order.size() && open > 0; ++i) {
    const BinnedSplat splat = bins.splat(order[i].second);
    const Facet<float> facet = facets[order[i].second];
    tile.VisitReached(splat.falloff, [&](int x, int y) {
      SortedPixel& pixel = pixels[TilePixels::Place(x, y)];
      const Vec2<float> center = PixelCenter<float>(x, y);
      const float alpha = pixel.open ? Alpha(splat.falloff, center) : 0;
      if (alpha == 0) return;
      pixel.layers[pixel.window.free_slot()] = {alpha, splat.color};
      const int slot = pixel.window.Push(facet.InverseDepthAlong(RayThrough(camera, center)));
      pixel.open = slot == PixelWindow::kNone || pixel.Blend(slot);
      if (!pixel.open) --open;
    });
  }
  tile.Visit([&](int x, int y) {
    SortedPixel& pixel = pixels[TilePixels::Place(x, y)];
    if (pixel.open) pixel.window.Drain([&](int slot) { return pixel.Blend(slot); });
    image[y * camera.width + x] = pixel.blend.Over(background);
  });
}

}  // namespace

std::vector<Vec3f> BlendSortedByPixel(const Parameters& parameters, const Viewpoint<float>& view,
                                      const Bins& bins, Vec3f background) {
  std::vector<Facet<float>> facets;
  FindFacets(parameters, view, bins, facets);
  std::vector<Vec3f> image(size_t(view.camera.width) * view.camera.height);
  ParallelFor(
      bins.tile_count(),
      [&](size_t tile) {
        BlendTile(bins, tile, view.camera, facets.data(), background, image.data());
      },
      1);
  return image;
}

}  // namespace splatkiln::cpu
