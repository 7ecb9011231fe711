// Which photos paint which part of a mesh.
//
// Each vertex weighs its few best photos, and a point of a face mixes its corners' weights. So the
// colour has no step at any edge, whichever charts meet there.
#pragma once

#include "absl/container/inlined_vector.h"
#include "core/mesh/mesh.h"
#include "core/mesh/stage.h"
#include "core/mesh/topology.h"

namespace splatkiln::meshing {

class Palette {
 public:
  // What paints one face.
  struct Brush {
    struct Source {
      uint32_t map;
      Vec3f weights;  // At the corners.
    };
    Face face;
    absl::InlinedVector<Source, 9> sources;
  };

  // `mesh` is on the stage. A photo shows a point if its depth is within `tolerance` of it.
  Palette(const Mesh& mesh, const Topology& topology, const Stage& stage, float tolerance);

  // Colours are from 0 to 255. A vertex that no photo shows takes its neighbours'.
  const std::vector<Vec3f>& vertex_colors() const { return colors_; }
  Brush BrushFor(const Face& face) const;
  // `shares` are the corners' weights, and may lie a little outside the face.
  Vec3f Paint(const Brush& brush, Vec3f shares) const;

 private:
  static constexpr int kSources = 3;
  struct Sighting {
    uint32_t map;
    float weight;
    Vec3f color;  // With its photo's gain.
  };
  using Sightings = std::vector<Sighting>;

  Sighting Look(uint32_t map, Vec3f point, float tolerance) const;
  void LookFromAll(Vec3f point, Vec3f normal, Sightings& sightings) const;
  void EvenOutExposure(const std::vector<Vec3f>& normals);
  void Choose(size_t vertex, Sightings& sightings);
  void SpreadColors(const Topology& topology);

  const Mesh& mesh_;
  const Stage& stage_;
  const float tolerance_;
  std::vector<Vec3f> gains_;  // For each map.
  std::vector<std::array<std::pair<uint32_t, float>, kSources>> weights_;
  std::vector<Vec3f> colors_;
};

}  // namespace splatkiln::meshing
