#include "core/train/view_order.h"

#include <algorithm>
#include <numeric>

namespace splatkiln {

int ViewOrder::At(int step) {
  const int pass = (step - 1) / steps_per_pass(), place = (step - 1) % steps_per_pass();
  if (pass != shuffled_pass_) {
    const Random random = random_.Fork(pass);
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    std::ranges::sort(shuffled_, {}, [&](int view) { return random.Fork(view).Bits(); });
    shuffled_pass_ = pass;
  }
  // Steps take turns among `repeats_` readers of that list, each `lag` views behind the one before.
  const int lag = (kMostStepsBetweenRepeats - 1) / repeats_, views = int(shuffled_.size());
  const int behind = place % repeats_ * lag % views;
  return shuffled_[(place / repeats_ - behind + views) % views];
}

int RepeatsToHideDecoding(const Scene& scene, int iterations) {
  constexpr int kFewestPasses = 5;  // Growth and the cooldown each need whole ones.
  const int views = int(scene.train.size());
  const auto on_demand =
      std::ranges::count_if(scene.train, [](const View& view) { return view.source != nullptr; });
  const int wanted = int(CeilDiv<int64_t>(ViewOrder::kMostRepeats * on_demand, views));
  return std::max(1, std::min(wanted, iterations / views / kFewestPasses));
}

}  // namespace splatkiln
