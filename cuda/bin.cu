// Gives each tile the list of the splats that touch it: count, plan, scatter.
#include <cub/block/block_scan.cuh>

#include "cuda/stages.cuh"

namespace splatkiln::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kBlocksPerMultiprocessor = 8;
constexpr int kPlanThreads = 1024;

__device__ __forceinline__ bool Overflows(const Raster& raster, Claim claimed) {
  return raster.counters->overflowed || claimed.candidates() > raster.candidate_capacity;
}

// The visible splat that `candidate` belongs to, counted from `first`. The warp holds 32 candidates
// in a row, so their splats are among the 32 from the first one's on.
__device__ __forceinline__ uint32_t FindOwner(const Raster& raster, uint32_t candidate,
                                              uint32_t first, uint32_t visible_count) {
  const uint32_t start =
      first + Lane() < visible_count ? raster.visible[first + Lane()].first_candidate : kNoSplat;
  uint32_t owner = 0;
#pragma unroll
  for (int stride = kWarpSize / 2; stride > 0; stride /= 2) {
    if (__shfl_sync(kAllLanes, start, owner + stride) <= candidate) owner += stride;
  }
  return owner;
}

// Tests each candidate, and gives those that hit a place in their tile's list.
//
// Owns:  a thread owns one candidate at a time, so a huge splat costs no thread more than a small.
// Bound: the latency of its atomics. Lanes that share a tile make one between them.
__global__ void __launch_bounds__(kThreads) CountKernel(const Raster raster) {
  AwaitPreviousKernel();
  const Claim claimed = raster.counters->claimed;
  if (Overflows(raster, claimed)) return;
  const auto total = uint32_t(claimed.candidates());
  for (uint32_t candidate = ThreadIndex(); candidate - Lane() < total; candidate += ThreadCount()) {
    const uint32_t first_owner = raster.first_owners[candidate / kWarpSize];
    const uint32_t owner_index = FindOwner(raster, candidate, first_owner, claimed.splats());
    const VisibleSplat owner = raster.visible[first_owner + owner_index];
    const uint32_t place = candidate - owner.first_candidate;
    const int column = owner.left + place % owner.columns, row = owner.top + place / owner.columns;
    const SplatRecord splat = raster.splats[owner.key.gaussian];
    const bool hits = candidate < total &&
                      TouchesSquare(splat.falloff, column * kTileSide, row * kTileSide, kTileSide);
    const uint32_t tile = hits ? row * raster.columns + column : kNoSplat;

    const unsigned peers = __match_any_sync(kAllLanes, tile);
    const int rank = RankIn(peers);
    uint32_t start = 0;
    if (hits && rank == 0) start = atomicAdd(&raster.tile_counts[tile], __popc(peers));
    start = __shfl_sync(kAllLanes, start, __ffs(peers) - 1);
    if (candidate < total)
      raster.candidates[candidate] = {hits ? start + rank : kNoSplat, tile, owner_index};
  }
}

__device__ __forceinline__ void CloseFrame(const Raster& raster, uint32_t pairs) {
  Counters counters = *raster.counters;
  counters.overflowed = Overflows(raster, counters.claimed);
  counters.peak_candidates = Max(counters.peak_candidates, counters.claimed.candidates());
  counters.frame = counters.overflowed ? Claim{} : counters.claimed;
  counters.claimed = {};
  counters.frames_done += !counters.overflowed;
  counters.total_visible += counters.frame.splats();
  counters.total_pairs += pairs;
  *raster.counters = counters;
}

// Finds room for each tile's list, and orders the tiles by length with a counting sort.
//
// Owns:  one block does it all. Thread t owns every 1,024th tile, and length class t.
// Bound: latency.
__global__ void __launch_bounds__(kPlanThreads) PlanKernel(const Raster raster) {
  using Scan = cub::BlockScan<unsigned long long, kPlanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan_storage;
  __shared__ uint32_t class_places[kPlanThreads];
  const auto class_of = [](uint32_t count) {
    return kPlanThreads - 1 - Min<uint32_t>(count / kBatchSize, kPlanThreads - 1);
  };
  class_places[threadIdx.x] = 0;
  __syncthreads();
  AwaitPreviousKernel();

  uint32_t pairs = 0;
#pragma unroll 4
  for (int tile = threadIdx.x; tile < raster.tile_count(); tile += kPlanThreads) {
    const uint32_t count = raster.tile_counts[tile];
    pairs += PaddedToBatches(count);
    atomicAdd(&class_places[class_of(count)], 1);
  }
  __syncthreads();
  // Two scans in one: the pairs in the low word and the classes' tiles in the high.
  unsigned long long before, total;
  Scan(scan_storage).ExclusiveSum(1ULL * class_places[threadIdx.x] << 32 | pairs, before, total);
  class_places[threadIdx.x] = uint32_t(before >> 32);
  __syncthreads();

  auto start = uint32_t(before);
  for (uint32_t tile = threadIdx.x; tile < raster.tile_count(); tile += kPlanThreads) {
    const uint32_t count = raster.tile_counts[tile];
    raster.tile_counts[tile] = 0;
    raster.tile_starts[tile] = start;
    raster.tiles[atomicAdd(&class_places[class_of(count)], 1)] = {
        tile % raster.columns, tile / raster.columns, start, count};
    start += PaddedToBatches(count);
  }
  if (threadIdx.x == kPlanThreads - 1) CloseFrame(raster, uint32_t(total));
}

// Bound: scattered 8-byte writes, which the L2 cache merges.
__global__ void __launch_bounds__(kThreads) ScatterKernel(const Raster raster) {
  AwaitPreviousKernel();
  const auto total = uint32_t(raster.counters->frame.candidates());
  constexpr int kInFlight = 4;
  for (uint32_t first = ThreadIndex(); first < total; first += kInFlight * ThreadCount()) {
    Candidate candidates[kInFlight];
    uint32_t first_owners[kInFlight];
    DepthKey keys[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const uint32_t index = first + i * ThreadCount();
      candidates[i] = index < total ? raster.candidates[index] : Candidate{.rank = kNoSplat};
      first_owners[i] = index < total ? raster.first_owners[index / kWarpSize] : 0;
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (candidates[i].rank == kNoSplat) continue;
      keys[i] = raster.visible[first_owners[i] + candidates[i].owner].key;
      candidates[i].rank += raster.tile_starts[candidates[i].tile];
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (candidates[i].rank != kNoSplat) raster.keys[candidates[i].rank] = keys[i];
    }
  }
}

}  // namespace

void BinIntoTiles(const Queue& queue, const Raster& raster) {
  const int blocks = queue.multiprocessors * kBlocksPerMultiprocessor;
  queue.Launch(CountKernel, blocks, kThreads, raster);
  queue.Launch(PlanKernel, 1, kPlanThreads, raster);
  queue.Launch(ScatterKernel, blocks, kThreads, raster);
}

}  // namespace splatkiln::gpu
