// Surfaces, their terms and the order along each ray by brute force in double, as reference.h has
// the rest.
#pragma once

#include <vector>

#include "core/image/photo.h"
#include "core/math/surface_loss.h"
#include "tests/math/reference.h"

namespace splatkiln::reference {

using SurfaceImage = std::vector<SurfacePixel<double>>;

SurfaceImage RenderSurface(const std::vector<Parameters>& model, const Shot& shot);
// Sorts all the splats anew for each pixel.
std::vector<Vec3d> RenderSortedByPixel(const std::vector<Parameters>& model, const Shot& shot);

struct SurfaceTerms {
  SurfaceRule rule;
  PhotoBytes photo, neighbor;
};

// What carries no gradient is taken from the model `fixed`.
double MeasureSurface(const std::vector<Parameters>& model, const std::vector<Parameters>& fixed,
                      const Shot& shot, const SurfaceTerms& terms);
std::vector<Parameters> SurfaceBackward(const std::vector<Parameters>& model, const Shot& shot,
                                        const SurfaceTerms& terms);

// Flattish Gaussians of about `pixels` that roughly tile a tilted wall, at a depth of about 1.5.
std::vector<Parameters> SomeWall(const Viewpoint<double>& view, int count, double pixels);
// Grey waves. With a shift of 2.5 or so, they are what NeighborOf sees of that wall.
std::vector<uint8_t> SomeWaves(int width, int height, double shift);
// Near those of that wall in a frame whose unit is 2, with a hole.
DepthPlane SomeDepths();
Pinhole<float> NeighborOf(const Viewpoint<double>& view, int width, int height);

}  // namespace splatkiln::reference
