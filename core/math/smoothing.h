// Mip-Splatting's 3D filter (Yu et al. 2024). A Gaussian finer than any photo could show becomes a
// needle when a viewer comes closer, so each is blurred by a share of its finest pixel.
#pragma once

#include "core/math/projection.h"

namespace splatkiln {

// The filter's variance at `position`: zero where no view sees it.
GS_HOST_DEVICE float SmoothingVariance(const Viewpoint<float>* views, int count, Vec3f position) {
  constexpr float kSquarePixels = 0.2F, kMargin = 0.15F;
  float most_zoom = 0;
  for (int i = 0; i < count; ++i) {
    const Pinhole<float>& camera = views[i].camera;
    const Vec3f point = camera.ToCamera(position);
    if (point.z <= views[i].near) continue;
    const Vec2<float> pixel = camera.ToPixel(point);
    if (std::abs(pixel.x / float(camera.width) - 0.5F) < 0.5F + kMargin &&
        std::abs(pixel.y / float(camera.height) - 0.5F) < 0.5F + kMargin) {
      most_zoom = Max(most_zoom, Max(camera.fx, camera.fy) / point.z);
    }
  }
  return most_zoom > 0 ? kSquarePixels / Square(most_zoom) : 0;
}

// Convolved with a round Gaussian of `variance`: wider, and fainter by as much.
template <typename T>
GS_HOST_DEVICE Gaussian<T> Smoothed(Gaussian<T> gaussian, T variance) {
  if (variance == 0) return gaussian;
  T log_fade = 0;
  GS_UNROLL
  for (int i = 0; i < 3; ++i) {
    const T widened = std::log(std::exp(2 * gaussian.log_scale[i]) + variance) / 2;
    log_fade += Min(gaussian.log_scale[i] - widened, T(0));
    gaussian.log_scale[i] = widened;
  }
  // Logit(fade * Sigmoid(logit)), in a form that stays finite as the opacity nears one.
  gaussian.opacity_logit =
      log_fade - std::log(1 - std::exp(log_fade) + std::exp(-Min(gaussian.opacity_logit, T(30))));
  return gaussian;
}

// From the gradient of the smoothed Gaussian to that of `gaussian`. `q` is SplatGradient::q, which
// is dLoss/dlog(opacity).
template <typename T>
GS_HOST_DEVICE Gaussian<T> SmoothedBackward(const Gaussian<T>& gaussian, T variance, T q,
                                            Gaussian<T> gradient) {
  if (variance == 0) return gradient;
  gradient.opacity_logit = q * (1 - Sigmoid(gaussian.opacity_logit));
  GS_UNROLL
  for (int i = 0; i < 3; ++i) {
    const T filters_share = variance / (std::exp(2 * gaussian.log_scale[i]) + variance);
    gradient.log_scale[i] += (q - gradient.log_scale[i]) * filters_share;
  }
  return gradient;
}

}  // namespace splatkiln
