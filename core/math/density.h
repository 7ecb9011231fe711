// Density control: which Gaussians go, which become two, and what those two are.
//
// A backend refines in three passes. Judge each Gaussian. Let the candidates of highest priority
// grow, as many as RefineRule::target leaves room for. Then Refine each one that results, and
// store them in the order of MortonKey. Higher SH is copied, and only Role::kKept keeps its
// moments.
#pragma once

#include <cstdint>

#include "core/math/adam.h"
#include "core/math/projection.h"
#include "core/math/random.h"
#include "core/math/region.h"

namespace splatkiln {

// Gathered for each Gaussian between refinements.
struct Statistics {
  float score;
  float views;
  float peak_weight;  // The most pixels that it accounted for in one view.
  float peak_radius;  // In pixels.
};

enum class Growth {
  // The paper's: by the mean's gradient, over a threshold. Small ones clone and large ones split.
  kByGradient,
  // By the image error under the Gaussian, up to a budget. Each splits along its longest axis.
  kByError,
};

// Growth::kByError scores a Gaussian by the sum of |q|, over its splat's width and its number of
// views, each to a power. It draws by score to the power 1 / temperature.
inline constexpr float kScoreSizePower = 0.4F;
inline constexpr float kScoreViewsPower = 0.7F;
inline constexpr float kScoreTemperature = 0.3F;

struct ScoreRule {
  Growth growth;
  float pixel_area;        // Of a rendered pixel, in the photo's pixels.
  float radius_scale = 1;  // Makes radii comparable between lenses.
};

// Call this for each Gaussian that the step's optimiser visits and whose Footprint is not empty.
GS_HOST_DEVICE void Observe(const ScoreRule& rule, const Pinhole<float>& camera,
                            const Splat<float>& splat, const SplatGradient<float>& gradient,
                            Statistics& statistics) {
  if (rule.growth == Growth::kByGradient) {
    const Vec2<float> d_mean = MeanGradient(splat, gradient);
    statistics.score += std::sqrt(Square(d_mean.x * float(camera.width)) +
                                  Square(d_mean.y * float(camera.height))) /
                        2;
  } else {
    statistics.score += gradient.q_magnitude * std::pow(splat.determinant, -kScoreSizePower / 4);
  }
  statistics.views += 1;
  statistics.peak_weight = Max(statistics.peak_weight, gradient.weight * rule.pixel_area);
  statistics.peak_radius = Max(statistics.peak_radius, splat.Radius() * rule.radius_scale);
}

// The defaults change nothing, and so only restore the Morton order.
struct RefineRule {
  static constexpr float kNoLimit = 1e30F;

  Growth growth = Growth::kByGradient;
  int64_t target = 0;   // Growth stops at this many Gaussians.
  Region<float> focus;  // Nothing grows outside it.
  Random random{0};

  float min_opacity = 0;
  float min_weight = 0;
  float max_scale = kNoLimit;
  float max_radius = kNoLimit;
  float max_anisotropy = kNoLimit;

  // Growth::kByGradient
  float gradient_threshold = kNoLimit;
  float largest_clone = 0;
  bool clone = true, split = true, shift_clones = false;

  // Applied to every Gaussian, last. A ceiling below 1 also clears the opacity's moments.
  float opacity_ceiling = 1;
  float opacity_fade = 0;
  // In extents; for a Gaussian farther out than one, a share of its distance from the middle.
  float size_ceiling = kNoLimit;

  bool keeps_weights = false;  // Statistics::peak_weight goes on into the next round.
};

// What a Gaussian starts the next round with, given those of the one that it came from.
GS_HOST_DEVICE Statistics CarriedOver(const RefineRule& rule, const Statistics& statistics) {
  return {0, 0, rule.keeps_weights ? statistics.peak_weight : 0, 0};
}

struct Verdict {
  bool keep;
  float priority;  // Above zero for a candidate to grow.
};

// What a Gaussian in the refined set is to the one that it came from.
enum class Role : uint8_t { kKept, kClone, kFirstHalf, kSecondHalf };

inline constexpr float kSplitShrink = 1.6F;

GS_HOST_DEVICE bool Clones(const RefineRule& rule, const Gaussian<float>& gaussian) {
  return rule.growth == Growth::kByGradient &&
         std::exp(MaxComponent(gaussian.log_scale)) <= rule.largest_clone;
}

// The longest axis against the middle one: large for a needle, but not for a flat disc.
GS_HOST_DEVICE float Anisotropy(Vec3f log_scale) {
  const float middle =
      Clamp(log_scale.z, Min(log_scale.x, log_scale.y), Max(log_scale.x, log_scale.y));
  return std::exp(MaxComponent(log_scale) - middle);
}

GS_HOST_DEVICE Verdict Judge(const RefineRule& rule, uint32_t index,
                             const Gaussian<float>& gaussian, const Statistics& statistics) {
  float scale = std::exp(MaxComponent(gaussian.log_scale));
  float priority = 0;
  if (rule.growth == Growth::kByGradient) {
    const float gradient = statistics.score / Max(statistics.views, 1.F);
    const bool clones = Clones(rule, gaussian);
    if (gradient >= rule.gradient_threshold && (clones ? rule.clone : rule.split)) {
      priority = gradient;
      if (!clones) scale /= kSplitShrink;  // The paper prunes after it splits.
    }
  } else if (statistics.views > 0) {
    // Dividing by an exponential variate makes the top priorities a weighted sample.
    const float variate = -std::log(rule.random.Fork(index).Uniform());
    priority = statistics.score * std::pow(statistics.views, -kScoreViewsPower) *
               std::pow(variate, -kScoreTemperature);
  }
  // Written so that a NaN in any parameter fails it.
  const float probe = Dot(gaussian.position, gaussian.log_scale) + Dot(gaussian.dc, gaussian.dc) +
                      Dot(gaussian.rotation, gaussian.rotation);
  const bool keep = std::abs(probe) < RefineRule::kNoLimit &&
                    Sigmoid(gaussian.opacity_logit) >= rule.min_opacity &&
                    statistics.peak_weight >= rule.min_weight && scale <= rule.max_scale &&
                    statistics.peak_radius <= rule.max_radius &&
                    Anisotropy(gaussian.log_scale) <= rule.max_anisotropy;
  return {keep, keep && priority > 0 && rule.focus.Contains(gaussian.position) ? priority : 0};
}

// The role of each of the two Gaussians (`which` is 0 or 1) that a growing one becomes.
GS_HOST_DEVICE Role GrownRole(const RefineRule& rule, const Gaussian<float>& parent, int which) {
  if (Clones(rule, parent)) return which == 0 ? Role::kKept : Role::kClone;
  return which == 0 ? Role::kFirstHalf : Role::kSecondHalf;
}

GS_HOST_DEVICE Gaussian<float> SplitAtRandom(Gaussian<float> gaussian, Random random) {
  gaussian.position +=
      RotationMatrix(gaussian.rotation) * (Exp(gaussian.log_scale) * random.Normal3());
  const float shrink = std::log(kSplitShrink);
  gaussian.log_scale = gaussian.log_scale - Vec3f{shrink, shrink, shrink};
  return gaussian;
}

GS_HOST_DEVICE Gaussian<float> SplitLongAxis(Gaussian<float> gaussian, float side) {
  // Each half against its parent: the offset in standard deviations, and the rest as shares.
  constexpr float kOffset = 1.25F, kLength = 0.58F, kWidth = 0.89F, kOpacity = 0.8F;
  const Vec3f log_scale = gaussian.log_scale;
  const float longest = MaxComponent(log_scale);
  const int axis = log_scale.x == longest ? 0 : log_scale.y == longest ? 1 : 2;
  Vec3f offset{};
  GS_UNROLL
  for (int i = 0; i < 3; ++i) {
    offset[i] = i == axis ? side * kOffset * std::exp(longest) : 0;
    gaussian.log_scale[i] += std::log(i == axis ? kLength : kWidth);
  }
  gaussian.position += RotationMatrix(gaussian.rotation) * offset;
  gaussian.opacity_logit = Logit(Sigmoid(gaussian.opacity_logit) * kOpacity);
  return gaussian;
}

// Turns a copy of Gaussian `index` and of its moments into the one that has `role`.
GS_HOST_DEVICE void Refine(const RefineRule& rule, uint32_t index, Role role,
                           Gaussian<float>& gaussian, Moments& moments) {
  if (role == Role::kClone && rule.shift_clones) {
    const Vec3f downhill = -moments.first.position;
    gaussian.position +=
        downhill * (std::exp(MaxComponent(gaussian.log_scale)) / (Length(downhill) + kAdamEpsilon));
  }
  if (role == Role::kFirstHalf || role == Role::kSecondHalf) {
    gaussian = rule.growth == Growth::kByGradient
                   ? SplitAtRandom(gaussian, rule.random.Fork(index).Fork(uint64_t(role)))
                   : SplitLongAxis(gaussian, role == Role::kFirstHalf ? 1.F : -1.F);
  }
  if (role != Role::kKept) moments = {};
  if (rule.opacity_fade > 0) {
    gaussian.opacity_logit = Logit(Max(Sigmoid(gaussian.opacity_logit) - rule.opacity_fade, 1e-3F));
  }
  const float largest = std::log(rule.size_ceiling * Max(1.F, Length(gaussian.position)));
  GS_UNROLL
  for (int i = 0; i < 3; ++i) gaussian.log_scale[i] = Min(gaussian.log_scale[i], largest);
  if (rule.opacity_ceiling < 1) {
    gaussian.opacity_logit = Min(gaussian.opacity_logit, Logit(rule.opacity_ceiling));
    moments.first.opacity_logit = moments.second.opacity_logit = 0;
  }
}

inline constexpr int kMortonBits = 48;

// Interleaves the coordinates, each squeezed from all of space into 16 bits, so that Gaussians
// close in space are close in memory. A grown pair takes its parent's key.
GS_HOST_DEVICE uint64_t MortonKey(Vec3f position) {
  uint64_t key = 0;
  GS_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const float squeezed = position[axis] / (1 + std::abs(position[axis]));
    auto bits = uint64_t((squeezed + 1) * 32767.F);
    bits = (bits | bits << 16) & 0x0000ff0000ff;
    bits = (bits | bits << 8) & 0x00f00f00f00f;
    bits = (bits | bits << 4) & 0x0c30c30c30c3;
    bits = (bits | bits << 2) & 0x249249249249;
    key |= bits << axis;
  }
  return key;
}

}  // namespace splatkiln
