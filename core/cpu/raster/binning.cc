#include "core/cpu/raster/binning.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "common/parallel.h"
#include "common/wide_kernel.h"
#include "core/cpu/raster/vector_math.h"

namespace splatkiln::cpu {
namespace {

void FindColors(const Parameters& parameters, size_t number, Vec3f camera_center, int sh_degree,
                Bundle<Vec3f>& colors) {
  const Bundle<Gaussian<float>>& gaussians = parameters.gaussians.bundle(number);
  EachLane([&](size_t lane) {
    const Vec3f dc = gaussians[lane].dc;
    colors.Set(lane, {ColorFromDc(dc.x), ColorFromDc(dc.y), ColorFromDc(dc.z)});
  });
  if (sh_degree > 0) {
    Bundle<ShValues<float>> bases;
    FindShBases(gaussians, camera_center, bases);
    const Bundle<HigherSh>& sh = parameters.higher_sh.bundle(number);
    for (int k = 1; k < ShCount(sh_degree); ++k) {
      for (int c = 0; c < 3; ++c) {
        EachLane([&](size_t lane) {
          colors.rows[c][lane] += bases.rows[k][lane] * sh.rows[HigherShRow(k, c)][lane];
        });
      }
    }
  }
  for (LaneFloats& row : colors.rows)
    EachLane([&](size_t lane) { row[lane] = Max(0.F, row[lane]); });
}

LaneSet LanesInFront(const Bundle<Gaussian<float>>& gaussians, const Viewpoint<float>& view) {
  LaneMasks in_front;
  EachLane([&](size_t lane) {
    in_front[lane] = MaskOf(view.camera.ToCamera(gaussians[lane].position).z > view.near);
  });
  return LanesOf(in_front);
}

// Returns the lanes that reach the picture, and fills their `splats`.
LaneSet ProjectBundle(const Parameters& parameters, size_t number, const Viewpoint<float>& view,
                      int sh_degree, BinnedSplat* splats) {
  if (LanesInFront(parameters.gaussians.bundle(number), view) == 0) return 0;
  Bundle<Gaussian<float>> smoothed;
  const Bundle<Gaussian<float>>& drawn = parameters.Drawn(number, smoothed);
  Bundle<Falloff<float>> falloffs;
  LaneFloats depths;
  std::array<int, kBundleLanes> left, top, columns, rows;
  LaneMasks reaches;
  EachLane([&](size_t lane) {
    const Splat<float> splat = Projection(view, drawn[lane]).splat();
    const PixelBox box = Footprint(view, splat);
    falloffs.Set(lane, Falloff<float>::Of(splat));
    depths[lane] = splat.depth;
    left[lane] = box.left / kTileSide;
    top[lane] = box.top / kTileSide;
    columns[lane] = box.right / kTileSide - left[lane] + 1;
    rows[lane] = box.bottom / kTileSide - top[lane] + 1;
    reaches[lane] = MaskOf(!box.empty());
  });
  const LaneSet listed = LanesOf(reaches) & parameters.gaussians.LanesInUse(number);
  if (listed == 0) return 0;
  Bundle<Vec3f> colors;
  FindColors(parameters, number, view.center, sh_degree, colors);
  VisitLanes(listed, [&](size_t lane) {
    splats[lane] = {
        falloffs[lane],
        colors[lane],
        depths[lane],
        {uint16_t(left[lane]), uint16_t(top[lane]), uint16_t(columns[lane]), uint16_t(rows[lane])}};
  });
  return listed;
}

void VisitTiles(TileBox box, int columns, const auto& visit) {
  for (int row = box.top; row < box.top + box.rows; ++row) {
    for (int column = box.left; column < box.left + box.columns; ++column) {
      visit(row * columns + column);
    }
  }
}

// Projects the bundles from `begin` to `end`, counts their pairs by tile, and returns the total.
WIDE_CPU_KERNEL size_t ProjectRun(const Parameters& parameters, size_t begin, size_t end,
                                  const Viewpoint<float> view, int sh_degree, LaneSet* listed,
                                  BinnedSplat* splats, uint32_t* tile_counts) {
  const int columns = CeilDiv(view.camera.width, kTileSide);
  size_t pairs = 0;
  for (size_t number = begin; number < end; ++number) {
    BinnedSplat* const own = splats + number * kBundleLanes;
    listed[number] = ProjectBundle(parameters, number, view, sh_degree, own);
    VisitLanes(listed[number], [&](size_t lane) {
      pairs += own[lane].tiles.area();
      VisitTiles(own[lane].tiles, columns, [&](int tile) { ++tile_counts[tile]; });
    });
  }
  return pairs;
}

// A stable radix sort, a byte at a time.
void SortByDepth(std::span<TileEntry> entries, std::vector<TileEntry>& scratch) {
  if (entries.size() < 2) return;
  constexpr int kBytes = sizeof(TileEntry::depth_bits);
  const auto digit = [](TileEntry entry, int byte) {
    return uint8_t(entry.depth_bits >> 8 * byte);
  };
  std::array<std::array<uint32_t, 256>, kBytes> cursors{};
  for (const TileEntry entry : entries) {
    for (int byte = 0; byte < kBytes; ++byte) ++cursors[byte][digit(entry, byte)];
  }
  scratch.resize(entries.size());
  std::span<TileEntry> from = entries, to = scratch;
  for (int byte = 0; byte < kBytes; ++byte) {
    std::exclusive_scan(cursors[byte].begin(), cursors[byte].end(), cursors[byte].begin(), 0U);
    for (const TileEntry entry : from) to[cursors[byte][digit(entry, byte)]++] = entry;
    std::swap(from, to);
  }
}

}  // namespace

size_t Bins::Project(const Parameters& parameters, const Viewpoint<float>& view, int sh_degree) {
  columns_ = CeilDiv(view.camera.width, kTileSide);
  tile_starts_.resize(size_t(columns_) * CeilDiv(view.camera.height, kTileSide) + 1);
  listed_.resize(parameters.gaussians.bundle_count());
  splats_.resize(parameters.size());
  cursors_.assign(kRuns * tile_count(), 0);
  ParallelFor(
      kRuns,
      [&](size_t run) {
        run_pairs_[run] = ProjectRun(parameters, RunStart(run), RunStart(run + 1), view, sh_degree,
                                     listed_.data(), splats_.data(), &cursors_[run * tile_count()]);
      },
      1);
  return std::reduce(run_pairs_.begin(), run_pairs_.end());
}

void Bins::Fill() {
  uint32_t total = 0;
  for (size_t tile = 0; tile < tile_count(); ++tile) {
    tile_starts_[tile] = total;
    for (size_t run = 0; run < kRuns; ++run) {
      total += std::exchange(cursors_[run * tile_count() + tile], total);
    }
  }
  tile_starts_.back() = total;
  entries_.resize(total);
  ParallelFor(
      kRuns,
      [&](size_t run) {
        ListRun(run, uint32_t(std::reduce(run_pairs_.begin(), run_pairs_.begin() + run)));
      },
      1);
  SortTiles();
}

void Bins::SortBy(absl::FunctionRef<float(size_t, uint32_t)> depth_in) {
  const auto key = [&](size_t tile) {
    for (size_t i = tile_starts_[tile]; i < tile_starts_[tile + 1]; ++i)
      entries_[i].depth_bits = std::bit_cast<uint32_t>(depth_in(tile, entries_[i].gaussian));
  };
  ParallelFor(tile_count(), key, 1);
  SortTiles();
}

void Bins::SortTiles() {
  ParallelRanges(tile_count(), 1, [&](size_t begin, size_t end) {
    std::vector<TileEntry> scratch;
    for (size_t tile = begin; tile < end; ++tile) {
      SortByDepth(std::span(entries_).subspan(tile_starts_[tile], entries(tile).size()), scratch);
    }
  });
}

void Bins::ListRun(size_t run, uint32_t first_pair) {
  uint32_t* cursors = &cursors_[run * tile_count()];
  for (size_t number = RunStart(run), end = RunStart(run + 1); number < end; ++number) {
    VisitLanes(listed_[number], [&](size_t lane) {
      const auto gaussian = uint32_t(number * kBundleLanes + lane);
      BinnedSplat& splat = splats_[gaussian];
      splat.first_pair = first_pair;
      first_pair += splat.tiles.area();
      const TileEntry entry = {std::bit_cast<uint32_t>(splat.depth), gaussian};
      VisitTiles(splat.tiles, columns_, [&](int tile) { entries_[cursors[tile]++] = entry; });
    });
  }
}

}  // namespace splatkiln::cpu
