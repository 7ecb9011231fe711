// Owns:  a thread owns a tile.
// Bound: scalar arithmetic, at each pixel that each splat reaches.
#include "core/cpu/raster/sorted_blending.h"

#include "common/cpu_kernel.h"
#include "common/parallel.h"
#include "core/cpu/raster/surface_blending.h"
#include "core/cpu/raster/tile_pixels.h"
#include "core/math/pixel_order.h"

namespace splatkiln::cpu {
namespace {

class SortedPixel {
 public:
  bool open() const { return open_; }

  // An alpha of zero leaves its place vacant.
  void Add(float alpha, Vec3f color, float inverse_depth) {
    layers_[window_.SlotAt(filled_)] = {alpha, color};
    window_.Put(filled_, inverse_depth, alpha == 0);
    if (++filled_ < PixelWindow::kBatch) return;
    filled_ = 0;
    window_.Exchange();
    BlendLeavers();
  }

  Vec3f Finish(Vec3f background) {
    while (filled_ > 0) Add(0, {}, 0);
    for (int i = 0; i < PixelWindow::kSize; i += PixelWindow::kBatch) {
      window_.Release();
      BlendLeavers();
    }
    return blend_.Over(background);
  }

 private:
  struct Layer {
    float alpha;
    Vec3f color;
  };

  void BlendLeavers() {
    for (int place = 0; place < PixelWindow::kBatch && open_; ++place) {
      const Layer& layer = layers_[window_.SlotAt(place)];
      open_ = blend_.Add(layer.alpha, layer.color);
    }
  }

  PixelWindow window_;
  int filled_ = 0;  // Places of its batch.
  std::array<Layer, PixelWindow::kSlots> layers_{};
  PixelBlend<float> blend_;
  bool open_ = true;
};

CPU_KERNEL void BlendTile(const Bins& bins, size_t index, const Pinhole<float>& camera,
                          const Facet<float>* facets, Vec3f background, Vec3f* image) {
  const TilePixels tile(bins, index, camera);
  const std::span<const TileEntry> order = bins.entries(index);
  std::vector<SortedPixel> pixels(TilePixels::kMost);
  int open = tile.count();
  for (size_t i = 0; i < order.size() && open > 0; ++i) {
    const BinnedSplat splat = bins.splat(order[i].gaussian);
    const Facet<float> facet = facets[order[i].gaussian];
    tile.VisitReached(splat.falloff, [&](int x, int y) {
      SortedPixel& pixel = pixels[TilePixels::Place(x, y)];
      const Vec2<float> center = PixelCenter<float>(x, y);
      const float alpha = pixel.open() ? Alpha(splat.falloff, center) : 0;
      if (alpha == 0) return;
      pixel.Add(alpha, splat.color, facet.InverseDepthAlong(RayThrough(camera, center)));
      if (!pixel.open()) --open;
    });
  }
  tile.Visit([&](int x, int y) {
    image[y * camera.width + x] = pixels[TilePixels::Place(x, y)].Finish(background);
  });
}

}  // namespace

std::vector<Facet<float>> SortInTiles(const Parameters& parameters, const Viewpoint<float>& view,
                                      Bins& bins) {
  std::vector<Facet<float>> facets;
  FindFacets(parameters, view, bins, facets);
  bins.SortBy([&](size_t index, uint32_t gaussian) {
    const TilePixels tile(bins, index, view.camera);
    return DepthInTile(view.camera, bins.splat(gaussian).falloff, facets[gaussian],
                       tile.column * kTileSide, tile.row * kTileSide, kTileSide);
  });
  return facets;
}

std::vector<Vec3f> BlendSortedByPixel(const Parameters& parameters, const Viewpoint<float>& view,
                                      Bins& bins, Vec3f background) {
  const std::vector<Facet<float>> facets = SortInTiles(parameters, view, bins);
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
