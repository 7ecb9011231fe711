// Lossless WebP (RFC 9649). libwebp keeps to one core, and spends most of its time seeking repeats
// and two-dimensional patterns that a model's textures do not have. This cuts the picture into
// bands of rows, and gives each its own Huffman codes and its own core.
#include "core/model/formats/webp_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "common/parallel.h"
#include "core/math/vec.h"
#include "core/model/formats/prefix_code.h"

namespace splatkiln {
namespace {

constexpr size_t kLongestSide = 1 << 14;
constexpr int kLeastTileBits = 2, kMostTileBits = 9;
constexpr size_t kLeastInBand = 6000;  // Texels. Fewer would not repay the description of codes.

enum Channel { kRed, kGreen, kBlue, kAlpha };

// What is taken off a texel before it is coded.
struct Filter {
  bool green;  // From red and blue.
  bool left;   // The texel before, or in the first column the one above.

  Texel Residual(const Texture& texture, size_t i, bool first_column) const {
    Texel texel = texture.texels[i];
    if (left) {
      const Texel before =
          i == 0 ? Texel{0, 0, 0, 255} : texture.texels[i - (first_column ? texture.width : 1)];
      for (int c = 0; c < 4; ++c) texel[c] -= before[c];
    }
    if (green) {
      texel[kRed] -= texel[kGreen];
      texel[kBlue] -= texel[kGreen];
    }
    return texel;
  }

  std::vector<Texel> Residuals(const Texture& texture, size_t first_row, size_t rows) const {
    const size_t start = first_row * texture.width;
    std::vector<Texel> residuals(Min(rows * texture.width, texture.texels.size() - start));
    for (size_t row = 0; row < residuals.size(); row += texture.width) {
      for (size_t x = 0; x < texture.width; ++x)
        residuals[row + x] = Residual(texture, start + row + x, x == 0);
    }
    return residuals;
  }
};

// A copy of the texel before, so many times: a symbol after green's 256, and some plain bits.
struct Run {
  static constexpr size_t kLongest = 4096, kSymbols = 24;

  explicit Run(size_t length) {
    const auto more = uint32_t(length - 1);
    extra_count = Max(0, int(std::bit_width(more)) - 2);
    extra = more & ((1U << extra_count) - 1);
    symbol = 256 + 2 * extra_count + (more >> extra_count);
  }

  uint32_t symbol, extra;
  int extra_count;
};

void VisitSymbols(std::span<const Texel> texels, const auto& on_texel, const auto& on_run) {
  for (size_t i = 0; i < texels.size();) {
    size_t length = 0;
    while (i > 0 && length < Run::kLongest && i + length < texels.size() &&
           std::bit_cast<uint32_t>(texels[i + length]) == std::bit_cast<uint32_t>(texels[i - 1])) {
      ++length;
    }
    if (length > 0) {
      on_run(Run(length));
    } else {
      on_texel(texels[i]);
    }
    i += Max<size_t>(length, 1);
  }
}

struct SymbolCounts {
  void Add(std::span<const Texel> texels) {
    VisitSymbols(
        texels,
        [&](Texel texel) {
          for (int c = 0; c < 4; ++c) ++counts[c][texel[c]];
        },
        [&](Run run) { ++counts[kGreen][run.symbol]; });
  }

  std::span<const uint32_t> Of(Channel channel) const {
    return {counts[channel].data(), channel == kGreen ? counts[channel].size() : 256};
  }

  double Entropy() const {
    double bits = 0;
    for (const auto& channel : counts) {
      double total = 0;
      for (const uint32_t count : channel) total += count;
      for (const uint32_t count : channel) bits += count > 0 ? count * std::log2(total / count) : 0;
    }
    return bits;
  }

  std::array<std::array<uint32_t, 256 + Run::kSymbols>, 4> counts{};
};

// Some texels in one group of codes. The two parts lie apart in the file.
struct Coded {
  BitWriter codes, data;
};

Coded Code(std::span<const Texel> texels) {
  SymbolCounts counts;
  counts.Add(texels);
  const PrefixCode green(counts.Of(kGreen)), red(counts.Of(kRed)), blue(counts.Of(kBlue)),
      alpha(counts.Of(kAlpha));
  const PrefixCode distance(std::array{0U, 1U});  // Always the texel before, which takes no bits.
  Coded coded;
  for (const PrefixCode* code : {&green, &red, &blue, &alpha, &distance})
    code->Describe(coded.codes);
  BitWriter& out = coded.data;
  out.Reserve(32 * texels.size());
  VisitSymbols(
      texels,
      [&](Texel texel) {
        green.Put(texel[kGreen], out);
        red.Put(texel[kRed], out);
        blue.Put(texel[kBlue], out);
        alpha.Put(texel[kAlpha], out);
      },
      [&](Run run) {
        green.Put(run.symbol, out);
        out.Put(run.extra, run.extra_count);
      });
  return coded;
}

// A small picture with a number for each tile, which goes by the tile's row.
void PutTiles(const Texture& texture, int tile_bits,
              absl::FunctionRef<size_t(size_t)> number_of_row, BitWriter& out) {
  const size_t side = size_t{1} << tile_bits, height = texture.texels.size() / texture.width;
  std::vector<Texel> tiles;
  for (size_t row = 0; row < CeilDiv(height, side); ++row) {
    const size_t number = number_of_row(row);
    tiles.insert(tiles.end(), CeilDiv(texture.width, side),
                 {uint8_t(number >> 8), uint8_t(number), 0, 0});
  }
  out.Put(tile_bits - kLeastTileBits, 3);
  out.Put(0, 1);  // No cache of colours.
  const Coded coded = Code(tiles);
  out.Put(coded.codes);
  out.Put(coded.data);
}

Filter BestFilter(const Texture& texture) {
  constexpr size_t kSampledRows = 32;
  const size_t height = texture.texels.size() / texture.width;
  const auto cost = [&](Filter filter) {
    SymbolCounts counts;
    for (size_t row = 0; row < height; row += CeilDiv(height, kSampledRows))
      counts.Add(filter.Residuals(texture, row, 1));
    return counts.Entropy();
  };
  constexpr std::array<Filter, 4> kFilters = {
      {{false, false}, {true, false}, {false, true}, {true, true}}};
  std::array<double, kFilters.size()> costs{};
  std::ranges::transform(kFilters, costs.begin(), cost);
  return kFilters[std::ranges::min_element(costs) - costs.begin()];
}

void PutFilter(const Texture& texture, Filter filter, BitWriter& out) {
  constexpr uint32_t kPredictor = 0, kSubtractGreen = 2, kFromLeft = 1;
  if (filter.left) {
    out.Put(1 | kPredictor << 1, 3);
    PutTiles(
        texture, kMostTileBits, [](size_t /*row*/) { return kFromLeft; }, out);
  }
  if (filter.green) out.Put(1 | kSubtractGreen << 1, 3);
  out.Put(0, 1);  // No more transforms.
}

std::string InContainer(const BitWriter& stream) {
  const auto size = uint32_t(CeilDiv<size_t>(stream.size(), 8));
  std::string file = "RIFF";
  file.reserve(size + 32);
  AppendBytes(file, uint32_t{12 + size + size % 2});
  file += "WEBPVP8L";
  AppendBytes(file, size);
  stream.AppendTo(file);
  file.append(size % 2, '\0');
  return file;
}

}  // namespace

absl::StatusOr<std::string> EncodeWebp(const Texture& texture) {
  const size_t height = texture.texels.size() / texture.width;
  if (Max(texture.width, height) > kLongestSide)
    return absl::ResourceExhaustedError("the model is too large for WebP. Crop it.");
  const Filter filter = BestFilter(texture);
  const int band_bits =
      Clamp(int(std::bit_width(kLeastInBand / texture.width)), kLeastTileBits, kMostTileBits);
  const size_t band_rows = size_t{1} << band_bits;
  std::vector<Coded> bands(CeilDiv(height, band_rows));
  const auto code_band = [&](size_t band) {
    bands[band] = Code(filter.Residuals(texture, band * band_rows, band_rows));
  };
  ParallelFor(bands.size(), code_band, 1);

  constexpr uint32_t kSignature = 0x2F;
  BitWriter out;
  out.Reserve(32 * texture.texels.size());
  out.Put(kSignature, 8);
  out.Put(uint32_t(texture.width - 1), 14);
  out.Put(uint32_t(height - 1), 14);
  out.Put(std::ranges::any_of(texture.texels, [](Texel texel) { return texel[kAlpha] != 255; }), 1);
  out.Put(0, 3);  // The version.
  PutFilter(texture, filter, out);
  out.Put(0b10, 2);  // No cache of colours, and several groups of codes.
  PutTiles(
      texture, band_bits, [](size_t band) { return band; }, out);
  for (const Coded& band : bands) out.Put(band.codes);
  for (const Coded& band : bands) out.Put(band.data);
  return InContainer(out);
}

}  // namespace splatkiln
