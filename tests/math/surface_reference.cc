#include "tests/math/surface_reference.h"

#include <algorithm>

#include "core/math/smoothing.h"

namespace splatkiln::reference {
namespace {

constexpr double kWallDepth = 1.5;

Gaussian<double> Drawn(const Parameters& gaussian) {
  return Smoothed(gaussian.base, gaussian.smoothing);
}

// One splat in one pixel.
struct Hit {
  size_t gaussian;
  Vec3d color;
  OrientedFacet<double> facet;
  Vec2<double> offset;
  double alpha, inverse_depth;
  double weight = 0;
};

// For each pixel, in the order of the splats' centres.
std::vector<std::vector<Hit>> FindHits(const std::vector<Parameters>& model, const Shot& shot) {
  const Camera& camera = shot.view.camera;
  std::vector<std::vector<Hit>> hits(size_t(camera.width) * camera.height);
  for (const Layer& layer : FrontToBack(model, shot)) {
    const auto facet =
        OrientedFacet<double>::Of(FacetProjection(shot.view, Drawn(model[layer.index])).facet());
    for (int i = 0; i < std::ssize(hits); ++i) {
      const auto center = PixelCenter<double>(i % camera.width, i / camera.width);
      const Vec2<double> offset = {center.x - layer.falloff.mean.x,
                                   center.y - layer.falloff.mean.y};
      if (const double alpha = Alpha(layer.falloff, center); alpha > 0) {
        hits[i].push_back({layer.index, layer.color, facet, offset, alpha,
                           facet.InverseDepthAlong(RayThrough(camera, center))});
      }
    }
  }
  return hits;
}

struct Blended {
  Blended(const std::vector<Parameters>& model, const Shot& shot)
      : hits(FindHits(model, shot)), pixels(hits.size()), slopes(hits.size()), areas(model.size()) {
    for (size_t i = 0; i < hits.size(); ++i) {
      size_t kept = 0;
      for (Hit& hit : hits[i]) {
        hit.weight = hit.alpha * pixels[i].transmittance;
        if (!pixels[i].Add(hit.alpha, hit.inverse_depth, hit.facet.normal)) break;
        areas[hit.gaussian] += hit.weight;
        ++kept;
      }
      hits[i].resize(kept);
    }
  }

  SurfaceLoss<double> Loss(const Shot& shot, const SurfaceTerms& terms) {
    return {
        terms.rule,    shot.view.camera, terms.photo, terms.neighbor, shot.background.As<float>(),
        pixels.data(), slopes.data()};
  }

  std::vector<std::vector<Hit>> hits;  // Those that were blended.
  SurfaceImage pixels;
  std::vector<SurfaceSlopes<double>> slopes;
  std::vector<double> areas;  // Of the Gaussians, as SplatGradient::weight.
};

// Fills the slopes, and returns the normal and patch terms.
double ComparePixels(const SurfaceLoss<double>& loss) {
  double total = 0;
  for (int y = 0; y < loss.camera.height; ++y) {
    for (int x = 0; x < loss.camera.width; ++x) total += loss.StartPixel(x, y);
  }
  for (int patch = 0; patch < loss.patch_count(); ++patch) total += loss.AddPatch(patch);
  return total;
}

}  // namespace

SurfaceImage RenderSurface(const std::vector<Parameters>& model, const Shot& shot) {
  return Blended(model, shot).pixels;
}

std::vector<Vec3d> RenderSortedByPixel(const std::vector<Parameters>& model, const Shot& shot) {
  std::vector<Vec3d> image;
  for (std::vector<Hit>& hits : FindHits(model, shot)) {
    std::ranges::sort(hits, std::greater(), &Hit::inverse_depth);
    PixelBlend<double> pixel;
    for (const Hit& hit : hits) {
      if (!pixel.Add(hit.alpha, hit.color)) break;
    }
    image.push_back(pixel.Over(shot.background));
  }
  return image;
}

double MeasureSurface(const std::vector<Parameters>& model, const std::vector<Parameters>& fixed,
                      const Shot& shot, const SurfaceTerms& terms) {
  Blended blended(model, shot);
  const Blended held(fixed, shot);
  const size_t count = blended.pixels.size();
  for (size_t i = 0; i < count; ++i) blended.pixels[i].median = held.pixels[i].median;
  double total = ComparePixels(blended.Loss(shot, terms));
  for (size_t i = 0; i < count; ++i) {
    for (const Hit& hit : blended.hits[i]) {
      const double error = hit.inverse_depth * blended.pixels[i].SurfaceDepth() - 1;
      total += terms.rule.distortion * blended.slopes[i].weight * hit.weight *
               Distortion<double>(error, terms.rule.reach).value;
    }
  }
  for (size_t i = 0; i < model.size(); ++i) {
    Vec3d unused{};
    total += terms.rule.flatten * held.areas[i] / double(count) *
             Thickness(Drawn(model[i]).log_scale, 0.0, unused);
  }
  return total;
}

std::vector<Parameters> SurfaceBackward(const std::vector<Parameters>& model, const Shot& shot,
                                        const SurfaceTerms& terms) {
  Blended blended(model, shot);
  const SurfaceLoss<double> loss = blended.Loss(shot, terms);
  ComparePixels(loss);
  std::vector<FacetGradient<double>> facets(model.size());
  for (int i = 0; i < std::ssize(blended.pixels); ++i) {
    if (!blended.pixels[i].has_surface()) continue;
    SurfacePixelBackward<double> pixel =
        loss.Backward(i % loss.camera.width, i / loss.camera.width);
    std::ranges::reverse(blended.hits[i]);
    for (const Hit& hit : blended.hits[i])
      pixel.Remove(hit.alpha, hit.facet, hit.offset, facets[hit.gaussian]);
  }
  std::vector<Parameters> gradients(model.size());
  for (size_t i = 0; i < model.size(); ++i) {
    if (blended.areas[i] == 0) continue;
    const Gaussian<double> drawn = Drawn(model[i]);
    SplatGradient<double> sums = {.weight = blended.areas[i]};
    const Gaussian<double> gradient = BackwardWithFacet<double>(
        shot.view, drawn, Projection(shot.view, drawn), terms.rule.flatten, facets[i], sums);
    gradients[i].base = SmoothedBackward(model[i].base, model[i].smoothing, sums.q, gradient);
  }
  return gradients;
}

std::vector<Parameters> SomeWall(const Viewpoint<double>& view, int count, double pixels) {
  const Quatd facing = RotationQuaternion(view.camera.rotation.Transposed());
  std::vector<Parameters> wall;
  for (int i = 0; i < count; ++i) {
    Gaussian<double>& gaussian = wall.emplace_back(SomeGaussian(view, pixels, Random(i))).base;
    const Vec3d point = view.camera.ToCamera(gaussian.position);
    const Vec2<double> pixel = view.camera.ToPixel(point);
    const double depth = kWallDepth + 0.2 * point.x / point.z + 0.05 * (point.z - kWallDepth);
    gaussian.position = PointBehind(view, pixel, depth).As<float>().As<double>();
    const Quatd noise = gaussian.rotation;
    const Quatd turned = facing * Quatd{12, noise.x, noise.y, 4 * noise.z} * 0.1;
    for (int k = 0; k < 4; ++k) gaussian.rotation[k] = float(turned[k]);
    gaussian.log_scale.z -= 1.5;
  }
  return wall;
}

std::vector<uint8_t> SomeWaves(int width, int height, double shift) {
  std::vector<uint8_t> rgb;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const double wave =
          std::sin(0.7 * (x + shift) + 0.3 * y) + std::sin(0.5 * y - 0.2 * (x + shift));
      rgb.insert(rgb.end(), 3, uint8_t(128 + 50 * wave));
    }
  }
  return rgb;
}

DepthPlane SomeDepths() {
  constexpr int kWidth = 9, kHeight = 7;
  std::vector<float> inverse_depths(size_t{kWidth} * kHeight);
  for (size_t i = 1; i < inverse_depths.size(); ++i)
    inverse_depths[i] = (1 + 0.04F * std::sin(float(i))) / 3;
  return DepthPlane::Of(kWidth, inverse_depths);
}

Pinhole<float> NeighborOf(const Viewpoint<double>& view, int width, int height) {
  Camera camera = view.camera.Resized(width, height);
  // Moving by 6 pixels' worth and turning back by 4 leaves about 2.
  const Mat3d turn = RotationMatrix(Quatd{2, 0, 4 / camera.fx, 0});
  camera.rotation = turn * camera.rotation;
  camera.translation = turn * (camera.translation + Vec3d{-6, 0.3, 1} * (kWallDepth / camera.fx));
  return camera.As<float>();
}

}  // namespace splatkiln::reference
