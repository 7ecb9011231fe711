// Rendering, the loss and their gradients by brute force in double: every splat at every pixel,
// straight from core/math. Finite differences check this, and this checks the backends.
#pragma once

#include <array>
#include <vector>

#include "core/math/blend.h"
#include "core/math/look.h"
#include "core/math/random.h"
#include "core/math/spherical_harmonics.h"

namespace splatkiln::reference {

inline constexpr int kBaseParameters = 14;
inline constexpr int kParameters = kBaseParameters + 3 * (kMaxShCount - 1);

// All of one Gaussian's parameters, or their gradients.
struct Parameters {
  Gaussian<double> base;
  std::array<Vec3d, kMaxShCount - 1> higher_sh;
  double smoothing = 0;  // The 3D filter's variance, which is not learnt.

  // Position, opacity, rotation, scale, constant band, higher bands.
  double& operator[](int index);
  double operator[](int index) const { return Parameters(*this)[index]; }
};

struct Shot {
  Viewpoint<double> view;
  Vec3d background;
  int sh_degree;
  bool escapes_clamps = false;
  std::vector<Vec2<float>> shifts;  // Of each pixel's sample from its centre. Empty: none.
};

struct Picture {
  std::vector<Vec3d> color;
  std::vector<double> alpha, depth;
};

struct Loss {
  double value;
  std::vector<double> ssim;  // Of each pixel: the mean of its channels.
  std::vector<Vec3d> d_color;
};

struct Gradients {
  std::vector<Parameters> parameters;
  std::vector<SplatGradient<double>> splats;
};

// A Gaussian beyond the near plane, as the shot sees it.
struct Layer {
  size_t index;
  double depth;
  Falloff<double> falloff;
  Vec3d color;
};

std::vector<Layer> FrontToBack(const std::vector<Parameters>& model, const Shot& shot);
Picture Render(const std::vector<Parameters>& model, const Shot& shot);
Loss MeasureLoss(const std::vector<Vec3d>& render, const std::vector<PhotoSample>& photo, int width,
                 double ssim_weight, bool escapes_clamp = false,
                 const std::vector<LookSample>& look = {});
Gradients Backward(const std::vector<Parameters>& model, const Shot& shot, const Loss& loss);

// A tilted camera with unequal focal lengths and an off-centre principal point.
Viewpoint<double> SomeViewpoint(int width, int height);
// The point at `depth` behind `pixel`.
Vec3d PointBehind(const Viewpoint<double>& view, Vec2<double> pixel, double depth);
// A Gaussian in sight whose axes measure about `pixels`. Floats hold its values exactly, and half
// floats its higher bands.
Parameters SomeGaussian(const Viewpoint<double>& view, double pixels, Random random);

}  // namespace splatkiln::reference
