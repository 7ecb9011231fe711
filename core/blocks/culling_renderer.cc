#include "core/blocks/culling_renderer.h"

#include <utility>

#include "common/status_macros.h"
#include "core/model/edits.h"
#include "core/train/session_renderer.h"

namespace splatkiln {

CullingRenderer::CullingRenderer(Backend& device, size_t memory_limit,
                                 std::unique_ptr<Backend> host, Model model,
                                 const TrainingFrame& frame)
    : device_(device),
      memory_limit_(memory_limit),
      host_(std::move(host)),
      model_(std::move(model)),
      frame_(frame) {}

template <typename Result, typename Use>
absl::StatusOr<Result> CullingRenderer::WithPieceInView(const Camera& camera, const Use& use) {
  const Checkpoint state = {.values = frame_.Enter(Picked(model_, culler_.InView(camera)))};
  const auto use_on = [&](Backend& backend, size_t memory_limit) -> absl::StatusOr<Result> {
    ASSIGN_OR_RETURN(auto session, backend.Open(state, {.memory_limit = memory_limit}));
    SessionRenderer renderer(std::move(session), frame_, model_.antialiased);
    return use(renderer);
  };
  absl::StatusOr<Result> result = use_on(device_, memory_limit_);
  if (absl::IsResourceExhausted(result.status())) return use_on(*host_, 0);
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
