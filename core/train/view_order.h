// Which view each step trains on.
#pragma once

#include <vector>

#include "core/capture/scene.h"
#include "core/math/random.h"

namespace splatkiln {

// Each pass shuffles the views anew, and takes each `repeats` times. A view comes again within
// kMostStepsBetweenRepeats, so that a small cache can keep its photo, and not much sooner, so that
// the optimiser's momentum has forgotten it.
class ViewOrder {
 public:
  static constexpr int kMostRepeats = 4, kMostStepsBetweenRepeats = 25;

  ViewOrder(int views, int repeats, Random random)
      : repeats_(repeats), random_(random), shuffled_(views) {}

  int At(int step);  // Steps count from 1.
  int steps_per_pass() const { return repeats_ * int(shuffled_.size()); }

 private:
  int repeats_;
  Random random_;
  std::vector<int> shuffled_;
  int shuffled_pass_ = -1;
};

// A GPU's steps are faster than the host decodes photos, so the more of them are decoded on demand,
// the more steps each must serve.
int RepeatsToHideDecoding(const Scene& scene, int iterations);

}  // namespace splatkiln
