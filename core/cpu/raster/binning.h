// Projects the Gaussians, and lists for each tile of the image the splats that may reach it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/cpu/raster/binned_splat.h"
#include "core/cpu/raster/parameters.h"

namespace splatkiln::cpu {

class Bins {
 public:
  // Returns the number of pairs, so that the caller can refuse to Fill that many.
  size_t Project(const Parameters& parameters, const Viewpoint<float>& view, int sh_degree);
  // Lists each tile's splats front to back; those of equal depth stay in the model's order.
  void Fill();
  // Sorts the lists anew, by depth_in(tile, gaussian), which is positive.
  void SortBy(absl::FunctionRef<float(size_t, uint32_t)> depth_in);

  int columns() const { return columns_; }
  size_t tile_count() const { return tile_starts_.size() - 1; }
  size_t pair_count() const { return entries_.size(); }
  // The Gaussians that have any pair. The splats of the others are stale.
  LaneSet listed(size_t bundle) const { return listed_[bundle]; }
  bool Lists(size_t gaussian) const {
    return (listed_[gaussian / kBundleLanes] >> gaussian % kBundleLanes & 1) != 0;
  }
  const BinnedSplat* splats() const { return splats_.data(); }
  const BinnedSplat& splat(size_t gaussian) const { return splats_[gaussian]; }
  size_t first_entry(size_t tile) const { return tile_starts_[tile]; }
  std::span<const TileEntry> entries(size_t tile) const {
    return {entries_.data() + tile_starts_[tile], entries_.data() + tile_starts_[tile + 1]};
  }

 private:
  // The model is cut into this many runs of bundles, each of which counts and lists its own pairs.
  static constexpr size_t kRuns = 32;
  size_t RunStart(size_t run) const { return listed_.size() * run / kRuns; }
  void ListRun(size_t run, uint32_t first_pair);
  void SortTiles();

  int columns_ = 0;
  std::vector<LaneSet> listed_;
  std::vector<BinnedSplat> splats_;
  std::array<size_t, kRuns> run_pairs_{};
  std::vector<uint32_t> cursors_;  // [run][tile]: first a count, then where the next entry goes.
  std::vector<uint32_t> tile_starts_;
  std::vector<TileEntry> entries_;
};

}  // namespace splatkiln::cpu
