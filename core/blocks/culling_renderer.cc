#include "core/blocks/culling_renderer.h"

#include <utility>

#include "common/status_macros.h"
#include "core/blocks/pieces.h"
#include "core/train/session_renderer.h"

namespace splatkiln {

CullingRenderer::CullingRenderer(std::vector<Backend*> backends, size_t memory_limit, Model model,
                                 const TrainingFrame& frame)
    : backends_(std::move(backends)),
      memory_limit_(memory_limit),
      model_(std::move(model)),
      frame_(frame) {}

template <typename Result, typename Use>
absl::StatusOr<Result> CullingRenderer::WithPieceInView(const Camera& camera, const Use& use) {
  const Checkpoint state = {.values = frame_.Enter(PieceOf(model_, culler_.InView(camera)))};
  absl::StatusOr<Result> result;
  for (size_t i = 0; i < backends_.size(); ++i) {
    result = [&]() -> absl::StatusOr<Result> {
      ASSIGN_OR_RETURN(auto session,
                       backends_[i]->Open(state, {.memory_limit = i == 0 ? memory_limit_ : 0}));
      SessionRenderer renderer(std::move(session), frame_, model_.antialiased);
      return use(renderer);
    }();
    if (!absl::IsResourceExhausted(result.status())) break;
  }
  return result;
}

absl::StatusOr<Frame> CullingRenderer::Render(const Camera& camera, const RenderOptions& options) {
  return WithPieceInView<Frame>(camera,
                                [&](Renderer& piece) { return piece.Render(camera, options); });
}

absl::StatusOr<Score> CullingRenderer::Compare(const View& view, Vec3f background) {
  return WithPieceInView<Score>(view.camera,
                                [&](Renderer& piece) { return piece.Compare(view, background); });
}

}  // namespace splatkiln
