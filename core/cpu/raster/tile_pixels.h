// A tile's pixels one at a time, for the passes whose work at a pixel does not suit vectors.
#pragma once

#include "core/cpu/raster/binning.h"

namespace splatkiln::cpu {

class TilePixels {
 public:
  TilePixels(const Bins& bins, size_t tile, const Pinhole<float>& camera)
      : column(int(tile % bins.columns())),
        row(int(tile / bins.columns())),
        box_{column * kTileSide, row * kTileSide, Min((column + 1) * kTileSide, camera.width) - 1,
             Min((row + 1) * kTileSide, camera.height) - 1} {}

  static constexpr int kMost = kTileSide * kTileSide;
  int count() const { return (box_.right + 1 - box_.left) * (box_.bottom + 1 - box_.top); }
  // The pixel's place within the tile, below kMost.
  static int Place(int x, int y) { return y % kTileSide * kTileSide + x % kTileSide; }

  // Calls visit(x, y) for each.
  void Visit(const auto& visit) const {
    for (int y = box_.top; y <= box_.bottom; ++y) {
      for (int x = box_.left; x <= box_.right; ++x) visit(x, y);
    }
  }

  // The same for those in which the splat may reach kMinAlpha.
  void VisitReached(const Falloff<float>& falloff, const auto& visit) const {
    const auto span = [](float middle, float reach, int first, int last) {
      return std::pair{int(std::ceil(Clamp(middle - reach, float(first), float(last + 1)))),
                       int(std::floor(Clamp(middle + reach, float(first - 1), float(last))))};
    };
    const float room = Max(falloff.log2_opacity - float(kLog2MinAlpha), 0.F);
    const float center_x = falloff.mean.x - 0.5F, center_y = falloff.mean.y - 0.5F;
    const auto [top, bottom] = span(center_y, std::sqrt(room) / falloff.v_y, box_.top, box_.bottom);
    const float pixels_per_u = 1 / falloff.u_x;
    for (int y = top; y <= bottom; ++y) {
      const float dy = float(y) - center_y;
      const auto [left, right] =
          span(center_x - falloff.u_y * dy * pixels_per_u,
               std::sqrt(Max(room - Square(falloff.v_y * dy), 0.F)) * pixels_per_u, box_.left,
               box_.right);
      for (int x = left; x <= right; ++x) visit(x, y);
    }
  }

  int column, row;

 private:
  PixelBox box_;
};

}  // namespace splatkiln::cpu
