#pragma once

#include <cstddef>
#include <vector>

#include "core/math/quaternion.h"
#include "core/math/spherical_harmonics.h"
#include "core/math/vec.h"

namespace splatkiln {

// Gaussians in host memory, one array an attribute, holding the values that a .ply stores.
struct Model {
  int sh_degree = 0;
  bool antialiased = false;  // Trained for Mip-Splatting's 2D filter.
  // Added to each position to reach the capture's frame. Zero unless floats cannot hold that frame.
  Vec3d offset{};

  std::vector<Vec3f> position;
  std::vector<Vec3f> log_scale;
  std::vector<Quatf> rotation;
  std::vector<float> opacity_logit;
  std::vector<Vec3f> sh;  // [size()][sh_count()] RGB coefficients, the constant band first.

  size_t size() const { return position.size(); }
  size_t sh_count() const { return ShCount(sh_degree); }

  // Set sh_degree first. New Gaussians are all zero.
  void Resize(size_t count) {
    position.resize(count);
    log_scale.resize(count);
    rotation.resize(count);
    opacity_logit.resize(count);
    sh.resize(count * sh_count());
  }
};

}  // namespace splatkiln
