#include "core/posing/features/backdrop.h"

#include <algorithm>
#include <numeric>

#include "common/parallel.h"
#include "core/image/photo_ops.h"

namespace splatkiln::posing {

bool Backdrop::Cell::Resembles(const Cell& other) const {
  constexpr float kLeastContrast = 2, kLeastCorrelation = 0.8F, kExposureSlack = 1.3F;
  const float product = std::inner_product(detail.begin(), detail.end(), other.detail.begin(), 0.F);
  return Min(energy, other.energy) > Square(kLeastContrast) * float(detail.size()) &&
         Max(mean, other.mean) < kExposureSlack * Min(mean, other.mean) &&
         2 * product > kLeastCorrelation * (energy + other.energy);
}

std::vector<Backdrop::Cell> Backdrop::CellsOf(const Photo& photo) {
  constexpr int kSide = kCellsAcross * kCellSide;
  const Photo small = ResizePhoto({photo.width, photo.height, photo.rgb}, kSide, kSide);
  std::vector<Cell> cells(kCellsAcross * kCellsAcross);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const uint8_t* rgb = &small.rgb[3 * (y * kSide + x)];
      cells[y / kCellSide * kCellsAcross + x / kCellSide]
          .detail[y % kCellSide * kCellSide + x % kCellSide] = float(rgb[0] + rgb[1] + rgb[2]) / 3;
    }
  }
  for (auto& [detail, mean, energy] : cells) {
    mean = std::accumulate(detail.begin(), detail.end(), 0.F) / float(detail.size());
    for (float& value : detail) value -= mean, energy += Square(value);
  }
  return cells;
}

std::optional<Backdrop> Backdrop::Find(absl::Span<const Photo* const> samples) {
  constexpr ptrdiff_t kLeastAlike = 4;
  constexpr double kLeastShare = 0.12;
  std::vector<std::vector<Cell>> cells(samples.size());
  ParallelFor(
      samples.size(), [&](size_t i) { cells[i] = CellsOf(*samples[i]); }, /*grain=*/1);
  Backdrop backdrop;
  backdrop.cells_.resize(kCellsAcross * kCellsAcross);
  for (size_t place = 0; place < backdrop.cells_.size(); ++place) {
    ptrdiff_t most = Max(kLeastAlike - 1, std::ssize(samples) / 2);
    for (const std::vector<Cell>& one : cells) {
      const ptrdiff_t alike = std::ranges::count_if(cells, [&](const std::vector<Cell>& other) {
        return one[place].Resembles(other[place]);
      });
      if (alike > most) most = alike, backdrop.cells_[place] = one[place];
    }
  }
  // Where nearly all is alike, the camera has mostly stood still in an ordinary scene.
  constexpr double kMostShare = 0.93;
  const double share = backdrop.share();
  return share > kLeastShare && share < kMostShare ? std::optional(backdrop) : std::nullopt;
}

double Backdrop::share() const {
  return double(std::ranges::count_if(cells_, &std::optional<Cell>::has_value)) /
         double(cells_.size());
}

std::vector<uint8_t> Backdrop::MaskOf(const Photo& photo) const {
  const std::vector<Cell> cells = CellsOf(photo);
  std::vector<uint8_t> of_cells(cells.size()), mask(size_t(photo.width) * photo.height);
  for (size_t i = 0; i < cells.size(); ++i)
    of_cells[i] = cells_[i] && cells_[i]->Resembles(cells[i]) ? 0 : 255;
  for (int y = 0; y < photo.height; ++y) {
    const uint8_t* row = &of_cells[y * kCellsAcross / photo.height * kCellsAcross];
    for (int x = 0; x < photo.width; ++x)
      mask[size_t(y) * photo.width + x] = row[x * kCellsAcross / photo.width];
  }
  return mask;
}

}  // namespace splatkiln::posing
