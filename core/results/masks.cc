#include "core/results/masks.h"

#include <algorithm>

#include "common/parallel.h"
#include "core/model/edits.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

bool Shows(const Photo& photo, Vec2<double> pixel) {
  const size_t at = static_cast<size_t>(pixel.y) * photo.width + static_cast<size_t>(pixel.x);
  return (photo.alpha.empty() || photo.alpha[at] > 0) &&
         (photo.weight.empty() || photo.weight[at] > 0);
}

}  // namespace

bool KeepWithinMasks(const Scene& scene, Model& model) {
  constexpr size_t kMostViews = 48;
  // Enough to outvote a passer-by who is masked, or a mask's ragged edge.
  constexpr double kLeastShown = 0.6;
  std::vector<const View*> masked;
  for (const View& view : scene.train) {
    if (!view.photo.alpha.empty() || !view.photo.weight.empty()) masked.push_back(&view);
  }
  if (2 * masked.size() < scene.train.size()) return false;
  std::vector<std::pair<Camera, HeldPhoto>> voters;
  for (size_t v = 0; v < masked.size(); v += CeilDiv(masked.size(), kMostViews))
    voters.emplace_back(masked[v]->camera, masked[v]->PixelsOrBlur());
  std::vector<uint8_t> kept(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    int framed = 0, shown = 0;
    for (const auto& [camera, photo] : voters) {
      const auto pixel = PixelOf(camera, PositionOf(model, i));
      if (pixel) ++framed;
      if (pixel && Shows(*photo, *pixel)) ++shown;
    }
    kept[i] = shown >= kLeastShown * framed ? 1 : 0;
  });
  const size_t count = std::ranges::count(kept, 1);
  if (count == 0 || count == model.size()) return false;
  KeepIf(model, [&](size_t i) { return kept[i] != 0; });
  return true;
}

}  // namespace splatkiln
