#include "core/blocks/pieces.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "common/parallel.h"
#include "core/blocks/culler.h"
#include "core/math/activation.h"
#include "core/model/edits.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

void CopyGaussian(const Model& from, size_t source, Model& to, size_t target) {
  to.position[target] =
      (from.position[source].As<double>() + (from.offset - to.offset)).As<float>();
  to.log_scale[target] = from.log_scale[source];
  to.rotation[target] = from.rotation[source];
  to.opacity_logit[target] = from.opacity_logit[source];
  std::copy_n(&from.sh[source * from.sh_count()], from.sh_count(), &to.sh[target * to.sh_count()]);
}

}  // namespace

void AddPieces(std::vector<Model> pieces, Model& whole) {
  size_t first = whole.size(), count = first;
  for (const Model& piece : pieces) count += piece.size();
  whole.Resize(count);
  for (Model& piece : pieces) {
    ParallelFor(piece.size(), [&](size_t i) { CopyGaussian(piece, i, whole, first + i); });
    first += std::exchange(piece, {}).size();
  }
}

void KeepWithin(const Region<double>& region, Model& model) {
  KeepIf(model, [&](size_t i) { return region.Contains(PositionOf(model, i)); });
}

void KeepInView(absl::Span<const View> views, Model& model) {
  const Culler culler(model);
  std::vector<std::atomic<bool>> seen(model.size());
  const auto look = [&](size_t view) {
    for (const uint32_t i : culler.InView(views[view].camera))
      seen[i].store(true, std::memory_order_relaxed);
  };
  ParallelFor(views.size(), look, /*grain=*/1);
  KeepIf(model, [&](size_t i) { return seen[i].load(); });
}

void KeepStrongest(size_t count, Model& model) {
  if (model.size() <= count) return;
  std::vector<float> cover(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    const Vec3f axes = model.log_scale[i];
    cover[i] = Sigmoid(model.opacity_logit[i]) *
               std::exp(axes.x + axes.y + axes.z + MaxComponent(-axes));  // The two longest.
  });
  const std::vector<uint8_t> kept = MarkHighest(cover, count);
  KeepIf(model, [&](size_t i) { return kept[i] != 0; });
}

}  // namespace splatkiln
