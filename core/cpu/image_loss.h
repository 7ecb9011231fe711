// Compares a render with a photo, by the formulas of core/math/loss.h.
#pragma once

#include "core/cpu/plane.h"
#include "core/scene/scene.h"
#include "core/train/renderer.h"

namespace splatkiln::cpu {

class ImageLoss {
 public:
  static constexpr size_t kPlanes = 14;

  // Returns the mean loss, and leaves its gradient in gradients().
  float Differentiate(const ColorPlanes& render, const Photo& photo, Vec3f background,
                      float ssim_weight);
  const PixelGradients& gradients() const { return gradients_; }

  // Session::Compare.
  Score Compare(const ColorPlanes& render, const Photo& photo, Vec3f background);

 private:
  void FindResiduals(const ColorPlanes& render, const Photo& photo, Vec3f background,
                     bool round_to_bytes);

  ColorPlanes sum_, difference_;
  Plane weight_;
  std::array<Plane, 3> slopes_;  // The members of SsimSlopes, for one channel at a time.
  PixelGradients gradients_;     // d_color first holds each residual's gain.
};

}  // namespace splatkiln::cpu
