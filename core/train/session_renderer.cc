#include "core/train/session_renderer.h"

#include "common/status_macros.h"

namespace splatkiln {

absl::StatusOr<Frame> SessionRenderer::Render(const Camera& camera, const RenderOptions& options) {
  return Draw(frame_.Enter(camera, antialiased_), options);
}

absl::StatusOr<Frame> SessionRenderer::RenderSmall(const Camera& camera,
                                                   const RenderOptions& options) {
  return Draw(frame_.Enter(camera, /*antialiased=*/true), options);
}

absl::StatusOr<Frame> SessionRenderer::Draw(const Viewpoint<float>& viewpoint,
                                            const RenderOptions& options) {
  ASSIGN_OR_RETURN(Frame frame, session_->Render(viewpoint, options));
  for (float& depth : frame.depth) depth *= float(frame_.unit());
  for (float& depth : frame.surface_depth) depth *= float(frame_.unit());
  return frame;
}

absl::StatusOr<Score> SessionRenderer::Compare(const View& view, Vec3f background) {
  return session_->Compare(frame_.Enter(view.camera, antialiased_), view.photo, background);
}

absl::StatusOr<std::unique_ptr<SessionRenderer>> OpenRenderer(Backend& backend, Model model) {
  const TrainingFrame frame = TrainingFrame::Of(model);
  const Checkpoint state = {.values = frame.Enter(std::move(model))};
  ASSIGN_OR_RETURN(auto session, backend.Open(state, {}));
  RETURN_IF_ERROR(session->Refine({}));
  return std::make_unique<SessionRenderer>(std::move(session), frame, state.values.antialiased);
}

}  // namespace splatkiln
