// Owns:  a thread owns a tile.
// Bound: scalar arithmetic, at each pixel that each splat reaches.
#include "core/cpu/raster/surface_blending.h"

#include <algorithm>

#include "common/parallel.h"
#include "core/cpu/raster/tile_pixels.h"

namespace splatkiln::cpu {

void FindFacets(const Parameters& parameters, const Viewpoint<float>& view, const Bins& bins,
                std::vector<Facet<float>>& facets) {
  facets.resize(parameters.size());
  ParallelFor(facets.size(), [&](size_t i) {
    if (bins.Lists(i)) facets[i] = FacetProjection(view, parameters.Drawn(i)).facet();
  });
}

const std::vector<SurfacePixel<float>>& SurfaceBlender::Forward(const Parameters& parameters,
                                                                const Viewpoint<float>& view,
                                                                const Bins& bins) {
  camera_ = view.camera;
  FindFacets(parameters, view, bins, facets_);
  pixels_.assign(size_t(camera_.width) * camera_.height, {});
  ends_.resize(pixels_.size());
  ParallelFor(
      bins.tile_count(), [&](size_t tile) { BlendTile(bins, tile); }, 1);
  return pixels_;
}

void SurfaceBlender::BlendTile(const Bins& bins, size_t index) {
  const TilePixels tile(bins, index, camera_);
  const std::span<const TileEntry> entries = bins.entries(index);
  tile.Visit([&](int x, int y) { ends_[y * camera_.width + x] = uint32_t(entries.size()); });
  int open = tile.count();
  for (uint32_t entry = 0; entry < entries.size() && open > 0; ++entry) {
    const Falloff<float> falloff = bins.splat(entries[entry].gaussian).falloff;
    const Facet<float> facet = facets_[entries[entry].gaussian];
    const Vec3f normal = Normalized(facet.plane);
    tile.VisitReached(falloff, [&](int x, int y) {
      const int i = y * camera_.width + x;
      if (entry >= ends_[i]) return;
      const Vec2<float> center = PixelCenter<float>(x, y);
      if (pixels_[i].Add(Alpha(falloff, center),
                         facet.InverseDepthAlong(RayThrough(camera_, center)), normal)) {
        return;
      }
      ends_[i] = entry;
      --open;
    });
  }
}

void SurfaceBlender::Differentiate(const Parameters& parameters, const Step& step,
                                   const Photo& photo, const Photo& neighbor, const Bins& bins) {
  Forward(parameters, step.viewpoint, bins);
  slopes_.resize(pixels_.size());
  const SurfaceLoss<float> loss = {step.surface,      camera_,         BytesOf(photo),
                                   BytesOf(neighbor), step.background, pixels_.data(),
                                   slopes_.data()};
  ParallelFor(pixels_.size(),
              [&](size_t i) { loss.StartPixel(int(i) % camera_.width, int(i) / camera_.width); });
  ParallelFor(loss.patch_count(), [&](size_t patch) { loss.AddPatch(int(patch)); });
  pair_gradients_.assign(bins.pair_count(), {});
  ParallelFor(
      bins.tile_count(), [&](size_t tile) { UnblendTile(bins, tile, loss); }, 1);
}

void SurfaceBlender::UnblendTile(const Bins& bins, size_t index, const SurfaceLoss<float>& loss) {
  const TilePixels tile(bins, index, camera_);
  std::array<SurfacePixelBackward<float>, TilePixels::kMost> backward{};
  std::array<uint32_t, TilePixels::kMost> ends{};
  tile.Visit([&](int x, int y) {
    if (!pixels_[loss.Index(x, y)].has_surface()) return;
    backward[TilePixels::Place(x, y)] = loss.Backward(x, y);
    ends[TilePixels::Place(x, y)] = ends_[loss.Index(x, y)];
  });
  for (uint32_t entry = std::ranges::max(ends); entry-- > 0;) {
    const uint32_t gaussian = bins.entries(index)[entry].gaussian;
    const BinnedSplat splat = bins.splat(gaussian);
    const auto facet = OrientedFacet<float>::Of(facets_[gaussian]);
    FacetGradient<float> sums{};
    tile.VisitReached(splat.falloff, [&](int x, int y) {
      const int place = TilePixels::Place(x, y);
      if (entry >= ends[place]) return;
      const Vec2<float> center = PixelCenter<float>(x, y), mean = splat.falloff.mean;
      backward[place].Remove(Alpha(splat.falloff, center), facet,
                             {center.x - mean.x, center.y - mean.y}, sums);
    });
    pair_gradients_[splat.PairAt(tile.column, tile.row)] = sums;
  }
}

}  // namespace splatkiln::cpu
