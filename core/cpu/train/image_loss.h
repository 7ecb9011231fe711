// Compares a render with a photo, by the formulas of core/math/loss.h.
#pragma once

#include "core/backend/backend.h"
#include "core/cpu/raster/plane.h"

namespace splatkiln::cpu {

class ImageLoss {
 public:
  static constexpr size_t kPlanes = 13;

  // Returns the mean loss, and leaves its gradient in gradients().
  float Differentiate(const ColorPlanes& render, const Photo& photo, const Step& step);
  const ColorPlanes& gradients() const { return gradients_; }

  // Session::Compare.
  Score Compare(const ColorPlanes& render, const Photo& photo, Vec3f background);

 private:
  void FindResiduals(const ColorPlanes& render, const Photo& photo, Vec3f background,
                     bool round_to_bytes, bool escapes_clamp, const Look* look);

  ColorPlanes sum_, difference_;
  Plane weight_;
  std::array<Plane, 3> slopes_;  // The members of SsimSlopes, for one channel at a time.
  ColorPlanes gradients_;        // First holds each residual's gain.
};

}  // namespace splatkiln::cpu
