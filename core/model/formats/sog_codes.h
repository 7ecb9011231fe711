// The numbers that a .sog holds: a texel for each Gaussian and attribute, and a palette of SH.
//
// Attributes are coded one after another, so that training in between can make up for the rounding.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/model/cameras.h"
#include "core/model/formats/sog_files.h"
#include "core/model/packing.h"

namespace splatkiln {

// What an error costs in one Gaussian: its square times these, where 1 is acceptable.
struct Stiffness {
  float position = 0;
  Vec3f log_scale{};
  float rotation = 0;  // Of each part of the unit quaternion.
  Vec3f dc{};
  float opacity = 0;
};

// Lets Gaussians use only every nth code, which WebP stores in fewer bits. Those of one grade share
// their n, and should lie together in the file. Empty: every code is used.
struct Tolerance {
  static constexpr int kGrades = 6;
  std::vector<uint8_t> grade;
  std::vector<Stiffness> stiffness;
};

struct PaletteShape {
  size_t size;
  int step = 1;                // Between the codes that its entries use.
  std::vector<float> weights;  // How much each Gaussian's colour matters. Empty: a guess.

  static PaletteShape Usual(size_t gaussians);
};

// Arrays are in the model's order, and empty until their attribute is coded.
struct SogCodes {
  static constexpr size_t kMaxPaletteSize = 65'536;
  using Levels = std::array<float, 256>;

  int version = 2;
  Bounds bounds;  // Of the positions' logarithms.
  Levels scale_levels{}, color_levels{}, sh_levels{};
  std::vector<Texel> low, high, rotations, scales, colors, labels, entries;

  // Positions, rotations and scales.
  void CodeShapes(const Model& model, const Tolerance& tolerance = {});
  // Returns base colours that cancel the palette's error from where each is usually seen.
  std::vector<Vec3f> CodeHigherSh(const Model& model, const std::vector<NamedCamera>& cameras,
                                  const PaletteShape& shape);
  void CodeColors(const Model& model, const std::vector<Vec3f>& dc,
                  const Tolerance& tolerance = {});

  // Sets the attributes that are coded. Each label must lie within the palette.
  void Restore(Model& model) const;
  uint32_t LabelOf(size_t gaussian) const;
};

std::vector<Vec3f> ConstantBand(const Model& model);

// Sixteen bits span the whole model, so one that is wide or far from the origin turns coarse.
bool SogPositionsAreCoarse(const Model& model);

}  // namespace splatkiln
