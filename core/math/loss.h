// The training loss: the mean over pixels and channels of
//   (1 - ssim_weight) * |render - photo| + ssim_weight * (1 - SSIM).
//
// It works on the sum and the difference of render and photo. That takes four blurs where the
// usual form takes five, and keeps the small quantity, the difference, free of cancellation.
#pragma once

#include "core/math/vec.h"

namespace splatkiln {

inline constexpr int kSsimRadius = 5;  // Windows are zero-padded at the image's edges.
inline constexpr double kSsimC1 = 1e-4;
inline constexpr double kSsimC2 = 9e-4;
inline constexpr double kSaturated = 0.98;  // JPEG leaves blown highlights a little under 1.

// One axis of the window: a Gaussian of sigma 1.5 that sums to one.
template <typename T>
GS_HOST_DEVICE T SsimWindow(int offset) {
  if (offset < -kSsimRadius || offset > kSsimRadius) return 0;
  return T(0.26601172486179436) * std::exp(T(offset * offset) / T(-4.5));
}

// One channel of one pixel.
template <typename T>
struct Residual {
  T sum, difference;
  T gain;  // d sum / d render, and the same for the difference.
};

// The render is clamped to 1, and gives way to the photo as the pixel's weight falls, so that an
// ignored pixel does not disturb its neighbours' windows. The clamp leaves an overexposed pixel
// without a gradient; with `escapes`, it has one unless the photo is saturated too.
template <typename T>
GS_HOST_DEVICE Residual<T> MakeResidual(T render, T photo, T weight, bool escapes = false) {
  const T difference = weight * (Min(render, T(1)) - photo);
  return {2 * photo + difference, difference,
          render > 1 && !(escapes && photo < T(kSaturated)) ? 0 : weight};
}

// Window means around one pixel. `sum` may have a constant `shift` taken off first, which spares
// its variance from cancelling in low precision.
template <typename T>
struct WindowMeans {
  T sum, sum_squared, difference, difference_squared;
};

// Blur each of these with the window; then at every pixel
//   d(total SSIM) / d(render) = gain * (constant + per_sum * sum + per_difference * difference).
template <typename T>
struct SsimSlopes {
  T constant, per_sum, per_difference;
};

template <typename T>
struct SsimTerm {
  T value;
  SsimSlopes<T> slopes;
};

template <typename T>
GS_HOST_DEVICE SsimTerm<T> Ssim(const WindowMeans<T>& mean, T shift = 0) {
  const T brightness = mean.sum + shift;
  const T sum_variance = Max(mean.sum_squared - Square(mean.sum), T(0));
  const T difference_variance = Max(mean.difference_squared - Square(mean.difference), T(0));
  const T per_energy = 1 / ((Square(brightness) + Square(mean.difference)) / 2 + T(kSsimC1));
  const T per_variance = 1 / ((sum_variance + difference_variance) / 2 + T(kSsimC2));
  const T luminance_loss = Square(mean.difference) * per_energy;
  const T structure_loss = difference_variance * per_variance;
  const T luminance = 1 - luminance_loss, structure = 1 - structure_loss;

  const T per_sum = luminance * per_variance * structure_loss;
  const T per_difference = luminance * per_variance * (structure_loss - 2);
  const T through_luminance =
      structure * per_energy *
      (luminance_loss * brightness + (luminance_loss - 2) * mean.difference);
  return {luminance * structure,
          {through_luminance - per_sum * mean.sum - per_difference * mean.difference, per_sum,
           per_difference}};
}

template <typename T>
GS_HOST_DEVICE T PixelLoss(T difference, T ssim, T ssim_weight) {
  return (1 - ssim_weight) * std::abs(difference) + ssim_weight * (1 - ssim);
}

// d(the sum of PixelLoss over the image) / d(render), before the residual's gain.
template <typename T>
GS_HOST_DEVICE T PixelLossBackward(T sum, T difference, const SsimSlopes<T>& blurred,
                                   T ssim_weight) {
  const T sign = difference == 0 ? 0 : std::copysign(T(1), difference);
  return (1 - ssim_weight) * sign - ssim_weight * (blurred.constant + blurred.per_sum * sum +
                                                   blurred.per_difference * difference);
}

// What an 8-bit picture keeps of a rendered value.
GS_HOST_DEVICE float RoundToByte(float value) {
  return std::rint(Clamp(value, 0.F, 1.F) * 255) / 255;
}

inline double Psnr(double mean_squared_error) {
  constexpr double kFloor = 1e-10;  // Equal pictures score 100 dB, not infinity.
  return -10 * std::log10(Max(mean_squared_error, kFloor));
}

}  // namespace splatkiln
