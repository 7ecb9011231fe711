// Fusing depth maps into a truncated signed distance, which is positive in empty space.
//
// Everything is in the stage's frame, whose unit ball holds what matters most.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/math/camera.h"

namespace splatkiln {

// A float's upper 24 bits, and below them the cosine between the ray and the surface's normal.
class DepthPixel {
 public:
  DepthPixel() = default;  // Says nothing.
  GS_HOST_DEVICE DepthPixel(float depth, float facing) {
    memcpy(&bits_, &depth, sizeof bits_);
    bits_ = ((bits_ + 0x80U) & ~0xffU) | uint32_t(Clamp(facing * 255, 1.F, 255.F));
  }
  // A ray that meets nothing.
  GS_HOST_DEVICE static DepthPixel Empty() { return {1e12F, 1}; }

  GS_HOST_DEVICE bool known() const { return bits_ != 0; }
  GS_HOST_DEVICE float facing() const { return float(bits_ & 0xffU) * (1.F / 255); }
  GS_HOST_DEVICE float depth() const {
    const uint32_t upper = bits_ & ~0xffU;
    float depth = 0;
    memcpy(&depth, &upper, sizeof depth);
    return depth;
  }

 private:
  uint32_t bits_ = 0;
};

struct DepthView {
  Pinhole<float> camera;
  const DepthPixel* pixels;  // Row by row.

  // What the view has on the ray through `p`, which is in the camera's axes.
  GS_HOST_DEVICE DepthPixel At(Vec3f p) const {
    if (!(p.z > 0)) return {};
    const Vec2<float> at = camera.ToPixel(p);
    const bool framed =
        at.x >= 0 && at.y >= 0 && at.x < float(camera.width) && at.y < float(camera.height);
    return framed ? pixels[int(at.y) * camera.width + int(at.x)] : DepthPixel();
  }
};

// How far `p`, in the camera's axes, lies in front of the pixel's surface, along that one's normal.
GS_HOST_DEVICE float Clearance(DepthPixel pixel, Vec3f p) {
  constexpr float kLeastFacing = 0.25F;  // Steeper slopes are mostly steps between two surfaces.
  return (pixel.depth() - p.z) * Length(p) / p.z * Max(pixel.facing(), kLeastFacing);
}

// A lattice that is regular within the unit ball. Beyond it, a radius r is stored as 1 + log r, so
// that voxels grow with distance as the pixels' footprints do.
struct Lattice {
  float voxel;

  GS_HOST_DEVICE static float Stretch(Vec3f point) { return Max(Length(point), 1.F); }
  GS_HOST_DEVICE Vec3f Enter(Vec3f point) const {
    const float radius = Stretch(point);
    return point * ((1 + std::log(radius)) / (radius * voxel));
  }
  GS_HOST_DEVICE Vec3f Leave(Vec3f node) const {
    const float stored = Stretch(node * voxel);
    return node * (voxel * std::exp(stored - 1) / stored);
  }
};

struct FusionRule {
  Lattice lattice;
  float truncation;  // Within the unit ball. It grows with the voxels.
  int least_views;   // A place that fewer have measured is unknown.
  float reach;       // No surface lies farther from the origin.
  // A solid has no unknown places: what is hidden is inside it, down to the floor.
  bool solid;
  Vec3f up;
  float floor;  // A height along `up`.
};

// In 32767ths of the truncation, and never zero.
using Distance = int16_t;
inline constexpr Distance kUnknownDistance = INT16_MIN;

// What the views say of one node of the lattice.
class Tally {
 public:
  Tally() = default;
  GS_HOST_DEVICE Tally(const FusionRule& rule, Vec3<int> node)
      : point_(rule.lattice.Leave(node.As<float>())),
        per_truncation_(1 / (rule.truncation * Lattice::Stretch(point_))) {}

  GS_HOST_DEVICE Vec3f point() const { return point_; }

  GS_HOST_DEVICE void Add(const DepthView& view) {
    const Vec3f p = view.camera.ToCamera(point_);
    const DepthPixel pixel = view.At(p);
    if (!pixel.known()) return;
    const float distance = Min(Clearance(pixel, p) * per_truncation_, 1.F);
    if (distance <= -1) {
      ++hidden_;
      return;
    }
    // Well behind a surface, a thin thing may have ended already.
    const float trust = Min(1.5F * (1 + distance), 1.F);
    // A camera's own surroundings would otherwise outvote all other views.
    const float weight = trust * pixel.facing() / (Square(p.z) + 0.01F);
    sum_ += weight * distance;
    weight_ += weight;
    ++measured_;
  }

  GS_HOST_DEVICE Distance Result(const FusionRule& rule) const {
    const float beyond = (Length(point_) - rule.reach) * per_truncation_;
    const bool known = measured_ >= rule.least_views && weight_ > 0;
    if (!rule.solid && (!known || beyond > 0)) return kUnknownDistance;
    float distance = hidden_ > measured_ ? -1.F : 1.F;
    if (known) distance = sum_ / weight_;
    if (rule.solid) {
      const float below = (rule.floor - Dot(point_, rule.up)) * per_truncation_;
      distance = Max(distance, Max(beyond, below));
    }
    return Distance(int(Clamp(distance, -1.F, 1.F) * 32766) | 1);
  }

 private:
  Vec3f point_{};
  float per_truncation_ = 0, sum_ = 0, weight_ = 0;
  int measured_ = 0, hidden_ = 0;
};

// A block has all the corners of its cells, so neighbours share a layer of nodes and agree on it.
inline constexpr int kBlockCells = 8, kBlockSide = kBlockCells + 1;
inline constexpr int kBlockNodes = kBlockSide * kBlockSide * kBlockSide;
using BlockIndex = Vec3<int>;

GS_HOST_DEVICE Vec3<int> NodeOf(BlockIndex block, int i) {
  return block * kBlockCells +
         Vec3<int>{i % kBlockSide, i / kBlockSide % kBlockSide, i / Square(kBlockSide)};
}

}  // namespace splatkiln
