// Comparing a million vectors with 65,536 entries would take minutes. So entries start as the
// leaves of a tree of cuts, and each round then gathers them into new groups of neighbours and
// moves vectors only within a group.
#include "core/model/formats/palette.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include "common/parallel.h"
#include "core/math/random.h"

#ifdef __x86_64__
#define SPLATKILN_WIDEST_SIMD __attribute__((target_clones("fma", "default")))
#else
#define SPLATKILN_WIDEST_SIMD
#endif

namespace splatkiln {
namespace {

constexpr size_t kMaxWidth = 48;
constexpr size_t kLanes = 8;
constexpr size_t kGroupSize = 256;
constexpr int kRounds = 8;

using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
using Row = std::array<float, kMaxWidth>;  // Padded with zeros.

Row RowOf(const WeightedVectors& vectors, size_t i) {
  Row row{};
  std::copy_n(vectors.data + i * vectors.stride, vectors.width, row.begin());
  return row;
}

// Vectors are visited in no order, and waiting for each would take a quarter of the time. GCC drops
// a call that only prefetches, unless it is inlined.
constexpr size_t kLookAhead = 8;
[[gnu::always_inline]] inline void Prefetch(const WeightedVectors& vectors, size_t i) {
  constexpr size_t kFloatsPerLine = 16;
  const float* start = vectors.data + i * vectors.stride;
  for (size_t d = 0; d < vectors.width; d += kFloatsPerLine) __builtin_prefetch(start + d);
  __builtin_prefetch(start + vectors.width - 1);
}

float Dot(const Row& a, const Row& b) {
  std::array<float, kLanes> sums{};
  for (size_t i = 0; i < kMaxWidth; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

void AddScaled(Row& to, Row row, float factor) {
  for (size_t i = 0; i < kMaxWidth; ++i) to[i] += factor * row[i];
}

struct Item {
  float key;
  float mass;
  uint32_t index;
};

// Roughly the direction in which a sample varies most. Its error makes each round's groups differ.
Row SpreadDirection(const WeightedVectors& vectors, std::span<const Item> items, Random random) {
  constexpr size_t kSamples = 128;
  constexpr int kPowerSteps = 3;
  std::vector<Row> sample(Min(kSamples, items.size()));
  Row mean{};
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = RowOf(vectors, items[i * items.size() / sample.size()].index);
    AddScaled(mean, sample[i], 1 / static_cast<float>(sample.size()));
  }
  for (Row& row : sample) AddScaled(row, mean, -1);
  Row direction = sample[random.Bits() % sample.size()];
  for (int step = 0; step < kPowerSteps; ++step) {
    const float length = std::sqrt(Dot(direction, direction)) + 1e-20F;
    Row next{};
    for (const Row& row : sample) AddScaled(next, row, Dot(row, direction) / length);
    direction = next;
  }
  return direction;
}

// Brings the lowest keys to the front, and returns how many of them hold `share` of the mass. A
// sample tells where to cut many.
size_t PartitionByMass(std::span<Item> items, double share) {
  constexpr size_t kSamples = 1024;
  const auto sort_and_count = [share](std::span<Item> some) {
    std::ranges::sort(some, {}, &Item::key);
    double wanted = 0;
    for (const Item& item : some) wanted += item.mass * share;
    size_t low = 0;
    while (low + 1 < some.size() && wanted > some[low].mass / 2) wanted -= some[low++].mass;
    return low;
  };
  if (items.size() < 4 * kSamples) return sort_and_count(items);
  std::vector<Item> sample(kSamples);
  for (size_t i = 0; i < kSamples; ++i) sample[i] = items[i * items.size() / kSamples];
  const float limit = sample[sort_and_count(sample)].key;
  const size_t low = std::partition(items.begin(), items.end(),
                                    [limit](const Item& item) { return item.key < limit; }) -
                     items.begin();
  return low > 0 ? low : sort_and_count(items);  // Many keys may be equal.
}

// Labels the items first, first + 1, ... so that `parts` parts are compact and of like mass. Each
// gets from 1 to `most` items.
void Cut(const WeightedVectors& vectors, std::span<Item> items, uint32_t first, uint32_t parts,
         size_t most, Random random, std::vector<uint32_t>& labels) {
  if (parts == 1) {
    for (const Item& item : items) labels[item.index] = first;
    return;
  }
  const Row direction = SpreadDirection(vectors, items, random);
  ParallelRanges(items.size(), /*grain=*/8192, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (i + kLookAhead < end) Prefetch(vectors, items[i + kLookAhead].index);
      items[i].key = Dot(RowOf(vectors, items[i].index), direction);
    }
  });
  const uint32_t low_parts = parts / 2, high_parts = parts - low_parts;
  size_t low = PartitionByMass(items, 1.0 * low_parts / parts);
  const size_t count = items.size();
  const size_t room = Clamp(low, Max<size_t>(low_parts, count - Min(count, high_parts * most)),
                            Min(count - high_parts, low_parts * most));
  if (room != low)
    std::ranges::nth_element(items, items.subspan(low = room).begin(), {}, &Item::key);
  ParallelInvoke(
      [&] { Cut(vectors, items.first(low), first, low_parts, most, random.Fork(0), labels); },
      [&] {
        Cut(vectors, items.subspan(low), first + low_parts, high_parts, most, random.Fork(1),
            labels);
      });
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
  Group(size_t size, size_t width) : size_(size), width_(width) {}

  void Set(size_t slot, const float* mean, double weight) {
    weight_[slot] = weight;
    rough_weight_[slot] = static_cast<float>(weight);
    for (size_t d = 0; d < width_; ++d) mean_[d][slot] = mean[d];
  }
  float Mean(size_t slot, size_t d) const { return mean_[d][slot]; }
  double Weight(size_t slot) const { return weight_[slot]; }

  // Returns the slot that the vector is in afterwards.
  size_t Improve(size_t slot, const Row& row, float weight) {
    // No entry is left empty, or with so little weight that its mean would be rounding error.
    const double others = weight_[slot] - weight;
    if (others < 1e-2 * weight) return slot;
    Costs costs;
    JoiningCosts(row, weight, costs);
    std::fill(costs.begin() + ptrdiff_t(size_), costs.end(), INFINITY);
    costs[slot] = static_cast<float>(costs[slot] * (weight_[slot] + weight) / others);
    const float least = Least(costs);
    if (!(least < costs[slot])) return slot;
    const size_t best = std::ranges::find(costs, least) - costs.begin();
    Add(slot, row, -weight);
    Add(best, row, weight);
    return best;
  }

 private:
  using Costs = std::array<float, kGroupSize>;

  SPLATKILN_WIDEST_SIMD static float Least(const Costs& costs) {
    Lanes least = Lanes{} + INFINITY;
    for (size_t start = 0; start < kGroupSize; start += kLanes) {
      Lanes some;
      std::memcpy(&some, &costs[start], sizeof some);
      least = some < least ? some : least;
    }
    float result = least[0];
    for (size_t lane = 1; lane < kLanes; ++lane) result = Min<float>(result, least[lane]);
    return result;
  }

  void Add(size_t slot, const Row& row, float weight) {
    weight_[slot] += weight;
    rough_weight_[slot] = static_cast<float>(weight_[slot]);
    const float share = weight / rough_weight_[slot];
    for (size_t d = 0; d < width_; ++d) mean_[d][slot] += share * (row[d] - mean_[d][slot]);
  }

  // How much each entry's error would grow if the vector joined it, over the vector's weight.
  SPLATKILN_WIDEST_SIMD void JoiningCosts(const Row& row, float weight, Costs& costs) const {
    constexpr size_t kChains = 8;  // Independent sums, to hide the latency of each.
    for (size_t start = 0; start < kGroupSize; start += kChains * kLanes) {
      std::array<Lanes, kChains> sums{};
      for (size_t d = 0; d < width_; ++d) {
#pragma GCC unroll 8
        for (size_t chain = 0; chain < kChains; ++chain) {
          Lanes means;
          std::memcpy(&means, &mean_[d][start + chain * kLanes], sizeof means);
          sums[chain] += (means - row[d]) * (means - row[d]);
        }
      }
      std::memcpy(&costs[start], sums.data(), sizeof sums);
    }
    const Costs weights = rough_weight_;  // A copy cannot overlap `costs`, so the loop vectorises.
    for (size_t i = 0; i < kGroupSize; ++i) costs[i] *= weights[i] / (weights[i] + weight);
  }

  // The padding keeps one entry's numbers out of one cache set.
  alignas(64) std::array<std::array<float, kGroupSize + 16>, kMaxWidth> mean_{};
  std::array<double, kGroupSize> weight_{};
  std::array<float, kGroupSize> rough_weight_{};
  size_t size_, width_;
};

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
  const auto members =
      Binned(palette.labels.size(), size, [&](size_t i) { return palette.labels[i]; });
  std::vector<double> weights(size);
  const auto average = [&](size_t entry) {
    Row sum{};
    for (const uint32_t i : members[entry]) {
      AddScaled(sum, RowOf(vectors, i), vectors.weights[i]);
      weights[entry] += vectors.weights[i];
    }
    for (size_t d = 0; d < vectors.width; ++d)
      palette.entries[entry * vectors.width + d] = sum[d] / static_cast<float>(weights[entry]);
  };
  ParallelFor(size, average, /*grain=*/64);
  return weights;
}

// Moves vectors within each group, and keeps the entries' means and `weights` up to date.
void Refine(const WeightedVectors& vectors, const std::vector<uint32_t>& group_of_entry,
            size_t group_count, int round, std::vector<double>& weights, Palette& palette) {
  const size_t count = palette.labels.size(), width = vectors.width;
  const auto entries =
      Binned(weights.size(), group_count, [&](size_t i) { return group_of_entry[i]; });
  const auto members =
      Binned(count, group_count, [&](size_t i) { return group_of_entry[palette.labels[i]]; });
  std::vector<uint32_t> slot_of(weights.size());
  const auto refine_group = [&](size_t number) {
    const std::span<const uint32_t> own = entries[number], &indices = members[number];
    Group group(own.size(), width);
    for (size_t slot = 0; slot < own.size(); ++slot) {
      slot_of[own[slot]] = slot;
      group.Set(slot, &palette.entries[own[slot] * width], weights[own[slot]]);
    }
    // A crowded group holds vectors that matter little, and would keep all other cores waiting.
    // They take turns.
    const size_t stride = CeilDiv(indices.size(), CeilDiv(count, group_count));
    for (size_t n = round % stride; n < indices.size(); n += stride) {
      if (const size_t ahead = n + kLookAhead * stride; ahead < indices.size())
        Prefetch(vectors, indices[ahead]);
      const uint32_t i = indices[n];
      uint32_t& label = palette.labels[i];
      label = own[group.Improve(slot_of[label], RowOf(vectors, i), vectors.weights[i])];
    }
    for (size_t slot = 0; slot < own.size(); ++slot) {
      weights[own[slot]] = group.Weight(slot);
      for (size_t d = 0; d < width; ++d)
        palette.entries[own[slot] * width + d] = group.Mean(slot, d);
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
    const Row row = RowOf(vectors, i);
    demand.weights[i] = std::pow(vectors.weights[i] * Dot(row, row), 0.7F) + 1e-20F;
  });
  const Random random(0);
  Palette palette{std::vector<float>(size * vectors.width),
                  CutIntoParts(demand, size, demand.weights.size(), random)};

  std::vector<double> weights = Average(vectors, size, palette);
  const size_t group_count = CeilDiv(size, kGroupSize);
  const WeightedVectors entries{palette.entries.data(), vectors.width, vectors.width,
                                std::vector<float>(size, 1)};
  std::vector<uint32_t> group_of_entry(size);
  for (size_t entry = 0; entry < size; ++entry) group_of_entry[entry] = entry / kGroupSize;
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0)
      group_of_entry = CutIntoParts(entries, group_count, kGroupSize, random.Fork(round));
    Refine(vectors, group_of_entry, group_count, round, weights, palette);
  }
  return palette;
}

}  // namespace splatkiln
