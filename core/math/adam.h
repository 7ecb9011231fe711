// How gradients move the parameters.
#pragma once

#include "core/math/activation.h"
#include "core/math/gaussian.h"
#include "core/math/spherical_harmonics.h"

namespace splatkiln {

inline constexpr float kAdamEpsilon = 1e-15F;

enum class Optimizer {
  // The paper's: every parameter has both moments in 32 bits, and moves on every step.
  kDense,
  // The same state, but only Gaussians that the view blends (SplatGradient::weight > 0) move.
  kSparse,
  // As kSparse, but the higher SH bands have no moments (see CompactShStep), and a backend may
  // store them in 16 bits.
  kCompact,
};

struct LearningRates {
  float position, opacity, rotation, scale, dc, higher_sh;
};

struct AdamRule {
  LearningRates rates;  // Times the bias correction.
  float beta1, beta2;
  // The position rate is multiplied by the Gaussian's depth in the view to this power, so that
  // near and far Gaussians cross the image at like speeds. Zero for kDense, which has no depth.
  float depth_power;
  bool isotropic;  // The three scales move together.
  // The share of a step that follows the gradient itself, and not its first moment.
  float haste;
  // The photo's focal length in pixels, to move Gaussians along their own axes. Zero: the world's.
  float own_axes_focal;
  // A steady pull on the scales, as a share of their rate. What no photo holds open shrinks, and
  // costs fewer pixels.
  float shrink;
};

struct Moments {
  Gaussian<float> first, second;
};

GS_HOST_DEVICE void AdamUpdate(const AdamRule& rule, float rate, float gradient, float& first,
                               float& second, float& value) {
  first = rule.beta1 * first + (1 - rule.beta1) * gradient;
  second = rule.beta2 * second + (1 - rule.beta2) * gradient * gradient;
  value -= rate * (first + rule.haste * (gradient - first)) / (std::sqrt(second) + kAdamEpsilon);
}

GS_HOST_DEVICE void AdamUpdate(const AdamRule& rule, float rate, Vec3f gradient, Vec3f& first,
                               Vec3f& second, Vec3f& value) {
  GS_UNROLL
  for (int i = 0; i < 3; ++i) AdamUpdate(rule, rate, gradient[i], first[i], second[i], value[i]);
}

// The loss is steep across a thin Gaussian and shallow along it. Adam can tell those apart only if
// the moments are of the Gaussian's own axes. An axis that looks longer also takes longer steps.
GS_HOST_DEVICE void MoveAlongOwnAxes(const AdamRule& rule, float rate, float depth, Vec3f gradient,
                                     Moments& moments, Gaussian<float>& value) {
  constexpr float kTypicalVariance = 2.25F, kLeastVariance = 0.3F, kMostVariance = 225;  // Pixels.
  const Mat3f rotation = RotationMatrix(value.rotation);
  const Vec3f pixels = Exp(value.log_scale) * (rule.own_axes_focal / depth);
  Vec3f move{};
  AdamUpdate(rule, rate, rotation.TransposeTimes(gradient), moments.first.position,
             moments.second.position, move);
  GS_UNROLL
  for (int i = 0; i < 3; ++i) {
    const float variance = Min(Square(pixels[i]) + kLeastVariance, kMostVariance);
    move[i] *= std::sqrt(std::sqrt(variance * (1 / kTypicalVariance)));
  }
  value.position += rotation * move;
}

GS_HOST_DEVICE void AdamUpdate(const AdamRule& rule, float depth, Gaussian<float> gradient,
                               Moments& moments, Gaussian<float>& value) {
  if (rule.isotropic) {
    const float shared = gradient.log_scale.x + gradient.log_scale.y + gradient.log_scale.z;
    gradient.log_scale = {shared, shared, shared};
  }
  auto& [first, second] = moments;
  const LearningRates& rates = rule.rates;
  const float reach = rule.depth_power == 0 ? 1 : std::pow(depth, rule.depth_power);
  if (rule.own_axes_focal > 0) {
    MoveAlongOwnAxes(rule, rates.position * reach, depth, gradient.position, moments, value);
  } else {
    AdamUpdate(rule, rates.position * reach, gradient.position, first.position, second.position,
               value.position);
  }
  AdamUpdate(rule, rates.opacity, gradient.opacity_logit, first.opacity_logit, second.opacity_logit,
             value.opacity_logit);
  AdamUpdate(rule, rates.scale, gradient.log_scale, first.log_scale, second.log_scale,
             value.log_scale);
  value.log_scale += Vec3f{1, 1, 1} * (-rule.shrink * rates.scale);
  AdamUpdate(rule, rates.dc, gradient.dc, first.dc, second.dc, value.dc);
  GS_UNROLL
  for (int i = 0; i < 4; ++i) {
    AdamUpdate(rule, rates.rotation, gradient.rotation[i], first.rotation[i], second.rotation[i],
               value.rotation[i]);
  }
}

// Under Optimizer::kCompact, each higher SH coefficient moves by its basis value times this.
// Every band's gradient is the colour's times a basis value, and all bases have the same mean
// square, so the constant band's second moment, already updated, serves for all of them.
GS_HOST_DEVICE Vec3f CompactShStep(const AdamRule& rule, Vec3f d_color, const Moments& moments) {
  // Without momentum to spread it, a first or rare gradient would move all bands far at once.
  constexpr float kMostSurprise = 6;
  Vec3f step{};
  GS_UNROLL
  for (int c = 0; c < 3; ++c) {
    const float surprise =
        d_color[c] * float(kSh0) / (std::sqrt(moments.second.dc[c]) + kAdamEpsilon);
    step[c] = -rule.rates.higher_sh / float(kSh0) * Clamp(surprise, -kMostSurprise, kMostSurprise);
  }
  return step;
}

}  // namespace splatkiln
