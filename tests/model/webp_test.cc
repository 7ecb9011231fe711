// Our own writer, against libwebp's reader.
#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <random>

#include "core/model/formats/webp_writer.h"

namespace splatkiln {
namespace {

using Pattern = std::function<uint32_t(uint32_t index, uint32_t noise)>;

// Returns the file's bits for each texel.
double RoundTrip(size_t width, size_t height, const Pattern& pattern) {
  std::mt19937 noise(width);  // NOLINT(bugprone-random-generator-seed)
  Texture texture = {width, std::vector<Texel>(width * height)};
  for (uint32_t i = 0; i < texture.texels.size(); ++i)
    texture.texels[i] = std::bit_cast<Texel>(pattern(i, noise()));
  const std::string file = EncodeWebp(texture).value();
  const Texture read = DecodeWebp(file, texture.texels.size()).value();
  EXPECT_EQ(read.width, width);
  EXPECT_TRUE(read.texels == texture.texels) << width << " x " << height;
  return 8.0 * double(file.size()) / double(texture.texels.size());
}

struct Case {
  const char* name;
  Pattern pattern;
  double most_bits;
};

TEST(Webp, KeepsEveryTexelInAboutTheBitsThatItNeeds) {
  const Case cases[] = {
      {"noise", [](uint32_t, uint32_t noise) { return noise; }, 32.3},
      {"clear", [](uint32_t, uint32_t noise) { return noise & 0x0F0F0F; }, 12.3},
      {"constant", [](uint32_t, uint32_t) { return 0xFF123456; }, 0.1},
      {"grey", [](uint32_t, uint32_t noise) { return noise % 256 * 0x010101; }, 8.3},
      {"a ramp", [](uint32_t i, uint32_t noise) { return (5 * i + noise % 2) % 256; }, 3},
      {"a grey ramp",
       [](uint32_t i, uint32_t noise) { return (5 * i + noise % 2) % 256 * 0x010101; }, 2.3},
      {"squares", [](uint32_t i, uint32_t) { return i * i % 257 % 256 << 8; }, 8.3},
      {"runs of every length", [](uint32_t i, uint32_t) { return uint32_t(std::sqrt(i)) * 77777; },
       0.6}};
  for (const auto& [name, pattern, most_bits] : cases) {
    SCOPED_TRACE(name);
    EXPECT_LT(RoundTrip(300, 211, pattern), most_bits);
    RoundTrip(1, 1, pattern);
    RoundTrip(1, 700, pattern);
    RoundTrip(5000, 1, pattern);
  }
}

TEST(Webp, NumbersOver256Bands) {
  RoundTrip(3001, 1030, [](uint32_t i, uint32_t) { return i / 9000; });
}

// Huffman's own tree for Fibonacci's numbers is as deep as there are symbols.
TEST(Webp, FlattensACodeThatWouldBeTooLong) {
  std::vector<uint32_t> values;
  for (uint32_t value = 0, count = 1, next = 2; value < 21; ++value) {
    values.insert(values.end(), count, value);
    count = std::exchange(next, count + next);
  }
  // Noise in blue keeps runs rare.
  RoundTrip(values.size() / 4, 4, [&](uint32_t i, uint32_t noise) {
    return values[uint64_t{i} * 7919 % values.size()] | (noise & 0xFF0000);
  });
}

TEST(Webp, RefusesASideThatItsHeaderCannotHold) {
  EXPECT_TRUE(EncodeWebp({16384, std::vector<Texel>(16384)}).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(EncodeWebp({16385, std::vector<Texel>(16385)}).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(EncodeWebp({1, std::vector<Texel>(16385)}).status()));
}

}  // namespace
}  // namespace splatkiln
