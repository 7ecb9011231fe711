// What stays put in the picture while the scene moves: the room behind a turntable, or a watermark.
// It would take most of a photo's features, and tie all photos to one pose.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/image/photo.h"

namespace splatkiln::posing {

class Backdrop {
 public:
  // From photos that are spread over the capture. Nothing unless a good part of them is alike.
  static std::optional<Backdrop> Find(absl::Span<const Photo* const> samples);

  double share() const;  // Of the picture.
  // A weight for each pixel, which is 0 where the photo shows the backdrop.
  std::vector<uint8_t> MaskOf(const Photo& photo) const;

 private:
  static constexpr int kCellsAcross = 25, kCellSide = 5;

  // A small patch of grey.
  struct Cell {
    std::array<float, kCellSide * kCellSide> detail;
    float mean, energy;

    bool Resembles(const Cell& other) const;
  };

  static std::vector<Cell> CellsOf(const Photo& photo);

  std::vector<std::optional<Cell>> cells_;
};

}  // namespace splatkiln::posing
