// Comparing a million vectors with 65,536 entries would take minutes. So entries start as the
// leaves of a tree of cuts, and each round then gathers them into new groups of neighbours and
// moves vectors only within a group.
#include "core/model/formats/palette.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include "common/parallel.h"
#include "common/wide_kernel.h"
#include "core/math/random.h"

namespace splatkiln {
namespace {

using Row = PaletteRow;
constexpr size_t kMaxWidth = sizeof(Row) / sizeof(float);
constexpr size_t kLanes = 16;
constexpr size_t kGroupSize = 256;
constexpr int kRounds = 7;

// Vectors are visited in no order, and waiting for each would take a quarter of the time. GCC drops
// a call that only prefetches, unless it is inlined.
constexpr size_t kLookAhead = 8;
[[gnu::always_inline]] inline void Prefetch(const Row& row) {
  for (size_t d = 0; d < kMaxWidth; d += kLanes) __builtin_prefetch(&row[d]);
}

float Dot(const Row& a, const Row& b) {
  using Lanes [[gnu::vector_size(32), gnu::may_alias]] = float;
  const auto *left = reinterpret_cast<const Lanes*>(&a),
             *right = reinterpret_cast<const Lanes*>(&b);
  Lanes sums{};
  for (size_t i = 0; i < sizeof(Row) / sizeof(Lanes); ++i) sums += left[i] * right[i];
  sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
  sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 6, 7, 4, 5);
  return sums[0] + sums[1];
}

void AddScaled(Row& __restrict to, const Row& __restrict row, float factor) {
  for (size_t i = 0; i < kMaxWidth; ++i) to[i] += factor * row[i];
}

Row Minus(Row a, const Row& b) {
  AddScaled(a, b, -1);
  return a;
}

struct Item {
  float key;
  float mass;
  uint32_t index;
};

// Roughly the direction in which a sample varies most. Its error makes each round's groups differ.
WIDE_CPU_KERNEL Row SpreadDirection(const Row* rows, std::span<const Item> items, Random random) {
  constexpr size_t kSamples = 128;
  constexpr int kPowerSteps = 3;
  std::array<Row, kSamples> room;
  const std::span<Row> sample(room.data(), Min(kSamples, items.size()));
  Row mean{};
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = rows[items[i * items.size() / sample.size()].index];
    AddScaled(mean, sample[i], 1 / static_cast<float>(sample.size()));
  }
  for (Row& row : sample) AddScaled(row, mean, -1);
  Row direction = sample[random.Bits() % sample.size()];
  for (int step = 0; step < kPowerSteps; ++step) {
    const float per_length = 1 / (std::sqrt(Dot(direction, direction)) + 1e-20F);
    Row next{};
    for (const Row& row : sample) AddScaled(next, row, Dot(row, direction) * per_length);
    direction = next;
  }
  return direction;
}

WIDE_CPU_KERNEL void FindKeys(const Row* rows, const Row& direction, std::span<Item> items) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (i + kLookAhead < items.size()) Prefetch(rows[items[i + kLookAhead].index]);
    items[i].key = Dot(rows[items[i].index], direction);
  }
}

double MassOf(std::span<const Item> items) {
  return std::transform_reduce(items.begin(), items.end(), 0.0, std::plus(),
                               [](const Item& item) { return double{item.mass}; });
}

// Brings the lowest keys to the front, and returns how many of them hold `share` of the mass.
size_t PartitionByMass(std::span<Item> items, double share) {
  constexpr size_t kFewEnoughToSort = 8;
  double wanted = share * MassOf(items);
  std::span<Item> open = items;
  while (open.size() > kFewEnoughToSort) {
    const float a = open.front().key, b = open.back().key;
    const float pivot = Clamp(open[open.size() / 2].key, Min(a, b), Max(a, b));
    size_t low = 0;
    for (Item& item : open) {  // Unlike std::partition, this has no branch to mispredict.
      const bool is_low = item.key < pivot;
      std::swap(item, open[low]);
      low += is_low ? 1 : 0;
    }
    if (low == 0) break;  // Many keys may be equal.
    const double mass = MassOf(open.first(low));
    open = mass > wanted ? open.first(low) : open.subspan(low);
    if (mass <= wanted) wanted -= mass;
  }
  std::ranges::sort(open, {}, &Item::key);
  size_t low = 0;
  while (low < open.size() && wanted > open[low].mass / 2) wanted -= open[low++].mass;
  return size_t(open.data() - items.data()) + low;
}

// Labels the items first, first + 1, ... so that `parts` parts are compact and of like mass. Each
// gets from 1 to `most` items.
void Cut(const WeightedVectors& vectors, std::span<Item> items, uint32_t first, uint32_t parts,
         size_t most, Random random, std::vector<uint32_t>& labels) {
  if (parts == 1) {
    for (const Item& item : items) labels[item.index] = first;
    return;
  }
  constexpr size_t kWorthSharing = 4096;
  const Row direction = SpreadDirection(vectors.rows, items, random);
  const auto find_keys = [&](size_t begin, size_t end) {
    FindKeys(vectors.rows, direction, items.subspan(begin, end - begin));
  };
  if (items.size() < kWorthSharing) {
    find_keys(0, items.size());
  } else {
    ParallelRanges(items.size(), kWorthSharing, find_keys);
  }
  const uint32_t low_parts = parts / 2, high_parts = parts - low_parts;
  size_t low = PartitionByMass(items, 1.0 * low_parts / parts);
  const size_t count = items.size();
  const size_t room = Clamp(low, Max<size_t>(low_parts, count - Min(count, high_parts * most)),
                            Min(count - high_parts, low_parts * most));
  if (room != low)
    std::ranges::nth_element(items, items.subspan(low = room).begin(), {}, &Item::key);
  const auto cut_low = [&] {
    Cut(vectors, items.first(low), first, low_parts, most, random.Fork(0), labels);
  };
  const auto cut_high = [&] {
    Cut(vectors, items.subspan(low), first + low_parts, high_parts, most, random.Fork(1), labels);
  };
  if (count >= kWorthSharing) return ParallelInvoke(cut_low, cut_high);
  cut_low();
  cut_high();
}

std::vector<uint32_t> CutIntoParts(const WeightedVectors& vectors, size_t parts, size_t most,
                                   Random random) {
  std::vector<Item> items(vectors.weights.size());
  for (uint32_t i = 0; i < items.size(); ++i) items[i] = {0, vectors.weights[i], i};
  std::vector<uint32_t> labels(items.size());
  Cut(vectors, items, 0, parts, most, random, labels);
  return labels;
}

// Some entries and all of their vectors, improved by Hartigan's method: a vector moves whenever
// that lowers the total error, counting how both means shift. With a dozen vectors an entry,
// Lloyd's method would stall, since each vector holds its own mean near.
class Group {
 public:
  // So many vectors seek their best entries together, which reads the means only once for all.
  static constexpr size_t kBatch = 6;
  struct Member {
    const Row* row;
    float weight;
    size_t slot;
  };
  using Batch = std::array<Member, kBatch>;

  explicit Group(size_t width) : width_(width) { norms_.fill(kFar), rough_weights_.fill(1); }

  void Set(size_t slot, const Row& mean, double weight) {
    means_[slot] = mean;
    weights_[slot] = weight;
    rough_weights_[slot] = static_cast<float>(weight);
    norms_[slot] = Dot(mean, mean);
    for (size_t d = 0; d < width_; ++d) columns_[slot / kLanes][d][slot % kLanes] = mean[d];
  }
  const Row& Mean(size_t slot) const { return means_[slot]; }
  double Weight(size_t slot) const { return weights_[slot]; }

  // Leaves each of the first `count` with the slot that it is in afterwards.
  void Improve(Batch& batch, size_t count) {
    std::array<Costs, kBatch> costs;
    FindJoiningCosts(batch, costs);
    for (size_t i = 0; i < count; ++i) {
      costs[i][batch[i].slot] = INFINITY;
      TryMove(Cheapest(costs[i]), batch[i]);
    }
  }

 private:
  using Costs = std::array<float, kGroupSize>;
  static constexpr float kFar = 1e30F;  // The norm of a slot that is not in use.

  // How much each entry's error would grow if each vector joined it, over the vector's weight.
  void FindJoiningCosts(const Batch& batch, std::array<Costs, kBatch>& costs) const {
    std::array<float, kBatch> norms;
    for (size_t i = 0; i < kBatch; ++i) norms[i] = Dot(*batch[i].row, *batch[i].row);
    for (size_t start = 0; start < kGroupSize; start += kLanes) {
      float products[kBatch][kLanes] = {};
      for (size_t d = 0; d < width_; ++d) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < kLanes; ++lane) {
#pragma GCC unroll 6
          for (size_t i = 0; i < kBatch; ++i)
            products[i][lane] += columns_[start / kLanes][d][lane] * (*batch[i].row)[d];
        }
      }
      for (size_t i = 0; i < kBatch; ++i) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const float weight = rough_weights_[start + lane];
          costs[i][start + lane] = (norms_[start + lane] + norms[i] - 2 * products[i][lane]) *
                                   (weight / (weight + batch[i].weight));
        }
      }
    }
  }

  // Nearly: the slot takes the last bits of each cost, whose order is then that of an integer.
  static size_t Cheapest(const Costs& costs) {
    constexpr auto kSlotBits = int32_t{kGroupSize - 1};
    int32_t least = INT32_MAX;
    for (int32_t slot = 0; slot <= kSlotBits; ++slot)
      least = Min(least, (std::bit_cast<int32_t>(costs[slot]) & ~kSlotBits) | slot);
    return least & kSlotBits;
  }

  // Checks anew, since the costs were rough, and others of the batch may have moved since.
  void TryMove(size_t to, Member& member) {
    const size_t from = member.slot;
    const double weight = member.weight;
    const double rest = weights_[from] - weight, joined = weights_[to] + weight;
    // No entry is left empty, or with so little weight that its mean would be rounding error.
    if (rest < 1e-2 * weight || weights_[to] == 0 || to == from) return;
    const Row off_from = Minus(*member.row, means_[from]), off_to = Minus(*member.row, means_[to]);
    if (!(Dot(off_to, off_to) * weights_[to] * rest <
          Dot(off_from, off_from) * weights_[from] * joined)) {
      return;
    }
    Shift(from, off_from, -weight / rest, rest);
    Shift(to, off_to, weight / joined, joined);
    member.slot = to;
  }

  void Shift(size_t slot, const Row& offset, double share, double new_weight) {
    Row mean = means_[slot];
    AddScaled(mean, offset, static_cast<float>(share));
    Set(slot, mean, new_weight);
  }

  std::array<Row, kGroupSize> means_{};
  alignas(64) float columns_[kGroupSize / kLanes][kMaxWidth][kLanes] = {};  // The same, turned.
  Costs norms_, rough_weights_;
  std::array<double, kGroupSize> weights_{};
  size_t width_;
};

// `slot_of` an entry is its place in `entries`, which are the group's.
WIDE_CPU_KERNEL void ImproveGroup(const WeightedVectors& vectors, std::span<const uint32_t> members,
                                  std::span<const uint32_t> entries,
                                  const std::vector<uint32_t>& slot_of, Group& group,
                                  std::vector<uint32_t>& labels) {
  for (size_t first = 0; first < members.size(); first += Group::kBatch) {
    const auto member = [&](size_t i) { return members[Min(first + i, members.size() - 1)]; };
    Group::Batch batch;
    for (size_t i = 0; i < Group::kBatch; ++i) {
      const uint32_t own = member(i), later = member(i + Group::kBatch);
      batch[i] = {&vectors.rows[own], vectors.weights[own], slot_of[labels[own]]};
      Prefetch(vectors.rows[later]);
      __builtin_prefetch(&vectors.weights[later]);
      __builtin_prefetch(&labels[later]);
    }
    const size_t count = Min(Group::kBatch, members.size() - first);
    group.Improve(batch, count);
    for (size_t i = 0; i < count; ++i) labels[member(i)] = entries[batch[i].slot];
  }
}

// The indices below `count` by their bin, and within it in order.
class Binned {
 public:
  template <typename BinOf>
  Binned(size_t count, size_t bins, BinOf bin_of) : starts_(bins + 1), indices_(count) {
    constexpr size_t kRuns = 16;
    std::vector<uint32_t> cursors(kRuns * bins);  // [run][bin]: a count, then the next place.
    const auto visit = [&](auto use) {
      const auto visit_run = [&](size_t run) {
        for (size_t i = count * run / kRuns; i < count * (run + 1) / kRuns; ++i)
          use(i, cursors[run * bins + bin_of(i)]);
      };
      ParallelFor(kRuns, visit_run, 1);
    };
    visit([](size_t /*i*/, uint32_t& members) { ++members; });
    uint32_t total = 0;
    for (size_t bin = 0; bin < bins; ++bin) {
      for (size_t run = 0; run < kRuns; ++run)
        total += std::exchange(cursors[run * bins + bin], total);
      starts_[bin + 1] = total;
    }
    visit([&](size_t i, uint32_t& place) { indices_[place++] = uint32_t(i); });
  }

  std::span<const uint32_t> operator[](size_t bin) const {
    return std::span(indices_).subspan(starts_[bin], starts_[bin + 1] - starts_[bin]);
  }

 private:
  std::vector<uint32_t> starts_, indices_;
};

// Sets the entries to their vectors' means, and returns the weight of each.
std::vector<double> Average(const WeightedVectors& vectors, size_t size, Palette& palette) {
  const Binned members(palette.labels.size(), size, [&](size_t i) { return palette.labels[i]; });
  std::vector<double> weights(size);
  const auto average = [&](size_t entry) {
    for (const uint32_t i : members[entry]) Prefetch(vectors.rows[i]);
    Row sum{};
    for (const uint32_t i : members[entry]) {
      AddScaled(sum, vectors.rows[i], vectors.weights[i]);
      weights[entry] += vectors.weights[i];
    }
    AddScaled(palette.entries[entry], sum, static_cast<float>(1 / weights[entry]));
  };
  ParallelFor(size, average, /*grain=*/64);
  return weights;
}

// A vector of less than the mean demand takes part in only that share of the rounds. Most do.
class Turns {
 public:
  explicit Turns(const std::vector<float>& demands) : demands_(demands) {
    const double total = std::accumulate(demands.begin(), demands.end(), 0.0);
    per_demand_ = 0x1p32 * double(demands.size()) / total;
  }

  bool IsDue(size_t vector, int round) const {
    // Multiples of irrational shares of 2^32 spread evenly, over both the vectors and the rounds.
    const auto phase = uint32_t(vector * 0xC13FA9A9U + round * 0x9E3779B9U);
    return phase < demands_[vector] * per_demand_;
  }

 private:
  const std::vector<float>& demands_;
  double per_demand_;
};

// Moves the due vectors within each group, and keeps the entries' means and `weights` up to date.
void Refine(const WeightedVectors& vectors, const std::vector<uint32_t>& group_of_entry,
            size_t group_count, const auto& is_due, std::vector<double>& weights,
            Palette& palette) {
  const Binned entries(weights.size(), group_count, [&](size_t i) { return group_of_entry[i]; });
  const Binned members(palette.labels.size(), group_count + 1, [&](size_t i) {
    const size_t group = group_of_entry[palette.labels[i]];
    return is_due(i) ? group : group_count;
  });
  std::vector<uint32_t> slot_of(weights.size());
  const auto refine_group = [&](size_t number) {
    const std::span<const uint32_t> own = entries[number];
    Group group(vectors.width);
    for (size_t slot = 0; slot < own.size(); ++slot) {
      slot_of[own[slot]] = slot;
      group.Set(slot, palette.entries[own[slot]], weights[own[slot]]);
    }
    ImproveGroup(vectors, members[number], own, slot_of, group, palette.labels);
    for (size_t slot = 0; slot < own.size(); ++slot) {
      weights[own[slot]] = group.Weight(slot);
      palette.entries[own[slot]] = group.Mean(slot);
    }
  };
  ParallelFor(group_count, refine_group, 1);
}

}  // namespace

Codebook::Codebook(std::vector<float> values) {
  // The best levels have the density of the values to the power 1/3. Between two quantiles that
  // makes their number go with the gap to the power 2/3.
  constexpr size_t kGaps = 4096;
  tbb::parallel_sort(values);
  const auto quantile = [&](size_t i) { return double{values[i * (values.size() - 1) / kGaps]}; };
  std::vector<double> share(kGaps + 1);
  for (size_t i = 1; i <= kGaps; ++i) {
    share[i] = share[i - 1] + std::cbrt(Square(quantile(i) - quantile(i - 1)));
  }
  for (size_t level = 0; level < levels_.size(); ++level) {
    const double wanted = share.back() * static_cast<double>(level) / 255;
    const size_t gap =
        Clamp<size_t>(std::ranges::lower_bound(share, wanted) - share.begin(), 1, kGaps);
    const double span = share[gap] - share[gap - 1];
    levels_[level] = static_cast<float>(std::lerp(quantile(gap - 1), quantile(gap),
                                                  span > 0 ? (wanted - share[gap - 1]) / span : 0));
  }
}

Codebook::Codebook(float low, float high) {
  for (size_t level = 0; level < levels_.size(); ++level)
    levels_[level] = std::lerp(low, high, static_cast<float>(level) / 255);
}

size_t Codebook::Below(float value) const {
  size_t below = 0;
  for (size_t step = levels_.size() / 2; step > 0; step /= 2) {
    below += levels_[below + step] <= value ? step : 0;
  }
  return Min(below, levels_.size() - 2);
}

float Codebook::PlaceOf(float value) const {
  const size_t below = Below(value);
  const float gap = levels_[below + 1] - levels_[below];
  return float(below) + (gap > 0 ? Clamp((value - levels_[below]) / gap, 0.F, 1.F) : 0);
}

float Codebook::GapAt(float value) const {
  const size_t below = Below(value);
  return levels_[below + 1] - levels_[below];
}

Palette BuildPalette(const WeightedVectors& vectors, size_t size) {
  // Entries go where the error would be: to heavy vectors that are far from zero.
  WeightedVectors demand = vectors;
  ParallelFor(demand.weights.size(), [&](size_t i) {
    const Row& row = vectors.rows[i];
    demand.weights[i] = std::pow(vectors.weights[i] * Dot(row, row), 0.7F) + 1e-20F;
  });
  const Random random(0);
  Palette palette{std::vector<Row>(size),
                  CutIntoParts(demand, size, demand.weights.size(), random)};

  std::vector<double> weights = Average(vectors, size, palette);
  const size_t group_count = CeilDiv(size, kGroupSize);
  const WeightedVectors entries{palette.entries.data(), vectors.width, std::vector<float>(size, 1)};
  std::vector<uint32_t> group_of_entry(size);
  for (size_t entry = 0; entry < size; ++entry) group_of_entry[entry] = entry / kGroupSize;
  const Turns turns(demand.weights);
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0)
      group_of_entry = CutIntoParts(entries, group_count, kGroupSize, random.Fork(round));
    const auto is_due = [&](size_t i) { return turns.IsDue(i, round); };
    Refine(vectors, group_of_entry, group_count, is_due, weights, palette);
  }
  return palette;
}

}  // namespace splatkiln
