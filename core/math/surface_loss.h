// What draws Gaussians onto surfaces. Each term is a mean over pixels, and counts only in those
// that have a surface. The median decides where a term applies, and carries no gradient.
//
//   distortion  Each facet lies at the pixel's median depth.
//   normal      Each facet is turned as the depth map around the pixel is (Huang et al. 2024).
//   patch       Seen through the pixel's plane, a patch of the photo looks the same in a
//               neighbouring photo (Chen et al. 2024).
//   flatten     Each Gaussian is much thinner than it is wide.
//   depth       The pixel's mean depth is that of the photo's depth map.
#pragma once

#include "core/math/photo_sample.h"
#include "core/math/surface.h"
#include "core/math/surface_rule.h"

namespace splatkiln {

// One pixel in a square of this side gets a patch.
inline constexpr int kPatchStride = 2;
inline constexpr int kPatchRadius = 2;  // In the photo's pixels.

template <typename T>
struct ValueAndSlope {
  T value, slope;
};

// Of a facet whose inverse depth is `error` above the median's, as a share of that. It levels off,
// so that an edge in front of a far background is not pulled towards it.
template <typename T>
GS_HOST_DEVICE ValueAndSlope<T> Distortion(T error, T reach) {
  // Rounds the tip, where the median's own facet sits.
  const T size = std::sqrt(Square(error) + Square(reach / 32));
  const T share = 1 / (size + reach);
  return {(size - reach / 32) * share, error / size * reach * T(33. / 32) * Square(share)};
}

// Of a surface whose inverse depth is e^error times that of a depth map. It pulls little within
// `reach`, where the photos know better, and little again far off, where the map may be wrong.
template <typename T>
GS_HOST_DEVICE ValueAndSlope<T> DepthMiss(T error, T reach) {
  const T spread = 1 + Square(error / reach);
  return {reach * std::log(spread), 2 * error / (reach * spread)};
}

// The smallest scale over the middle one, until that is flat enough. Adds `weight` times its
// gradient to d_log_scale.
template <typename T>
GS_HOST_DEVICE T Thickness(Vec3<T> log_scale, T weight, Vec3<T>& d_log_scale) {
  constexpr T kFlatEnough = 0.03;
  const auto [x, y, z] = log_scale;
  const Vec3<int> rank = {(y < x) + (z < x), (x <= y) + (z < y), (x <= z) + (y <= z)};
  Vec3<T> sign{};
  GS_UNROLL
  for (int i = 0; i < 3; ++i) sign[i] = T((rank[i] == 0) - (rank[i] == 1));
  const T ratio = std::exp(Dot(sign, log_scale));
  if (ratio < kFlatEnough) return kFlatEnough;
  d_log_scale += sign * (weight * ratio);
  return ratio;
}

// The derivatives of one pixel's terms.
template <typename T>
struct alignas(16) SurfaceSlopes {
  Vec3<T> d_normal;
  T d_alpha;
  // By the MeanInverseDepth of this pixel, of the one to its right, and of the one below it. Those
  // to the left and above get the opposite.
  T d_mean, d_right, d_below;
  T weight;  // Of the pixel's terms in the loss.
};

// One pixel while its facets are taken off again, back to front.
template <typename T>
struct SurfacePixelBackward {
  Vec3<T> ray;
  Vec3<T> d_normal;
  T d_alpha, d_inverse_depth;
  T distortion, reach, surface_depth;
  T transmittance;
  T behind = 0;  // What the facets behind add to the loss, if nothing hides them.

  GS_HOST_DEVICE void Remove(T alpha, const OrientedFacet<T>& facet, Vec2<T> offset,
                             FacetGradient<T>& sums) {
    transmittance /= 1 - alpha;
    const T weight = alpha * transmittance;
    const T inverse_depth = facet.InverseDepthAlong(ray);
    const ValueAndSlope<T> stray = Distortion(inverse_depth * surface_depth - 1, reach);
    const T along = Dot(d_normal, facet.normal);
    const T contrast =
        d_alpha + along + d_inverse_depth * inverse_depth + distortion * stray.value - behind;
    behind += alpha * contrast;
    AddMoments(weight * contrast, offset, sums);
    sums.plane += (d_normal - facet.normal * along) * (weight * facet.distance);
    if (facet.IsClamped(inverse_depth)) return;
    sums.plane += ray * (weight * (d_inverse_depth + distortion * stray.slope * surface_depth));
  }
};

// The terms that compare pixels. They are taken in three passes, each after the one before has
// ended everywhere: StartPixel, AddPatch, Backward.
template <typename T>
struct SurfaceLoss {
  SurfaceRule rule;
  Pinhole<T> camera;
  PhotoBytes photo, neighbor;  // The second is read only if the rule has patches.
  Vec3f background;
  const SurfacePixel<T>* pixels;  // Row by row, as are the slopes.
  SurfaceSlopes<T>* slopes;

  // Sets the pixel's slopes to those of the normal and depth terms, which it returns.
  GS_HOST_DEVICE T StartPixel(int x, int y) const {
    SurfaceSlopes<T>& own = slopes[Index(x, y)];
    own = {};
    if (!pixels[Index(x, y)].has_surface()) return 0;
    const T share =
        (photo.weight == nullptr
             ? 1
             : T(SamplePhoto(photo, camera.width, camera.height, x, y, background).weight)) /
        (T(camera.width) * T(camera.height));
    own.weight = share;
    return AddNormal(x, y, own) + AddDepth(x, y, own);
  }

  GS_HOST_DEVICE int patch_columns() const { return CeilDiv(camera.width, kPatchStride); }
  GS_HOST_DEVICE int patch_count() const {
    return rule.patch > 0 ? patch_columns() * CeilDiv(camera.height, kPatchStride) : 0;
  }

  // Adds a patch's slopes to those of its pixel, and returns its term.
  GS_HOST_DEVICE T AddPatch(int patch) const {
    constexpr T kMostGrazing = 0.15;  // A cosine.
    const int x = patch % patch_columns() * kPatchStride + rule.phase % kPatchStride;
    const int y = patch / patch_columns() * kPatchStride + rule.phase / kPatchStride % kPatchStride;
    if (!IsUnbroken(x, y, kPatchRadius)) return 0;
    const Vec3<T> ray = RayThrough(camera, PixelCenter<T>(x, y));
    const Vec3<T> normal = pixels[Index(x, y)].normal;
    const T facing = Dot(normal, ray), mean = Mean(x, y);
    if (facing <= kMostGrazing * Length(normal) * Length(ray)) return 0;

    const Match match = MatchPatch(ray, {normal.x * mean / facing, normal.y * mean / facing, mean});
    // Its pull grows with the likeness, so a patch that the neighbour cannot see has little say.
    if (!(match.likeness > 0)) return 0;
    SurfaceSlopes<T>& own = slopes[Index(x, y)];
    const T weight = own.weight * T(rule.patch * Square(kPatchStride));
    const Vec3<T> d_plane = match.gradient * (-weight * match.likeness);
    const T d_tilt = (d_plane.x * normal.x + d_plane.y * normal.y) / facing;
    own.d_mean += d_plane.z + d_tilt;
    own.d_normal += (Vec3<T>{d_plane.x, d_plane.y, 0} - ray * d_tilt) * (mean / facing);
    return -weight * Square(match.likeness) / 2;
  }

  // Requires that the pixel has a surface.
  GS_HOST_DEVICE SurfacePixelBackward<T> Backward(int x, int y) const {
    const SurfacePixel<T> pixel = pixels[Index(x, y)];
    const SurfaceSlopes<T> own = slopes[Index(x, y)];
    T d_mean = own.d_mean;
    if (x > 0) d_mean += slopes[Index(x - 1, y)].d_right;
    if (x + 1 < camera.width) d_mean -= slopes[Index(x + 1, y)].d_right;
    if (y > 0) d_mean += slopes[Index(x, y - 1)].d_below;
    if (y + 1 < camera.height) d_mean -= slopes[Index(x, y + 1)].d_below;
    const T d_sum = d_mean / (1 - pixel.transmittance);
    return {RayThrough(camera, PixelCenter<T>(x, y)),
            own.d_normal,
            own.d_alpha - d_sum * pixel.MeanInverseDepth(),
            d_sum,
            own.weight * T(rule.distortion),
            T(rule.reach),
            pixel.SurfaceDepth(),
            pixel.transmittance};
  }

  GS_HOST_DEVICE int Index(int x, int y) const { return y * camera.width + x; }

 private:
  struct Match {
    T likeness;  // The normalised cross-correlation, or zero if the patch cannot be compared.
    Vec3<T> gradient;
  };

  GS_HOST_DEVICE T Mean(int x, int y) const { return pixels[Index(x, y)].MeanInverseDepth(); }

  GS_HOST_DEVICE T AddNormal(int x, int y, SurfaceSlopes<T>& own) const {
    if (!IsUnbroken(x, y, 1)) return 0;
    const SurfacePixel<T> pixel = pixels[Index(x, y)];
    // A plane's inverse depth is linear in the pixel.
    const Vec3<T> ray = RayThrough(camera, PixelCenter<T>(x, y));
    const T slope_x = (Mean(x + 1, y) - Mean(x - 1, y)) * camera.fx / 2;
    const T slope_y = (Mean(x, y + 1) - Mean(x, y - 1)) * camera.fy / 2;
    const Vec3<T> plane = {slope_x, slope_y, Mean(x, y) - slope_x * ray.x - slope_y * ray.y};
    const Vec3<T> normal = Normalized(plane);
    const T weight = own.weight * T(rule.normal), agreement = Dot(pixel.normal, normal);
    const Vec3<T> d_plane = (normal * agreement - pixel.normal) * (weight / Length(plane));
    own.d_normal = normal * -weight;
    own.d_alpha = weight;
    own.d_mean += d_plane.z;
    own.d_right = (d_plane.x - d_plane.z * ray.x) * camera.fx / 2;
    own.d_below = (d_plane.y - d_plane.z * ray.y) * camera.fy / 2;
    return weight * (1 - pixel.transmittance - agreement);
  }

  GS_HOST_DEVICE T AddDepth(int x, int y, SurfaceSlopes<T>& own) const {
    if (rule.depth == 0 || photo.depths.bytes == nullptr) return 0;
    const Vec2<float> center = PixelCenter<float>(x, y);
    const T wanted =
        T(rule.frame_unit * photo.depths.InverseDepthAt(
                                {center.x / float(camera.width), center.y / float(camera.height)}));
    if (wanted == 0) return 0;
    const T mean = Mean(x, y), weight = own.weight * T(rule.depth);
    const ValueAndSlope<T> miss = DepthMiss(std::log(mean / wanted), T(rule.depth_reach));
    own.d_mean += weight * miss.slope / mean;
    return weight * miss.value;
  }

  // Whether the pixels at `distance` on all four sides show the same surface as this one.
  GS_HOST_DEVICE bool IsUnbroken(int x, int y, int distance) const {
    constexpr T kSteepSlope = 3;
    if (Min(x, y) < distance || x + distance >= camera.width || y + distance >= camera.height)
      return false;
    const T own = pixels[Index(x, y)].median;
    const T leeway = own * Min(T(rule.reach) + kSteepSlope * T(distance) / camera.fx, T(0.5));
    bool unbroken = true;
    GS_UNROLL
    for (int side = 0; side < 4; ++side) {
      const int step = (side % 2 == 0 ? distance : -distance) * (side < 2 ? 1 : camera.width);
      unbroken &= std::abs(pixels[Index(x, y) + step].median - own) < leeway;
    }
    return unbroken;
  }

  // Negative where the photo is masked.
  GS_HOST_DEVICE T Grey(const PhotoBytes& bytes, int x, int y) const {
    const PhotoSample sample = ReadPixel(bytes, x, y, background);
    return sample.weight < 0.5F ? -1 : T(sample.color.x + sample.color.y + sample.color.z) / 3;
  }

  // The neighbour's grey at `point`, in its camera's axes, and its slope as that moves by `step`.
  // Negative if it does not show the point.
  GS_HOST_DEVICE ValueAndSlope<T> NeighborAt(const Pinhole<T>& lens, Vec3<T> point,
                                             Vec3<T> step) const {
    const Vec2<T> at = lens.ToPixel(point);
    const T x = at.x - T(0.5), y = at.y - T(0.5);
    if (!(point.z > 0 && x >= 0 && y >= 0 && x < T(neighbor.width - 1) &&
          y < T(neighbor.height - 1))) {
      return {-1, 0};
    }
    const int left = int(x), top = int(y);
    const T a = Grey(neighbor, left, top), b = Grey(neighbor, left + 1, top);
    const T c = Grey(neighbor, left, top + 1), d = Grey(neighbor, left + 1, top + 1);
    if (Min(Min(a, b), Min(c, d)) < 0) return {-1, 0};
    const T across = x - T(left), down = y - T(top), twist = a - b - c + d;
    const T per_x = b - a + twist * down, per_y = c - a + twist * across;
    return {Max(a + (b - a) * across + per_y * down, T(0)),
            (per_x * lens.fx * (step.x - step.z * point.x / point.z) +
             per_y * lens.fy * (step.y - step.z * point.y / point.z)) /
                point.z};
  }

  // Compares the photo around `ray` with the neighbour. Along the ray that is (dx, dy) further, the
  // surface's inverse depth is Dot(plane, {dx, dy, 1}).
  GS_HOST_DEVICE Match MatchPatch(Vec3<T> ray, Vec3<T> plane) const {
    constexpr T kCount = Square(2 * kPatchRadius + 1);
    constexpr T kNoise = Square(2. / 255);  // A variance. Blank patches are then like nothing.
    const Pinhole<T> own = camera.Resized(photo.width, photo.height);
    const Pinhole<T> other = rule.neighbor_camera.As<T>();
    const Mat3<T> turn = other.rotation * camera.rotation.Transposed();
    const Vec3<T> shift = other.translation - turn * camera.translation;
    // The offset keeps rounding from choosing between two pixels.
    const Vec2<T> middle = own.ToPixel(ray);
    const int left = int(middle.x + T(0.01)) - kPatchRadius;
    const int top = int(middle.y + T(0.01)) - kPatchRadius;
    if (Min(left, top) < 0 || left + 2 * kPatchRadius >= photo.width ||
        top + 2 * kPatchRadius >= photo.height) {
      return {};
    }

    // Of the greys a, here, and b, there. Measuring them from the middle one keeps the digits.
    const T base = Grey(photo, left + kPatchRadius, top + kPatchRadius);
    T sum_a = 0, sum_b = 0, sum_aa = 0, sum_ab = 0, sum_bb = 0;
    Vec3<T> sum_db{}, sum_a_db{}, sum_b_db{};
    for (int y = top; y <= top + 2 * kPatchRadius; ++y) {
      for (int x = left; x <= left + 2 * kPatchRadius; ++x) {
        const Vec3<T> through = RayThrough(own, PixelCenter<T>(x, y));
        const Vec3<T> offset = {through.x - ray.x, through.y - ray.y, 1};
        const T here = Grey(photo, x, y);
        const ValueAndSlope<T> there =
            NeighborAt(other, turn * through + shift * Dot(plane, offset), shift);
        if (Min(here, there.value) < 0) return {};
        const T a = here - base, b = there.value - base;
        const Vec3<T> db = offset * there.slope;
        sum_a += a;
        sum_b += b;
        sum_aa += a * a;
        sum_ab += a * b;
        sum_bb += b * b;
        sum_db += db;
        sum_a_db += db * a;
        sum_b_db += db * b;
      }
    }
    const T mean_a = sum_a / kCount, mean_b = sum_b / kCount;
    const T spread_a = sum_aa - sum_a * mean_a + kCount * kNoise;
    const T spread_b = sum_bb - sum_b * mean_b + kCount * kNoise;
    const T scale = 1 / std::sqrt(spread_a * spread_b);
    const T likeness = (sum_ab - sum_a * mean_b) * scale;
    return {likeness, (sum_a_db - sum_db * mean_a) * scale -
                          (sum_b_db - sum_db * mean_b) * (likeness / spread_b)};
  }
};

// As Projection::Backward, with the surface terms. Flattening counts by the pixels that the
// Gaussian accounts for, which carry no gradient. Adds the facet's moments to `sums`.
template <typename T>
GS_HOST_DEVICE Gaussian<T> BackwardWithFacet(const Viewpoint<T>& view, const Gaussian<T>& gaussian,
                                             const Projection<T>& projection, T flatten,
                                             const FacetGradient<T>& facet,
                                             SplatGradient<T>& sums) {
  AddMoments(facet, sums);
  Gaussian<T> gradient = projection.Backward(view, gaussian, sums);
  FacetProjection<T>(view, gaussian).Backward(view, gaussian, facet.plane, gradient);
  Thickness(gaussian.log_scale,
            flatten * sums.weight / (T(view.camera.width) * T(view.camera.height)),
            gradient.log_scale);
  return gradient;
}

}  // namespace splatkiln
