#include "tests/math/reference.h"

#include <algorithm>

#include "core/math/loss.h"
#include "core/math/smoothing.h"

namespace splatkiln::reference {

std::vector<Layer> FrontToBack(const std::vector<Parameters>& model, const Shot& shot) {
  std::vector<Layer> layers;
  for (size_t i = 0; i < model.size(); ++i) {
    const Gaussian<double> gaussian = Smoothed(model[i].base, model[i].smoothing);
    const Splat<double> splat = Projection(shot.view, gaussian).splat();
    if (splat.depth <= shot.view.near) continue;
    const ShValues<double> basis = ShBasis(Normalized(gaussian.position - shot.view.center));
    Vec3d color{};
    for (int c = 0; c < 3; ++c) {
      double sum = ColorFromDc(gaussian.dc[c]);
      for (int k = 1; k < ShCount(shot.sh_degree); ++k) {
        sum += basis[k] * model[i].higher_sh[k - 1][c];
      }
      color[c] = std::max(sum, 0.0);
    }
    layers.push_back({i, splat.depth, Falloff<double>::Of(splat), color});
  }
  std::stable_sort(layers.begin(), layers.end(),
                   [](const Layer& a, const Layer& b) { return a.depth < b.depth; });
  return layers;
}

namespace {

struct BlendedPixel {
  Vec2<double> center;
  PixelBlend<double> blend;
  double weighted_depth = 0;
  std::vector<const Layer*> layers;
};

BlendedPixel BlendPixel(const std::vector<Layer>& layers, int index, const Shot& shot) {
  const auto [row, column] = std::div(index, shot.view.camera.width);
  const Vec2<float> shift = shot.shifts.empty() ? Vec2<float>{} : shot.shifts[index];
  BlendedPixel pixel = {.center = {column + 0.5 + shift.x, row + 0.5 + shift.y}};
  for (const Layer& layer : layers) {
    const double alpha = Alpha(layer.falloff, pixel.center);
    if (alpha == 0) continue;
    const double weight = alpha * pixel.blend.transmittance;
    if (!pixel.blend.Add(alpha, layer.color)) break;
    pixel.weighted_depth += weight * layer.depth;
    pixel.layers.push_back(&layer);
  }
  return pixel;
}

// Calls visit(pixel, weight) over the window around pixel `center`.
void VisitWindow(int center, int width, int height, const auto& visit) {
  const auto [row, column] = std::div(center, width);
  for (int y = std::max(row - kSsimRadius, 0); y <= std::min(row + kSsimRadius, height - 1); ++y) {
    const auto down = SsimWindow<double>(y - row);
    for (int x = std::max(column - kSsimRadius, 0); x <= std::min(column + kSsimRadius, width - 1);
         ++x) {
      visit(y * width + x, down * SsimWindow<double>(x - column));
    }
  }
}

}  // namespace

double& Parameters::operator[](int index) {
  if (index < 3) return base.position[index];
  if (index == 3) return base.opacity_logit;
  if (index < 8) return base.rotation[index - 4];
  if (index < 11) return base.log_scale[index - 8];
  if (index < kBaseParameters) return base.dc[index - 11];
  return higher_sh[(index - kBaseParameters) / 3][(index - kBaseParameters) % 3];
}

Picture Render(const std::vector<Parameters>& model, const Shot& shot) {
  const Camera& camera = shot.view.camera;
  const std::vector<Layer> layers = FrontToBack(model, shot);
  Picture picture;
  for (int i = 0; i < camera.width * camera.height; ++i) {
    const BlendedPixel pixel = BlendPixel(layers, i, shot);
    const double alpha = 1 - pixel.blend.transmittance;
    picture.color.push_back(pixel.blend.Over(shot.background));
    picture.alpha.push_back(alpha);
    picture.depth.push_back(alpha > 0 ? pixel.weighted_depth / alpha : 0);
  }
  return picture;
}

Loss MeasureLoss(const std::vector<Vec3d>& render, const std::vector<PhotoSample>& photo, int width,
                 double ssim_weight, bool escapes_clamp, const std::vector<LookSample>& look) {
  const int pixels = int(render.size()), height = pixels / width;
  const double share = 1.0 / 3 / pixels;
  Loss loss = {0, std::vector<double>(pixels), std::vector<Vec3d>(pixels)};
  for (int c = 0; c < 3; ++c) {
    std::vector<Residual<double>> residuals(pixels);
    for (int i = 0; i < pixels; ++i) {
      const LookSample seen = look.empty() ? LookSample() : look[i];
      residuals[i] = MakeExposedResidual<double>(render[i][c], seen.gain[c], photo[i].color[c],
                                                 photo[i].weight * seen.weight, escapes_clamp);
    }
    std::vector<SsimSlopes<double>> slopes(pixels);
    for (int i = 0; i < pixels; ++i) {
      WindowMeans<double> means{};
      VisitWindow(i, width, height, [&](int j, double weight) {
        means.sum += weight * residuals[j].sum;
        means.sum_squared += weight * Square(residuals[j].sum);
        means.difference += weight * residuals[j].difference;
        means.difference_squared += weight * Square(residuals[j].difference);
      });
      const SsimTerm<double> ssim = Ssim(means);
      slopes[i] = ssim.slopes;
      loss.value += share * PixelLoss(residuals[i].difference, ssim.value, ssim_weight);
      loss.ssim[i] += ssim.value / 3;
    }
    for (int i = 0; i < pixels; ++i) {
      SsimSlopes<double> blurred{};
      VisitWindow(i, width, height, [&](int j, double weight) {
        blurred.constant += weight * slopes[j].constant;
        blurred.per_sum += weight * slopes[j].per_sum;
        blurred.per_difference += weight * slopes[j].per_difference;
      });
      const auto [sum, difference, gain] = residuals[i];
      loss.d_color[i][c] = share * gain * PixelLossBackward(sum, difference, blurred, ssim_weight);
    }
  }
  return loss;
}

Gradients Backward(const std::vector<Parameters>& model, const Shot& shot, const Loss& loss) {
  const std::vector<Layer> layers = FrontToBack(model, shot);
  Gradients gradients;
  gradients.parameters.resize(model.size());
  gradients.splats.resize(model.size());
  for (size_t i = 0; i < loss.d_color.size(); ++i) {
    BlendedPixel pixel = BlendPixel(layers, int(i), shot);
    PixelBlendBackward<double> backward = {loss.d_color[i], pixel.blend.transmittance,
                                           Dot(loss.d_color[i], shot.background)};
    std::ranges::reverse(pixel.layers);
    for (const Layer* layer : pixel.layers) {
      const Vec2<double> mean = layer->falloff.mean;
      backward.Remove(Alpha(layer->falloff, pixel.center), layer->color,
                      {pixel.center.x - mean.x, pixel.center.y - mean.y},
                      gradients.splats[layer->index]);
    }
  }
  for (const Layer& layer : layers) {
    const Parameters& value = model[layer.index];
    SplatGradient<double>& splat = gradients.splats[layer.index];
    splat.color = ColorClampBackward(layer.color, splat.color, shot.escapes_clamps);
    Parameters& gradient = gradients.parameters[layer.index];
    const Gaussian<double> drawn = Smoothed(value.base, value.smoothing);
    gradient.base =
        SmoothedBackward(value.base, value.smoothing, splat.q,
                         Projection(shot.view, drawn).Backward(shot.view, drawn, splat));
    gradient.base.dc = splat.color * kSh0;
    const Vec3d ray = value.base.position - shot.view.center;
    const ShValues<double> basis = ShBasis(Normalized(ray));
    ShValues<double> d_basis{};
    for (int k = 1; k < ShCount(shot.sh_degree); ++k) {
      gradient.higher_sh[k - 1] = splat.color * basis[k];
      d_basis[k] = Dot(splat.color, value.higher_sh[k - 1]);
    }
    gradient.base.position += ShBasisBackward(ray, d_basis);
  }
  return gradients;
}

Viewpoint<double> SomeViewpoint(int width, int height) {
  const double focal = std::max(width, height);
  const Camera camera = {width,
                         height,
                         focal,
                         focal * 1.125,
                         width * 0.5 + 1.25,
                         height * 0.5 - 0.75,
                         RotationMatrix(Quatd{0.9, 0.2, -0.3, 0.1}),
                         {0.125, -0.25, 1}};
  return {camera, camera.Center(), 0.05, kDilation, false};
}

Vec3d PointBehind(const Viewpoint<double>& view, Vec2<double> pixel, double depth) {
  const Camera& camera = view.camera;
  const Vec3d ray = {(pixel.x - camera.cx) / camera.fx, (pixel.y - camera.cy) / camera.fy, 1};
  return view.center + camera.rotation.TransposeTimes(ray * depth);
}

Parameters SomeGaussian(const Viewpoint<double>& view, double pixels, Random random) {
  Parameters result{};
  for (int i = 0; i < kParameters; ++i) {
    result[i] = random.Fork(i).Normal() * (i < kBaseParameters ? 1.0 : 0.15);
  }
  const Vec3d place = random.Fork(kParameters).Uniform3().As<double>();
  const double depth = 1 + place.z;
  result.base.position =
      PointBehind(view, {place.x * view.camera.width, place.y * view.camera.height}, depth);
  result.base.log_scale =
      result.base.log_scale * 0.5 + Vec3d{1, 1, 1} * std::log(pixels * depth / view.camera.fx);
  for (int i = 0; i < kParameters; ++i) {
    const int bits = i < kBaseParameters ? 18 : 10;
    result[i] = std::ldexp(std::rint(std::ldexp(result[i], bits)), -bits);
  }
  return result;
}

}  // namespace splatkiln::reference
