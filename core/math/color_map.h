// How one photo's colours differ from the capture's average look. Colours are as stored, 0 to 1: a
// gain in linear light is a gain and an offset on sRGB's curve, so an affine map holds it.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

template <typename T>
GS_HOST_DEVICE T Determinant(const Mat3<T>& m) {
  return Dot(m.x, Cross(m.y, m.z));
}

GS_HOST_DEVICE float Brightness(Vec3f color) { return (color.x + color.y + color.z) / 3; }

struct ColorMap {
  Mat3f matrix = Mat3f::Identity();
  Vec3f offset{};

  GS_HOST_DEVICE Vec3f operator()(Vec3f color) const { return matrix * color + offset; }
  GS_HOST_DEVICE ColorMap After(const ColorMap& first) const {
    return {matrix * first.matrix, (*this)(first.offset)};
  }
  GS_HOST_DEVICE ColorMap Inverse() const {
    const Mat3f& m = matrix;
    const float scale = 1 / Determinant(m);
    const Mat3f inverse =
        Mat3f{Cross(m.y, m.z) * scale, Cross(m.z, m.x) * scale, Cross(m.x, m.y) * scale}
            .Transposed();
    return {inverse, -(inverse * offset)};
  }
};

// A bilateral grid has nodes across the picture, down it, and from dark to bright. Each holds the
// share by which it raises each channel.
inline constexpr int kGridColumns = 5, kGridRows = 4, kGridLevels = 3;
inline constexpr int kGridNodes = kGridColumns * kGridRows * kGridLevels;

GS_HOST_DEVICE int GridNode(int column, int row, int level) {
  return (level * kGridRows + row) * kGridColumns + column;
}

// Calls visit(node, share) for the eight nodes around `place`: x, y and brightness, each 0 to 1.
template <typename Visit>
GS_HOST_DEVICE void ForGridCorners(Vec3f place, const Visit& visit) {
  const Vec3<int> cells = {kGridColumns - 1, kGridRows - 1, kGridLevels - 1};
  Vec3<int> cell{};
  Vec3f within{};
  for (int axis = 0; axis < 3; ++axis) {
    const float position = Clamp(place[axis], 0.F, 1.F) * float(cells[axis]);
    cell[axis] = Min(int(position), cells[axis] - 1);
    within[axis] = position - float(cell[axis]);
  }
  for (int corner = 0; corner < 8; ++corner) {
    const Vec3<int> side = {corner % 2, corner / 2 % 2, corner / 4};
    visit(GridNode(cell.x + side.x, cell.y + side.y, cell.z + side.z),
          (side.x == 1 ? within.x : 1 - within.x) * (side.y == 1 ? within.y : 1 - within.y) *
              (side.z == 1 ? within.z : 1 - within.z));
  }
}

GS_HOST_DEVICE Vec3f GridGain(const Vec3f* nodes, Vec2<float> where, Vec3f color) {
  Vec3f gain = {1, 1, 1};
  ForGridCorners({where.x, where.y, Brightness(color)},
                 [&](int node, float share) { gain += nodes[node] * share; });
  return gain;
}

}  // namespace splatkiln
