#include "core/model/formats/prefix_code.h"

#include <algorithm>
#include <array>
#include <queue>

namespace splatkiln {
namespace {

// Each symbol's depth in Huffman's tree, where one that occurs at all counts as `least` or more.
std::vector<uint8_t> Depths(std::span<const uint32_t> counts, uint32_t least) {
  using Node = std::pair<uint64_t, size_t>;  // Its weight and number.
  std::priority_queue<Node, std::vector<Node>, std::greater<>> roots;
  for (size_t symbol = 0; symbol < counts.size(); ++symbol) {
    if (counts[symbol] > 0) roots.emplace(std::max(counts[symbol], least), symbol);
  }
  std::vector<size_t> parents(counts.size());  // Zero for none.
  while (roots.size() > 1) {
    uint64_t weight = 0;
    for (int child = 0; child < 2; ++child, roots.pop()) {
      weight += roots.top().first;
      parents[roots.top().second] = parents.size();
    }
    roots.emplace(weight, parents.size());
    parents.push_back(0);
  }
  std::vector<uint8_t> depths(parents.size());
  for (size_t node = parents.size(); node-- > 0;) {
    if (parents[node] != 0) depths[node] = depths[parents[node]] + 1;
  }
  depths.resize(counts.size());
  return depths;
}

uint16_t Reversed(uint32_t bits, int count) {
  uint32_t reversed = 0;
  for (int i = 0; i < count; ++i) reversed = reversed << 1 | (bits >> i & 1);
  return uint16_t(reversed);
}

}  // namespace

void BitWriter::Put(const BitWriter& other) {
  for (const uint32_t word : other.words_) Put(word, 32);
  Put(uint32_t(other.pending_), other.pending_count_);
}

void BitWriter::AppendTo(std::string& bytes) const {
  const size_t start = bytes.size();
  bytes.append(reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(uint32_t));
  AppendBytes(bytes, pending_);
  bytes.resize(start + (size() + 7) / 8);
}

PrefixCode::PrefixCode(std::span<const uint32_t> counts, int longest) : words_(counts.size()) {
  // Making rare symbols seem commoner flattens the tree.
  for (uint32_t least = 1; lengths_.empty() || *std::ranges::max_element(lengths_) > longest;
       least *= 2) {
    lengths_ = Depths(counts, least);
  }
  // The canonical code: words count upwards, by length and then by symbol.
  uint32_t next = 0;
  for (int length = 1; length <= longest; ++length, next *= 2) {
    for (size_t symbol = 0; symbol < lengths_.size(); ++symbol) {
      if (lengths_[symbol] == length) words_[symbol] = {Reversed(next++, length), uint16_t(length)};
    }
  }
  if (next == 0) lengths_[std::ranges::max_element(counts) - counts.begin()] = 1;
}

void PrefixCode::Describe(BitWriter& out) const {
  const size_t first = std::ranges::find(lengths_, 1) - lengths_.begin();
  if (first < std::min<size_t>(lengths_.size(), 256) && words_[first].count == 0) {
    out.Put(0b101, 3);  // A simple code, of one symbol, of eight bits.
    out.Put(uint32_t(first), 8);
    return;
  }
  // The lengths have a code themselves. Its last three symbols, for repeats, go unused.
  constexpr std::array kOrder = {17, 18, 0, 1, 2, 3, 4, 5, 16, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  std::array<uint32_t, kOrder.size()> counts{};
  for (const uint8_t length : lengths_) ++counts[length];
  const PrefixCode of_lengths(counts, /*longest=*/7);
  out.Put(0, 1);  // Not simple.
  out.Put(kOrder.size() - 4, 4);
  for (const int length : kOrder) out.Put(of_lengths.lengths_[length], 3);
  out.Put(0, 1);  // Every symbol follows.
  for (const uint8_t length : lengths_) of_lengths.Put(length, out);
}

}  // namespace splatkiln
