#include "core/cpu/raster/binning.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "common/parallel.h"
#include "core/cpu/raster/simd.h"

namespace splatkiln::cpu {
namespace {

Vec3f ColorOf(const Parameters& parameters, size_t index, Vec3f camera_center, int sh_degree) {
  const Gaussian<float>& gaussian = parameters.gaussians[index];
  std::array<float, 4> higher{};
  if (sh_degree > 0) {
    using Bands = Floats[kMaxShCount / kLanes];
    Bands basis, terms[3];
    std::memcpy(basis, HigherShBasis(gaussian.position - camera_center, sh_degree).values,
                sizeof(basis));
    std::memcpy(terms, &parameters.higher_sh[index], sizeof(terms));
    const auto products = [&](int c) { return basis[0] * terms[c][0] + basis[1] * terms[c][1]; };
    higher = SumsOfLanes(products(0), products(1), products(2), Floats{});
  }
  Vec3f color{};
  for (int c = 0; c < 3; ++c) color[c] = Max(0.F, ColorFromDc(gaussian.dc[c]) + higher[c]);
  return color;
}

BinnedSplat ProjectOne(const Parameters& parameters, size_t index, const Viewpoint<float>& view,
                       int sh_degree) {
  const Gaussian<float>& gaussian = parameters.gaussians[index];
  if (view.camera.ToCamera(gaussian.position).z <= view.near) return {};
  const Splat<float> splat =
      Projection(view, Smoothed(gaussian, parameters.SmoothingOf(index))).splat();
  const PixelBox box = Footprint(view, splat);
  if (box.empty()) return {};
  const int left = box.left / kTileSide, top = box.top / kTileSide;
  return {Falloff<float>::Of(splat),
          ColorOf(parameters, index, view.center, sh_degree),
          splat.depth,
          {uint16_t(left), uint16_t(top), uint16_t(box.right / kTileSide - left + 1),
           uint16_t(box.bottom / kTileSide - top + 1)}};
}

void VisitTiles(TileBox box, int columns, const auto& visit) {
  for (int row = box.top; row < box.top + box.rows; ++row) {
    for (int column = box.left; column < box.left + box.columns; ++column) {
      visit(row * columns + column);
    }
  }
}

// Fills splats[begin, end), counts their pairs by tile, and returns the total.
CPU_KERNEL size_t ProjectRun(const Parameters& parameters, size_t begin, size_t end,
                             const Viewpoint<float>& view, int sh_degree, BinnedSplat* splats,
                             uint32_t* tile_counts) {
  const int columns = CeilDiv(view.camera.width, kTileSide);
  size_t pairs = 0;
  for (size_t i = begin; i < end; ++i) splats[i] = ProjectOne(parameters, i, view, sh_degree);
  for (size_t i = begin; i < end; ++i) {
    pairs += splats[i].tiles.area();
    VisitTiles(splats[i].tiles, columns, [&](int tile) { ++tile_counts[tile]; });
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
  splats_.resize(parameters.size());
  cursors_.assign(kRuns * tile_count(), 0);
  ParallelFor(
      kRuns,
      [&](size_t run) {
        run_pairs_[run] = ProjectRun(parameters, RunStart(run), RunStart(run + 1), view, sh_degree,
                                     splats_.data(), &cursors_[run * tile_count()]);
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
  for (size_t i = RunStart(run), end = RunStart(run + 1); i < end; ++i) {
    BinnedSplat& splat = splats_[i];
    splat.first_pair = first_pair;
    first_pair += splat.tiles.area();
    const TileEntry entry = {std::bit_cast<uint32_t>(splat.depth), uint32_t(i)};
    VisitTiles(splat.tiles, columns_, [&](int tile) { entries_[cursors[tile]++] = entry; });
  }
}

}  // namespace splatkiln::cpu
