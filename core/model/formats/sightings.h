// How a model's Gaussians are likely to be seen, so that a lossy format can spend its bits there.
#pragma once

#include <span>
#include <vector>

#include "core/model/cameras.h"
#include "core/model/edits.h"
#include "core/model/model.h"

namespace splatkiln {

struct Sighting {
  float prominence = 0;  // How much its view-dependent colour matters. Positive.
  float spread = 0;      // Of the directions that it is seen along: about 1 for all. Positive.
  ShValues<float> mean_basis{};  // Over the directions that it is seen along; zero if unknown.
};

class Sightings {
 public:
  // Without cameras, the model is taken to be seen from near its middle. It must outlive this.
  Sightings(const Model& model, const std::vector<NamedCamera>& cameras);

  // Of the Gaussians from `first` on.
  void Find(size_t first, std::span<Sighting> sightings) const;

  // Rows r for which the sum of Dot(r, e)^2 is how much an error e in the higher SH typically
  // varies from view to view. Most captures cover few directions, so many errors never show.
  ShMatrix ErrorMetric() const;

  struct Eye {
    Pinhole<float> camera;
    Vec3f center;
  };

 private:
  // From the sums over the eyes that have it in view: of their weights, and their weighted bases.
  Sighting Conclude(size_t gaussian, float closeness, const ShValues<float>& bases) const;

  ShMatrix ScatterOfBases(size_t gaussian) const;  // About their mean, over those eyes.

  const Model& model_;
  std::vector<Eye> eyes_;
  Vec3f middle_;
  float radius_;
};

}  // namespace splatkiln
