#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/image/photo.h"
#include "core/math/vec.h"

namespace splatkiln::meshing {

// Indices of corners, anticlockwise from outside.
using Face = std::array<uint32_t, 3>;

struct Mesh {
  std::vector<Vec3f> vertices;
  std::vector<Face> faces;

  // The outward normal, as long as the face's area.
  Vec3f AreaOf(const Face& face) const {
    const Vec3f first = vertices[face[0]];
    return Cross(vertices[face[1]] - first, vertices[face[2]] - first) * 0.5F;
  }
};

// Where a mesh lies in its texture. A vertex has a place for each chart that it borders.
struct Unwrapping {
  std::vector<Vec2<float>> places;  // In texels, from the top left corner.
  std::vector<uint32_t> vertex_of;  // For each place.
  std::vector<Face> faces;          // The mesh's faces, as indices of places.
};

struct TexturedMesh {
  Mesh shape;
  Vec3d offset{};                     // As Model::offset.
  std::vector<Vec3f> normals;         // For each vertex, of unit length.
  std::vector<Vec3<uint8_t>> colors;  // For each vertex.
  Unwrapping unwrapping;
  Photo texture;
};

// From 0 to 255.
inline Vec3<uint8_t> ToBytes(Vec3f color) {
  const auto round = [](float value) { return uint8_t(Clamp(value, 0.F, 255.F) + 0.499F); };
  return {round(color.x), round(color.y), round(color.z)};
}

// Bilinear, from 0 to 255. The first pixel's centre is at (0.5, 0.5).
inline Vec3f ColorAt(const Photo& photo, Vec2<float> at) {
  const float x = Clamp(at.x - 0.5F, 0.F, float(photo.width - 1));
  const float y = Clamp(at.y - 0.5F, 0.F, float(photo.height - 1));
  const int left = int(x), top = int(y);
  const auto row = [&](int line) {
    const uint8_t* first = &photo.rgb[3 * (size_t(line) * photo.width + left)];
    const uint8_t* second = left + 1 < photo.width ? first + 3 : first;
    const float share = x - float(left);
    return Vec3<uint8_t>{first[0], first[1], first[2]}.As<float>() * (1 - share) +
           Vec3<uint8_t>{second[0], second[1], second[2]}.As<float>() * share;
  };
  const float share = y - float(top);
  return row(top) * (1 - share) + row(Min(top + 1, photo.height - 1)) * share;
}

inline void SetPixel(Photo& photo, int x, int y, Vec3f color) {
  const Vec3<uint8_t> bytes = ToBytes(color);
  for (int c = 0; c < 3; ++c) photo.rgb[3 * (size_t(y) * photo.width + x) + c] = bytes[c];
}

}  // namespace splatkiln::meshing
