// The surface that Gaussians stand for: a plane for each, and how those combine in a pixel.
//
// A plane is a vector m in camera axes, with Dot(m, x) = 1 for its points x. The ray (x, y, 1)
// meets it at the inverse depth Dot(m, ray), and m points away from the camera.
#pragma once

#include "core/math/blend.h"

namespace splatkiln {

// A Gaussian counts as at least this thick, as a variance in square pixels. That bounds how steep
// the plane of one that is seen edge-on can be.
inline constexpr double kPlaneThickness = 0.03;
// A splat's depth at a pixel stays within this factor of its centre's: a plane has a horizon.
inline constexpr double kMaxDepthRatio = 4;
inline constexpr double kMedianTransmittance = 0.5;

template <typename T>
GS_HOST_DEVICE Vec2<T> PixelCenter(int x, int y) {
  return {T(x) + T(0.5), T(y) + T(0.5)};
}
template <typename T>
GS_HOST_DEVICE Vec3<T> RayThrough(const Pinhole<T>& camera, Vec2<T> pixel) {
  return {(pixel.x - camera.cx) / camera.fx, (pixel.y - camera.cy) / camera.fy, 1};
}

template <typename T>
struct alignas(16) Facet {
  Vec3<T> plane;
  T inverse_depth;  // Of the Gaussian's centre.

  GS_HOST_DEVICE T InverseDepthAlong(Vec3<T> ray) const {
    return Clamp(Dot(plane, ray), Least(), Most());
  }
  // Of a result of InverseDepthAlong.
  GS_HOST_DEVICE bool IsClamped(T along_ray) const {
    return along_ray <= Least() || along_ray >= Most();
  }

 private:
  GS_HOST_DEVICE T Least() const { return inverse_depth * T(1 / kMaxDepthRatio); }
  GS_HOST_DEVICE T Most() const { return inverse_depth * T(kMaxDepthRatio); }
};

// With what all of its pixels would work out alike.
template <typename T>
struct OrientedFacet : Facet<T> {
  Vec3<T> normal;
  T distance;  // Of the plane from the camera.

  GS_HOST_DEVICE static OrientedFacet Of(const Facet<T>& facet) {
    const T distance = 1 / Length(facet.plane);
    return {facet, facet.plane * distance, distance};
  }
};

// What the surface's backward pass sums over a splat's pixels.
template <typename T>
struct FacetGradient {
  T q;  // These three are as in SplatGradient.
  Vec2<T> q_d;
  Symmetric2<T> q_dd;
  Vec3<T> plane;  // dLoss/dplane
};

// The rays near a Gaussian's centre find it densest on one plane through that centre, whose normal
// is the inverse covariance times the line of sight. For a flat Gaussian that is its own plane. It
// depends on where the camera stands, and not on how it is turned.
template <typename T>
class FacetProjection {
 public:
  GS_HOST_DEVICE FacetProjection(const Viewpoint<T>& view, const Gaussian<T>& gaussian)
      : rotation_(RotationMatrix(gaussian.rotation)),
        sight_(rotation_.TransposeTimes(gaussian.position - view.center)),
        variance_(Exp(gaussian.log_scale * T(2))),
        blur_(T(kPlaneThickness) / (view.camera.fx * view.camera.fy)) {
    GS_UNROLL
    for (int i = 0; i < 3; ++i) precision_[i] = 1 / (variance_[i] + blur_ * Dot(sight_, sight_));
    precision_ = precision_ * (1 / Dot(sight_ * precision_, sight_));
    facet_ = {view.camera.rotation * (rotation_ * (sight_ * precision_)),
              1 / view.camera.ToCamera(gaussian.position).z};
  }

  GS_HOST_DEVICE const Facet<T>& facet() const { return facet_; }

  // Adds what dLoss/dplane means for the Gaussian to its `gradient`.
  GS_HOST_DEVICE void Backward(const Viewpoint<T>& view, const Gaussian<T>& gaussian,
                               Vec3<T> d_plane, Gaussian<T>& gradient) const {
    const Vec3<T> plane = sight_ * precision_;
    const Vec3<T> d_own = rotation_.TransposeTimes(view.camera.rotation.TransposeTimes(d_plane));
    const T along = Dot(d_own, plane);
    Vec3<T> d_variance = plane * (sight_ * along - d_own);
    GS_UNROLL
    for (int i = 0; i < 3; ++i) d_variance[i] /= variance_[i] + blur_ * Dot(sight_, sight_);
    const Vec3<T> d_sight = d_own * precision_ - plane * (2 * along) +
                            sight_ * (2 * blur_ * (d_variance.x + d_variance.y + d_variance.z));
    gradient.position += rotation_ * d_sight;
    gradient.log_scale += d_variance * variance_ * T(2);
    const Quat<T> d_rotation =
        RotationBackward(gaussian.rotation, Cross(d_sight, sight_) + Cross(plane, d_own));
    GS_UNROLL
    for (int i = 0; i < 4; ++i) gradient.rotation[i] += d_rotation[i];
  }

 private:
  Mat3<T> rotation_;
  // These three are along the Gaussian's own axes.
  Vec3<T> sight_, variance_;
  Vec3<T> precision_{};  // Scaled to put the centre on the plane.
  T blur_;               // Variance for each square unit of distance.
  Facet<T> facet_{};
};

// A pixel while facets are blended into it, front to back, by the weights of PixelBlend.
template <typename T>
struct SurfacePixel {
  Vec3<T> normal{};     // The weighted sum of unit normals, which point away from the camera.
  T inverse_depth = 0;  // A weighted sum too.
  T median = 0;         // The inverse depth at which the pixel became half opaque, if it has.
  T transmittance = 1;

  // Returns false, and adds nothing, once the pixel is opaque.
  GS_HOST_DEVICE bool Add(T alpha, T facet_inverse_depth, Vec3<T> facet_normal) {
    const T weight = alpha * transmittance;
    if (transmittance - weight < T(kMinTransmittance)) return false;
    normal += facet_normal * weight;
    inverse_depth += facet_inverse_depth * weight;
    transmittance -= weight;
    if (median == 0 && transmittance < T(kMedianTransmittance)) median = facet_inverse_depth;
    return true;
  }

  GS_HOST_DEVICE bool has_surface() const { return median > 0; }
  GS_HOST_DEVICE T MeanInverseDepth() const { return inverse_depth / (1 - transmittance); }
  // These two are as Frame holds them.
  GS_HOST_DEVICE T SurfaceDepth() const { return has_surface() ? 1 / median : 0; }
  GS_HOST_DEVICE Vec3<T> FacingNormal() const {
    return Dot(normal, normal) > 0 ? -Normalized(normal) : Vec3<T>{};
  }
};

}  // namespace splatkiln
