// Where a splat reaches, and how splats combine in a pixel. Backends restate the blending loops
// for speed; these are the reference that they are held to.
#pragma once

#include "core/math/projection.h"

namespace splatkiln {

inline constexpr double kMinAlpha = 1.0 / 255;
inline constexpr double kMaxAlpha = 0.99;
inline constexpr double kMinTransmittance = 1e-4;
inline constexpr double kLog2MinAlpha = -7.994353436858858;
inline constexpr double kHalfLog2E = 0.7213475204444817;

// A splat's alpha at offset (dx, dy) from its mean, as 2^(log2_opacity - u^2 - v^2) with
// u = u_x * dx + u_y * dy and v = v_y * dy. A sum of squares cannot cancel, so it suits low
// precision.
template <typename T>
struct Falloff {
  Vec2<T> mean;
  T u_x, u_y, v_y;
  T log2_opacity;

  GS_HOST_DEVICE static Falloff Of(const Splat<T>& splat) {
    const T v_y = std::sqrt(T(kHalfLog2E) / splat.covariance.yy);
    const T unit = v_y / std::sqrt(splat.determinant);
    return {splat.mean, unit * splat.covariance.yy, -unit * splat.covariance.xy, v_y,
            std::log2(splat.opacity)};
  }

  GS_HOST_DEVICE T Log2Alpha(T dx, T dy) const {
    return log2_opacity - Square(u_x * dx + u_y * dy) - Square(v_y * dy);
  }

  // Whether alpha reaches 2^log2_alpha anywhere in the box from `low` to `high`.
  GS_HOST_DEVICE bool Touches(Vec2<T> low, Vec2<T> high, T log2_alpha = T(kLog2MinAlpha)) const {
    const auto [a, b] = PeakCandidates(low, high);
    return Max(Log2Alpha(a.x, a.y), Log2Alpha(b.x, b.y)) >= log2_alpha;
  }
  // Where in that box it is highest.
  GS_HOST_DEVICE Vec2<T> PeakWithin(Vec2<T> low, Vec2<T> high) const {
    const auto [a, b] = PeakCandidates(low, high);
    const Vec2<T> offset = Log2Alpha(a.x, a.y) > Log2Alpha(b.x, b.y) ? a : b;
    return {mean.x + offset.x, mean.y + offset.y};
  }

 private:
  // The peak lies on the box's row or column nearest to the mean. These are the offsets of theirs.
  GS_HOST_DEVICE Vec2<Vec2<T>> PeakCandidates(Vec2<T> low, Vec2<T> high) const {
    const T left = low.x - mean.x, right = high.x - mean.x;
    const T top = low.y - mean.y, bottom = high.y - mean.y;
    const T dx = Clamp(T(0), left, right), dy = Clamp(T(0), top, bottom);
    return {{Clamp(-u_y * dy / u_x, left, right), dy},
            {dx, Clamp(-u_x * u_y * dx / (u_y * u_y + v_y * v_y), top, bottom)}};
  }
};

// Pixel indices, both ends included.
struct PixelBox {
  int left, top, right, bottom;

  GS_HOST_DEVICE bool empty() const { return left > right || top > bottom; }
};

// The pixels whose centres the splat may reach with kMinAlpha. Empty for a culled splat.
template <typename T>
GS_HOST_DEVICE PixelBox Footprint(const Viewpoint<T>& view, const Splat<T>& splat) {
  const T reach = 2 * std::log(splat.opacity / T(kMinAlpha));
  const T half_width = std::sqrt(reach * splat.covariance.xx);
  const T half_height = std::sqrt(reach * splat.covariance.yy);
  const T x = splat.mean.x - T(0.5), y = splat.mean.y - T(0.5);
  const T last_x = T(view.camera.width - 1), last_y = T(view.camera.height - 1);
  // Written so that a NaN anywhere culls the splat.
  if (!(splat.depth > view.near && splat.determinant < T(1e30) && x + half_width >= 0 &&
        x - half_width <= last_x && y + half_height >= 0 && y - half_height <= last_y)) {
    return {0, 0, -1, -1};
  }
  return {int(std::ceil(Max(x - half_width, T(0)))), int(std::ceil(Max(y - half_height, T(0)))),
          int(Min(x + half_width, last_x)), int(Min(y + half_height, last_y))};
}

// Zero where the splat is too faint to count.
template <typename T>
GS_HOST_DEVICE T Alpha(const Falloff<T>& falloff, Vec2<T> pixel) {
  const T alpha = std::exp2(falloff.Log2Alpha(pixel.x - falloff.mean.x, pixel.y - falloff.mean.y));
  return alpha < T(kMinAlpha) ? 0 : Min(alpha, T(kMaxAlpha));
}

// A pixel while splats are blended into it, front to back.
template <typename T>
struct PixelBlend {
  Vec3<T> color{};
  T transmittance = 1;

  // Returns false, and adds nothing, once the pixel is opaque.
  GS_HOST_DEVICE bool Add(T alpha, Vec3<T> splat_color) {
    if (transmittance * (1 - alpha) < T(kMinTransmittance)) return false;
    color += splat_color * (alpha * transmittance);
    transmittance *= 1 - alpha;
    return true;
  }
  GS_HOST_DEVICE Vec3<T> Over(Vec3<T> background) const {
    return color + background * transmittance;
  }
};

// Adds to the moments of q that SplatGradient describes: those of `part`, or one pixel's.
template <typename Part, typename Sums>
GS_HOST_DEVICE void AddMoments(const Part& part, Sums& sums) {
  sums.q += part.q;
  sums.q_d = {sums.q_d.x + part.q_d.x, sums.q_d.y + part.q_d.y};
  sums.q_dd = sums.q_dd + part.q_dd;
}
template <typename T, typename Sums>
GS_HOST_DEVICE void AddMoments(T q, Vec2<T> offset, Sums& sums) {
  const Vec2<T> q_d = {q * offset.x, q * offset.y};
  AddMoments(SplatGradient<T>{q, q_d, {q_d.x * offset.x, q_d.x * offset.y, q_d.y * offset.y}},
             sums);
}

// The same pixel while the splats that were added are taken off again, back to front.
template <typename T>
struct PixelBlendBackward {
  Vec3<T> d_color;  // dLoss/dpixel
  T transmittance;  // Starts as PixelBlend left it.
  T behind;         // Dot(d_color, the colour behind); starts with the background.

  // As in the paper, the gradient passes through the kMaxAlpha clamp.
  GS_HOST_DEVICE void Remove(T alpha, Vec3<T> splat_color, Vec2<T> offset, SplatGradient<T>& sums) {
    transmittance /= 1 - alpha;
    const T weight = alpha * transmittance;
    const T contrast = Dot(d_color, splat_color) - behind;
    behind += alpha * contrast;
    const T q = weight * contrast;
    AddMoments(q, offset, sums);
    sums.color += d_color * weight;
    sums.weight += weight;
    sums.q_magnitude += std::abs(q);
  }
};

}  // namespace splatkiln
