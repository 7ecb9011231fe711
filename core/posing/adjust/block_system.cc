#include "core/posing/adjust/block_system.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/cpu_kernel.h"
#include "common/parallel.h"
#include "core/math/vec.h"

namespace splatkiln::posing {
namespace {

using Tile = BlockSystem::Tile;
constexpr int kSide = BlockSystem::kTileSide;
using Doubles [[gnu::vector_size(32), gnu::may_alias]] = double;
constexpr int kLanes = 4;

// Reverse Cuthill-McKee. Blocks that touch very many others, as a shared lens does, go last.
std::vector<int> EliminationOrder(const std::vector<std::vector<int>>& partners) {
  const size_t count = partners.size();
  std::vector<std::vector<int>> around = partners;
  size_t pairs = 0;
  for (size_t block = 0; block < count; ++block) {
    for (const int other : partners[block]) around[other].push_back(int(block));
    pairs += partners[block].size();
  }
  std::vector<int> hubs, order;
  std::vector<int> visits(count);
  for (size_t block = 0; block < count; ++block) {
    if (around[block].size() <= Min(count * 3 / 4, 8 * pairs / count + 8)) continue;
    hubs.push_back(int(block));
    visits[block] = 2;
  }
  for (size_t start = 0; start < count; ++start) {
    if (visits[start] > 0) continue;
    // The first sweep only finds a far end for the second to start from.
    std::vector<int> sweep = {int(start)};
    for (int visit = 1; visit <= 2; ++visit) {
      sweep = {sweep.back()};
      visits[sweep[0]] = visit;
      for (size_t next = 0; next < sweep.size(); ++next) {
        const auto known = ptrdiff_t(sweep.size());
        for (const int other : around[sweep[next]]) {
          if (visits[other] < visit) visits[other] = visit, sweep.push_back(other);
        }
        std::ranges::sort(sweep.begin() + known, sweep.end(), {},
                          [&](int block) { return std::pair(around[block].size(), block); });
      }
    }
    order.insert(order.end(), sweep.rbegin(), sweep.rend());
  }
  order.insert(order.end(), hubs.begin(), hubs.end());
  return order;
}

// tile -= left * right^T, twelve rows and four columns at a time.
CPU_KERNEL void SubtractProduct(const Tile& left, const Tile& right, Tile& tile) {
  constexpr int kVectors = 3, kColumns = 4;
  for (int column = 0; column < kSide; column += kColumns) {
    for (int row = 0; row < kSide; row += kVectors * kLanes) {
      Doubles sums[kColumns * kVectors] = {};
      for (int k = 0; k < kSide; ++k) {
        const auto* part = reinterpret_cast<const Doubles*>(&left.columns[k][row]);
#pragma GCC unroll 12
        for (int i = 0; i < kColumns * kVectors; ++i) {
          sums[i] += part[i % kVectors] * right.columns[k][column + i / kVectors];
        }
      }
#pragma GCC unroll 12
      for (int i = 0; i < kColumns * kVectors; ++i) {
        reinterpret_cast<Doubles*>(&tile.columns[column + i / kVectors][row])[i % kVectors] -=
            sums[i];
      }
    }
  }
}

// tile = tile / diagonal^T. Given the diagonal tile itself, this factors it.
CPU_KERNEL bool Divide(const Tile& diagonal, Tile& tile) {
  const bool factoring = &diagonal == &tile;
  for (int column = 0; column < kSide; ++column) {
    std::array<double, kSide> rest = tile.columns[column];
    for (int k = 0; k < column; ++k) {
      for (int row = 0; row < kSide; ++row) {
        rest[row] -= tile.columns[k][row] * diagonal.columns[k][column];
      }
    }
    if (factoring && !(rest[column] > 0)) return false;
    const double factor =
        1 / (factoring ? std::sqrt(rest[column]) : diagonal.columns[column][column]);
    for (int row = 0; row < kSide; ++row) tile.columns[column][row] = rest[row] * factor;
    if (factoring) std::fill_n(tile.columns[column].begin(), column, 0);
  }
  return true;
}

}  // namespace

BlockSystem::BlockSystem(int block_size, const std::vector<std::vector<int>>& partners)
    : block_size_(block_size), place_(partners.size()) {
  int size = 0;
  for (const int block : EliminationOrder(partners)) place_[block] = size, size += block_size;
  const int rows = CeilDiv(size, kSide);
  first_column_.resize(rows);
  std::iota(first_column_.begin(), first_column_.end(), 0);
  for (size_t block = 0; block < partners.size(); ++block) {
    for (const int other : partners[block]) {
      int& first = first_column_[Max(place_[block], place_[other]) / kSide];
      first = Min(first, Min(place_[block], place_[other]) / kSide);
    }
  }
  below_.resize(rows);
  size_t tiles = 0;
  for (int row = 0; row < rows; ++row) {
    for (int column = first_column_[row]; column <= row; ++column) below_[column].push_back(row);
    tiles += row + 1 - first_column_[row];
    diagonal_.push_back(tiles - 1);
  }
  tiles_.resize(tiles);
}

void BlockSystem::Clear() {
  ParallelFor(
      tiles_.size(), [&](size_t i) { tiles_[i] = {}; }, /*grain=*/16);
  for (int spare = int(place_.size()) * block_size_; spare % kSide != 0; ++spare) {
    tiles_.back().columns[spare % kSide][spare % kSide] = 1;
  }
}

void BlockSystem::Add(int row_block, int column_block, const double* values) {
  const bool above = place_[row_block] < place_[column_block];
  const int row = place_[above ? column_block : row_block];
  const int column = place_[above ? row_block : column_block];
  Tile& tile = tiles_[IndexOf(row / kSide, column / kSide)];
  for (int j = 0; j < block_size_; ++j) {
    for (int i = 0; i < block_size_; ++i) {
      tile.columns[column % kSide + j][row % kSide + i] +=
          values[above ? j * block_size_ + i : i * block_size_ + j];
    }
  }
}

// Each column is taken off all that follow at once, which keeps more cores busy than gathering
// each column's own would.
bool BlockSystem::Factor() {
  for (int column = 0; column < std::ssize(below_); ++column) {
    const absl::Span<const int> rows = absl::MakeConstSpan(below_[column]).subspan(1);
    Tile& diagonal = tiles_[diagonal_[column]];
    if (!Divide(diagonal, diagonal)) return false;
    ParallelFor(
        rows.size(), [&](size_t i) { Divide(diagonal, tiles_[IndexOf(rows[i], column)]); },
        /*grain=*/1);
    std::vector<std::pair<int, int>> targets;
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) targets.emplace_back(rows[i], rows[j]);
    }
    const auto subtract = [&](size_t i) {
      const auto [row, other] = targets[i];
      SubtractProduct(tiles_[IndexOf(row, column)], tiles_[IndexOf(other, column)],
                      tiles_[IndexOf(row, other)]);
    };
    ParallelFor(targets.size(), subtract, /*grain=*/2);
  }
  return true;
}

void BlockSystem::Solve(absl::Span<double> values) const {
  const int size = int(below_.size()) * kSide;
  std::vector<double> x(size);
  for (size_t block = 0; block < place_.size(); ++block) {
    std::copy_n(&values[block * block_size_], block_size_, &x[place_[block]]);
  }
  // Calls visit(row, entry) for the factor's entries under the diagonal.
  const auto down_column = [&](int column, auto visit) {
    for (const int row : below_[column / kSide]) {
      const auto& entries = tiles_[IndexOf(row, column / kSide)].columns[column % kSide];
      for (int i = Max(0, column + 1 - row * kSide); i < kSide; ++i)
        visit(row * kSide + i, entries[i]);
    }
  };
  const auto pivot = [&](int i) {
    return tiles_[diagonal_[i / kSide]].columns[i % kSide][i % kSide];
  };
  for (int column = 0; column < size; ++column) {
    const double known = x[column] /= pivot(column);
    down_column(column, [&](int row, double entry) { x[row] -= entry * known; });
  }
  for (int column = size - 1; column >= 0; --column) {
    double rest = x[column];
    down_column(column, [&](int row, double entry) { rest -= entry * x[row]; });
    x[column] = rest / pivot(column);
  }
  for (size_t block = 0; block < place_.size(); ++block) {
    std::copy_n(&x[place_[block]], block_size_, &values[block * block_size_]);
  }
}

}  // namespace splatkiln::posing
