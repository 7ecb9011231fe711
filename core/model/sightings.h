// How a model's Gaussians are likely to be seen, so that a lossy format can spend its bits there.
#pragma once

#include <vector>

#include "core/model/cameras.h"
#include "core/model/model.h"

namespace splatkiln {

struct Sighting {
  float prominence = 0;          // About how much of a picture the Gaussian colours. Positive.
  ShValues<float> mean_basis{};  // Over the directions that it is seen along; zero if unknown.
};

class Sightings {
 public:
  // Without cameras, the model is taken to be seen from near its middle. It must outlive this.
  Sightings(const Model& model, const std::vector<NamedCamera>& cameras);

  Sighting Of(size_t gaussian) const;

 private:
  struct Eye {
    Pinhole<float> camera;
    Vec3f center;
  };

  const Model& model_;
  std::vector<Eye> eyes_;
  Vec3f middle_;
  float radius_;
};

}  // namespace splatkiln
