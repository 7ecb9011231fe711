// How one photo's appearance differs from the capture's average. Training gives a render the look
// of its photo before it compares the two, so the model need not imitate it.
#pragma once

#include "core/math/loss.h"
#include "core/math/photo_sample.h"

namespace splatkiln {

// On sRGB's curve, a gain in linear light scales stored colours about this point below black.
inline constexpr double kGainPivot = -0.04;

// Logarithms of gains on stored colours, so that looks can be averaged and subtracted.
struct Exposure {
  Vec3f level{};    // Of each channel: exposure and white balance.
  Vec3f shading{};  // Of all three, by ShadingBasis.

  // Across, down and outwards, each with a mean of zero. `where` is 0 to 1 each way.
  GS_HOST_DEVICE static Vec3f ShadingBasis(Vec2<float> where) {
    const float x = 2 * where.x - 1, y = 2 * where.y - 1;
    return {x, y, x * x + y * y - 2.F / 3};
  }
  GS_HOST_DEVICE Vec3f GainAt(Vec2<float> where) const {
    const float shade = Dot(shading, ShadingBasis(where));
    return {std::exp(level.x + shade), std::exp(level.y + shade), std::exp(level.z + shade)};
  }
};

// Which of `parts` lies under the middle of one of `pixels`. In integers, so that all devices
// agree.
GS_HOST_DEVICE int PartUnder(int pixel, int pixels, int parts) {
  return int(unsigned(2 * pixel + 1) * unsigned(parts) / unsigned(2 * pixels));
}

// A bit for each cell of a grid over the photo, whatever its shape.
struct CellMask {
  static constexpr int kSide = 128, kCells = kSide * kSide, kWordBits = 32;
  uint32_t words[kCells / kWordBits] = {};

  GS_HOST_DEVICE bool Has(int cell) const {
    return (words[cell / kWordBits] >> cell % kWordBits & 1) != 0;
  }
  // Whether it has the middle of pixel (x, y), in a picture of width x height.
  GS_HOST_DEVICE bool Has(int width, int height, int x, int y) const {
    return Has(PartUnder(y, height, kSide) * kSide + PartUnder(x, width, kSide));
  }
  void Add(int cell) { words[cell / kWordBits] |= 1U << cell % kWordBits; }
};

// Small enough to be a kernel's argument.
struct Look {
  Exposure exposure;
  CellMask passers_by;  // Left out of the loss.
};

struct LookSample {
  Vec3f gain = {1, 1, 1};
  float weight = 1;
};

// At pixel (x, y) of a picture of width x height. The background behind a cut-out has no exposure.
GS_HOST_DEVICE LookSample SampleLook(const Look& look, const PhotoBytes& photo, int width,
                                     int height, int x, int y) {
  const Vec2<float> where = {(float(x) + 0.5F) / float(width), (float(y) + 0.5F) / float(height)};
  Vec3f gain = look.exposure.GainAt(where);
  if (photo.alpha != nullptr) {
    const int pixel =
        PartUnder(y, height, photo.height) * photo.width + PartUnder(x, width, photo.width);
    constexpr Vec3f kOne = {1, 1, 1};
    gain = kOne + (gain - kOne) * (float(photo.alpha[pixel]) / 255);
  }
  return {gain, look.passers_by.Has(width, height, x, y) ? 0.F : 1.F};
}

template <typename T>
GS_HOST_DEVICE T Expose(T render, T gain) {
  return render + (gain - 1) * (render - T(kGainPivot));
}

// MakeResidual of the exposed render, with its `gain` still by the plain one.
template <typename T>
GS_HOST_DEVICE Residual<T> MakeExposedResidual(T render, T gain, T photo, T weight, bool escapes) {
  Residual<T> residual = MakeResidual(Expose(render, gain), photo, weight, escapes);
  residual.gain *= gain;
  return residual;
}

}  // namespace splatkiln
