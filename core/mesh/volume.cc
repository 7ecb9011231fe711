#include "core/mesh/volume.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "common/parallel.h"
#include "common/status_macros.h"

namespace splatkiln::meshing {
namespace {

BlockIndex IndexOf(uint64_t key) {
  const auto field = [&](int shift) { return int(key >> shift & 0xfffff) - (1 << 19); };
  return {field(0), field(20), field(40)};
}

// The blocks in which enough of the views have a pixel.
std::vector<BlockIndex> Seeds(const Stage& stage, const FusionRule& rule) {
  constexpr int kStride = 4;  // In pixels, of which a block is a dozen wide.
  std::vector<std::vector<uint64_t>> hits(stage.maps.size());
  const auto gather = [&](size_t i) {
    const DepthMap& map = stage.maps[i];
    absl::flat_hash_set<uint64_t> keys;
    for (int y = 0; y < map.camera.height; y += kStride) {
      for (int x = 0; x < map.camera.width; x += kStride) {
        const Vec3f point = map.PointAt(x, y);
        if (!map.pixels[size_t(y) * map.camera.width + x].known() || !(Length(point) < rule.reach))
          continue;
        const Vec3f at = rule.lattice.Enter(point) * (1.F / kBlockCells);
        keys.insert(KeyOf(Vec3f{std::floor(at.x), std::floor(at.y), std::floor(at.z)}.As<int>()));
      }
    }
    hits[i].assign(keys.begin(), keys.end());
  };
  ParallelFor(hits.size(), gather, 1);
  std::vector<uint64_t> keys;
  for (const auto& own : hits) keys.insert(keys.end(), own.begin(), own.end());
  tbb::parallel_sort(keys.begin(), keys.end());
  std::vector<BlockIndex> seeds;
  for (size_t i = 0, last = rule.least_views - 1; last < keys.size(); ++i, ++last) {
    if (keys[i] == keys[last] && (i == 0 || keys[i - 1] != keys[i]))
      seeds.push_back(IndexOf(keys[i]));
  }
  return seeds;
}

// How a surface passes through a block.
struct Passage {
  int crossings = 0;  // Of edges, of which each is a vertex to be.
  int sides = 0;      // Bit 2 * axis is the low side that it leaves by, and the next the high one.
};

Passage PassageThrough(const BlockDistances& distances) {
  Passage passage;
  for (int i = 0; i < kBlockNodes; ++i) {
    if (distances[i] == kUnknownDistance) continue;
    const Vec3<int> node = NodeOf({}, i);
    for (int axis = 0; axis < 3; ++axis) {
      if (node[axis] == kBlockCells) continue;
      const Distance next = distances[i + kNodeStride[axis]];
      if (next == kUnknownDistance || (next < 0) == (distances[i] < 0)) continue;
      int sides = 0;
      for (const int across : {(axis + 1) % 3, (axis + 2) % 3}) {
        if (node[across] == 0) sides |= 1 << 2 * across;
        if (node[across] == kBlockCells) sides |= 2 << 2 * across;
      }
      passage.sides |= sides;
      if ((sides & 0b101010) == 0) ++passage.crossings;  // The others count for a neighbour.
    }
  }
  return passage;
}

class Tracker {
 public:
  Tracker(Fuser& fuser, const FusionRule& rule, const OnProgress& on_progress)
      : fuser_(fuser), on_progress_(on_progress), volume_{rule} {}

  // Fuses `blocks` and, with `follow`, all that the surface leads to. Stops past `most` crossings.
  absl::Status Run(std::vector<BlockIndex> blocks, bool follow, size_t most) {
    constexpr size_t kBatch = 8192;
    for (const BlockIndex block : blocks) met_.insert(KeyOf(block));
    queue_ = std::move(blocks);
    for (size_t done = 0; done < queue_.size() && crossings_ <= most;) {
      RETURN_IF_ERROR(on_progress_("fusing depth", int(done), int(queue_.size())));
      const size_t count = Min(queue_.size() - done, kBatch);
      RETURN_IF_ERROR(FuseBatch(done, count, follow));
      done += count;
    }
    return absl::OkStatus();
  }

  size_t crossings() const { return crossings_; }
  Volume Take() { return std::move(volume_); }

 private:
  absl::Status FuseBatch(size_t first, size_t count, bool follow) {
    distances_.resize(Max(distances_.size(), count));
    RETURN_IF_ERROR(fuser_.Fuse(volume_.rule, {&queue_[first], count}, distances_.data()));
    std::vector<Passage> passages(count);
    ParallelFor(
        count, [&](size_t i) { passages[i] = PassageThrough(distances_[i]); }, 16);
    for (size_t i = 0; i < count; ++i) {
      const auto [crossings, sides] = passages[i];
      if (crossings == 0 && sides == 0) continue;
      const BlockIndex index = queue_[first + i];
      volume_.blocks.push_back({index, distances_[i]});
      constexpr int kLeastCharge = 16;  // So that the count bounds the blocks too.
      crossings_ += Max(crossings, kLeastCharge);
      for (int side = 0; side < 6 && follow; ++side) {
        BlockIndex next = index;
        next[side / 2] += side % 2 == 0 ? -1 : 1;
        if ((sides >> side & 1) != 0 && met_.insert(KeyOf(next)).second) queue_.push_back(next);
      }
    }
    return absl::OkStatus();
  }

  Fuser& fuser_;
  const OnProgress& on_progress_;
  Volume volume_;
  std::vector<BlockIndex> queue_;
  absl::flat_hash_set<uint64_t> met_;
  std::vector<BlockDistances> distances_;
  size_t crossings_ = 0;
};

}  // namespace

absl::StatusOr<Volume> FuseVolume(Fuser& fuser, const Stage& stage, const Fineness& fineness,
                                  bool solid, size_t most_crossings,
                                  const OnProgress& on_progress) {
  constexpr size_t kProbeStride = 61;
  constexpr float kTruncationPerVoxel = 4;
  constexpr float kFinestVoxel = 1e-4F;  // Keeps the nodes within what KeyOf and floats can hold.
  std::vector<DepthView> views(stage.maps.size());
  std::ranges::transform(stage.maps, views.begin(), &DepthMap::view);
  RETURN_IF_ERROR(fuser.Load(views));
  FusionRule rule = {.lattice = {Max(fineness.voxel, kFinestVoxel)},
                     .least_views = 2,
                     .reach = stage.reach,
                     .solid = solid,
                     .up = stage.up,
                     .floor = stage.floor};
  for (;;) {
    rule.truncation = Max(fineness.least_truncation, kTruncationPerVoxel * rule.lattice.voxel);
    std::vector<BlockIndex> seeds = Seeds(stage, rule), sample;
    for (size_t i = kProbeStride / 2; i < seeds.size(); i += kProbeStride)
      sample.push_back(seeds[i]);
    Tracker probe(fuser, rule, on_progress);
    RETURN_IF_ERROR(probe.Run(std::move(sample), /*follow=*/false, most_crossings));
    float excess = float(probe.crossings() * kProbeStride) / float(most_crossings);
    if (excess <= 1) {
      Tracker tracker(fuser, rule, on_progress);
      RETURN_IF_ERROR(tracker.Run(std::move(seeds), /*follow=*/true, 2 * most_crossings));
      if (tracker.crossings() <= 2 * most_crossings) return tracker.Take();
      excess = 2;
    }
    rule.lattice.voxel *= 1.03F * std::sqrt(excess);
  }
}

}  // namespace splatkiln::meshing
