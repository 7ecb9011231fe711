#pragma once

#include <cstdint>
#include <vector>

#include "core/math/camera.h"
#include "core/model/model.h"

namespace splatkiln {

// Finds the Gaussians that a camera may draw. It passes over whole runs of them, so it is fast
// where neighbours in memory are neighbours in space, as they are after training.
class Culler {
 public:
  explicit Culler(const Model& model);  // It outlives this.

  // In rising order. Safe to call from several threads.
  std::vector<uint32_t> InView(const Camera& camera) const;

 private:
  struct Run {
    Vec3f center;
    float reach;
  };

  const Model& model_;
  std::vector<float> reaches_;
  std::vector<Run> runs_;
};

}  // namespace splatkiln
