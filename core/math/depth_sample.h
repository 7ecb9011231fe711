// What a render's depth is compared with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/math/vec.h"

namespace splatkiln {

// A view's inverse depths in the capture's units, at a size of their own, and zero where unknown.
// They are floats, row by row, but follow a photo's bytes and so may be unaligned.
struct DepthBytes {
  int width, height;
  const uint8_t* bytes;

  // `place` is in shares of the picture's sides. Zero where unknown, and across an edge.
  GS_HOST_DEVICE float InverseDepthAt(Vec2<float> place) const {
    constexpr float kSmallestEdge = 1.1F;  // A ratio of depths.
    const float x = Clamp(place.x * float(width) - 0.5F, 0.F, float(width - 1));
    const float y = Clamp(place.y * float(height) - 0.5F, 0.F, float(height - 1));
    const int left = int(x), right = Min(left + 1, width - 1);
    const int top = int(y), bottom = Min(top + 1, height - 1);
    const float a = At(left, top), b = At(right, top), c = At(left, bottom), d = At(right, bottom);
    if (Max(Max(a, b), Max(c, d)) > kSmallestEdge * Min(Min(a, b), Min(c, d))) return 0;
    const float across = x - float(left), down = y - float(top);
    return a + (b - a) * across + (c - a + (a - b - c + d) * across) * down;
  }

  GS_HOST_DEVICE float At(int x, int y) const {
    float value = 0;
    memcpy(&value, bytes + sizeof(float) * (size_t(y) * width + x), sizeof(float));
    return value;
  }
};

}  // namespace splatkiln
