// Comparing a million vectors with 65,536 entries would take minutes. So entries start as the
// leaves of a tree of cuts, and each round then gathers them into new groups of neighbours and
// moves vectors only within a group.
#include "core/model/palette.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#include "core/math/random.h"
#include "core/model/parallel.h"

#ifdef __x86_64__
#define SPLATKILN_WIDEST_SIMD __attribute__((target_clones("avx512f", "fma", "default")))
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

// Labels the items first, first + 1, ... so that `parts` parts are compact and of like mass.
void Cut(const WeightedVectors& vectors, std::span<Item> items, uint32_t first, uint32_t parts,
         Random random, std::vector<uint32_t>& labels) {
  if (parts == 1) {
    for (const Item& item : items) labels[item.index] = first;
    return;
  }
  const Row direction = SpreadDirection(vectors, items, random);
  double mass = 0;
  for (Item& item : items) {
    item.key = Dot(RowOf(vectors, item.index), direction);
    mass += item.mass;
  }
  std::ranges::sort(items, {}, &Item::key);
  const uint32_t low_parts = parts / 2, high_parts = parts - low_parts;
  size_t low = 0;
  for (double wanted = mass * low_parts / parts; low < items.size() && wanted > items[low].mass / 2;
       ++low) {
    wanted -= items[low].mass;
  }
  low = Clamp<size_t>(low, low_parts, items.size() - high_parts);
  ParallelInvoke([&] { Cut(vectors, items.first(low), first, low_parts, random.Fork(0), labels); },
                 [&] {
                   Cut(vectors, items.subspan(low), first + low_parts, high_parts, random.Fork(1),
                       labels);
                 });
}

std::vector<uint32_t> CutIntoParts(const WeightedVectors& vectors, size_t parts, Random random) {
  std::vector<Item> items(vectors.weights.size());
  for (uint32_t i = 0; i < items.size(); ++i) items[i] = {0, vectors.weights[i], i};
  std::vector<uint32_t> labels(items.size());
  Cut(vectors, items, 0, parts, random, labels);
  return labels;
}

// Some entries and all of their vectors, improved by Hartigan's method: a vector moves whenever
// that lowers the total error, counting how both means shift. With a dozen vectors an entry,
// Lloyd's method would stall, since each vector holds its own mean near.
class Group {
 public:
  explicit Group(size_t width) : width_(width) {}

  void Add(size_t slot, const Row& row, double weight) {
    weight_[slot] += weight;
    count_[slot] += weight > 0 ? 1 : -1;
    const auto share = static_cast<float>(weight / weight_[slot]);
    for (size_t d = 0; d < width_; ++d) mean_[d][slot] += share * (row[d] - mean_[d][slot]);
  }
  float Mean(size_t slot, size_t d) const { return mean_[d][slot]; }

  // Returns the slot that the vector is in afterwards.
  size_t Improve(size_t slot, const Row& row, double weight) {
    // Taking out nearly all of an entry's weight would leave rounding error as its mean.
    const double others = weight_[slot] - weight;
    if (count_[slot] == 1 || others < 1e-3 * weight) return slot;
    std::array<float, kGroupSize> distance;
    SquaredDistances(row, distance);
    double least = distance[slot] * weight_[slot] / others;
    size_t best = slot;
    for (size_t other = 0; other < kGroupSize; ++other) {
      const double total = weight_[other] + weight;
      if (distance[other] * weight_[other] < least * total && count_[other] > 0 && other != slot) {
        least = distance[other] * weight_[other] / total;
        best = other;
      }
    }
    if (best != slot) {
      Add(slot, row, -weight);
      Add(best, row, weight);
    }
    return best;
  }

 private:
  SPLATKILN_WIDEST_SIMD void SquaredDistances(const Row& row,
                                              std::array<float, kGroupSize>& distance) const {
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
      std::memcpy(&distance[start], sums.data(), sizeof sums);
    }
  }

  size_t width_;
  // The padding keeps one entry's numbers out of one cache set.
  alignas(64) std::array<std::array<float, kGroupSize + 16>, kMaxWidth> mean_{};
  std::array<double, kGroupSize> weight_{};
  std::array<int, kGroupSize> count_{};
};

// Sets the entries to their vectors' means, moving vectors within each group on the way.
void Refine(const WeightedVectors& vectors, const std::vector<uint32_t>& group_of_entry,
            size_t group_count, Palette& palette) {
  std::vector<std::vector<uint32_t>> entries(group_count), members(group_count);
  std::vector<uint32_t> slot_of(group_of_entry.size());
  for (uint32_t entry = 0; entry < slot_of.size(); ++entry) {
    slot_of[entry] = entries[group_of_entry[entry]].size();
    entries[group_of_entry[entry]].push_back(entry);
  }
  for (uint32_t i = 0; i < palette.labels.size(); ++i) {
    members[group_of_entry[palette.labels[i]]].push_back(i);
  }
  const auto refine_group = [&](size_t number) {
    Group group(vectors.width);
    for (const uint32_t i : members[number]) {
      group.Add(slot_of[palette.labels[i]], RowOf(vectors, i), vectors.weights[i]);
    }
    for (const uint32_t i : members[number]) {
      palette.labels[i] = entries[number][group.Improve(slot_of[palette.labels[i]],
                                                        RowOf(vectors, i), vectors.weights[i])];
    }
    for (const uint32_t entry : entries[number]) {
      for (size_t d = 0; d < vectors.width; ++d) {
        palette.entries[entry * vectors.width + d] = group.Mean(slot_of[entry], d);
      }
    }
  };
  ParallelFor(group_count, refine_group, 1);
}

}  // namespace

Codebook::Codebook(std::vector<float> values) {
  // The best levels have the density of the values to the power 1/3. Between two quantiles that
  // makes their number go with the gap to the power 2/3.
  constexpr size_t kGaps = 4096;
  std::ranges::sort(values);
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

uint8_t Codebook::Nearest(float value) const {
  size_t below = 0;
  for (size_t step = levels_.size() / 2; step > 0; step /= 2) {
    below += levels_[below + step] <= value ? step : 0;
  }
  const size_t above = Min(below + 1, levels_.size() - 1);
  return levels_[above] - value < value - levels_[below] ? above : below;
}

Palette BuildPalette(const WeightedVectors& vectors, size_t size) {
  // Entries go where the error would be: to heavy vectors that are far from zero.
  WeightedVectors demand = vectors;
  ParallelFor(demand.weights.size(), [&](size_t i) {
    const Row row = RowOf(vectors, i);
    demand.weights[i] = std::pow(vectors.weights[i] * Dot(row, row), 0.7F) + 1e-20F;
  });
  const Random random(0);
  Palette palette{std::vector<float>(size * vectors.width), CutIntoParts(demand, size, random)};

  const size_t group_count = CeilDiv(size, kGroupSize);
  const WeightedVectors entries{palette.entries.data(), vectors.width, vectors.width,
                                std::vector<float>(size, 1)};
  std::vector<uint32_t> group_of_entry(size);
  for (size_t entry = 0; entry < size; ++entry) group_of_entry[entry] = entry / kGroupSize;
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) group_of_entry = CutIntoParts(entries, group_count, random.Fork(round));
    Refine(vectors, group_of_entry, group_count, palette);
  }
  return palette;
}

}  // namespace splatkiln
