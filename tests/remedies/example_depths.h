// The generated scene's true depths, shared by the tests and the benchmark.
#pragma once

#include <string>
#include <vector>

#include "core/example/example_scene.h"
#include "core/remedies/depth_maps.h"

namespace splatkiln {

enum class DepthKind {
  kInverse,      // As a network writes it: stretched over the whole range in each map.
  kMillimetres,  // As a sensor does, with the world's unit as a metre.
};

// For a capture in the world's own frame.
DepthMapOf ExampleDepthMaps(const ExampleOptions& options, DepthKind kind);

std::string GreyPng(const GreyImage& image);  // Of 16 bits.

// How far the points are from the surface that `camera` sees them on, as shares of its distance.
std::vector<double> DepthErrors(const Camera& camera, absl::Span<const SeedPoint> points);

}  // namespace splatkiln
