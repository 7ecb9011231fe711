// Quantisers that learn their levels from the data. Both give the same result on every run.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace splatkiln {

// 256 levels for single numbers, spaced for the least squared error.
class Codebook {
 public:
  explicit Codebook(std::vector<float> values);  // Not empty.
  Codebook(float low, float high);               // Evenly spaced instead.

  const std::array<float, 256>& levels() const { return levels_; }
  // From 0 to 255, and whole at a level.
  float PlaceOf(float value) const;
  // Between the levels on either side.
  float GapAt(float value) const;

 private:
  size_t Below(float value) const;

  std::array<float, 256> levels_{};
};

// A vector of up to 48 numbers, and zeros after them.
struct alignas(64) PaletteRow : std::array<float, 48> {};

// The error of row i counts weights[i] times.
struct WeightedVectors {
  const PaletteRow* rows = nullptr;
  size_t width = 0;
  std::vector<float> weights;  // Positive.
};

struct Palette {
  std::vector<PaletteRow> entries;
  std::vector<uint32_t> labels;  // Each vector's entry.
};

// Weighted k-means in time that is linear in the vectors. `size` is from 1 to their number.
Palette BuildPalette(const WeightedVectors& vectors, size_t size);

}  // namespace splatkiln
