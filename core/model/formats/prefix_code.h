// Huffman codes, and a stream of bits for them, as lossless WebP has both (RFC 9649).
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/bytes.h"

namespace splatkiln {

// The lowest bit comes first.
class BitWriter {
 public:
  // `count` is at most 32, and `bits` has none above it.
  void Put(uint32_t bits, int count) {
    pending_ |= uint64_t{bits} << pending_count_;
    pending_count_ += count;
    if (pending_count_ < 32) return;
    words_.push_back(uint32_t(pending_));
    pending_ >>= 32;
    pending_count_ -= 32;
  }
  void Put(const BitWriter& other);
  void Reserve(size_t bits) { words_.reserve(words_.size() + bits / 32 + 1); }

  size_t size() const { return 32 * words_.size() + pending_count_; }
  // Appends the bits to `bytes`, and fills the last byte with zeros.
  void AppendTo(std::string& bytes) const;

 private:
  std::vector<uint32_t> words_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

class PrefixCode {
 public:
  // For symbols that occur so often each.
  explicit PrefixCode(std::span<const uint32_t> counts, int longest = 15);

  // What a reader needs to rebuild the code.
  void Describe(BitWriter& out) const;
  void Put(size_t symbol, BitWriter& out) const {
    out.Put(words_[symbol].bits, words_[symbol].count);
  }

 private:
  struct Word {
    uint16_t bits, count;
  };

  std::vector<uint8_t> lengths_;  // As described. A lone symbol has 1 here, but takes no bits.
  std::vector<Word> words_;
};

}  // namespace splatkiln
