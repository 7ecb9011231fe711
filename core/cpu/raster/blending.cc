#include "core/cpu/raster/blending.h"

#include "common/parallel.h"

namespace splatkiln::cpu {
namespace {

// Never shrinks, and copies nothing.
template <typename T>
void MakeRoom(std::vector<T>& scratch, size_t size) {
  if (scratch.size() >= size) return;
  scratch.clear();
  scratch.resize(size);
}

}  // namespace

std::vector<const TileKernels*> SupportedTileKernels() {
  std::vector<const TileKernels*> kernels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi")) {
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      kernels.push_back(&kAvx512TileKernels);
    kernels.push_back(&kAvx2TileKernels);
  }
#endif
  kernels.push_back(&kPlainTileKernels);
  return kernels;
}

TileTask Blender::TaskOf(const Bins& bins, size_t tile, Vec3f background) {
  return {int(tile % bins.columns()),
          int(tile / bins.columns()),
          bins.entries(tile),
          bins.splats(),
          photo_,
          background,
          tiles_[tile],
          entry_blocks_.data() + bins.first_entry(tile)};
}

const BlendedImage& Blender::Forward(const Bins& bins, int width, int height,
                                     const RenderOptions& options, const PhotoBytes& photo) {
  photo_ = photo;
  Resize(image_.color, width, height);
  if (options.depth_and_alpha) {
    image_.alpha.Resize(width, height);
    image_.depth.Resize(width, height);
  }
  tiles_.resize(bins.tile_count());
  MakeRoom(entry_blocks_, bins.pair_count());
  const auto blend = [&](size_t tile) {
    kernels_->blend(TaskOf(bins, tile, options.background), options.depth_and_alpha, image_);
  };
  ParallelFor(tiles_.size(), blend, 1);
  return image_;
}

void Blender::Backward(const Bins& bins, Vec3f background, const ColorPlanes& pixels) {
  MakeRoom(pair_gradients_, bins.pair_count());
  pair_blended_.assign(bins.pair_count(), 0);
  const auto unblend = [&](size_t tile) {
    kernels_->unblend(TaskOf(bins, tile, background), pixels, pair_gradients_.data(),
                      pair_blended_.data());
  };
  ParallelFor(tiles_.size(), unblend, 1);
}

}  // namespace splatkiln::cpu
