// Cuts a mesh into charts that lie flat without overlap, and packs them into one picture.
#pragma once

#include "core/mesh/mesh.h"
#include "core/mesh/topology.h"

namespace splatkiln::meshing {

inline constexpr int kLargestTexture = 8192;

struct Chart {
  std::vector<uint32_t> faces;
  int left, top, width, height;  // Its own texels, which include a margin of one all round.
};

struct Atlas {
  int width, height;
  std::vector<Chart> charts;
  Unwrapping unwrapping;
};

// `density` is in texels to a unit of length, and is lowered to fit kLargestTexture. The faces must
// be sorted by place.
Atlas MakeAtlas(const Mesh& mesh, const Topology& topology, float density);

}  // namespace splatkiln::meshing
