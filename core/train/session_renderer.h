#pragma once

#include <memory>

#include "core/backend/backend.h"
#include "core/backend/renderer.h"
#include "core/model/model.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// Draws a session's model from cameras in the capture's frame.
class SessionRenderer final : public Renderer {
 public:
  SessionRenderer(std::unique_ptr<Session> session, const TrainingFrame& frame, bool antialiased)
      : session_(std::move(session)), frame_(frame), antialiased_(antialiased) {}

  absl::StatusOr<Frame> Render(const Camera& camera, const RenderOptions& options) override;
  absl::StatusOr<Score> Compare(const View& view, Vec3f background) override;

  // For a camera far coarser than those trained on, in which plain splats would swell.
  absl::StatusOr<Frame> RenderSmall(const Camera& camera, const RenderOptions& options);

  Session& session() const { return *session_; }
  const TrainingFrame& frame() const { return frame_; }

 private:
  absl::StatusOr<Frame> Draw(const Viewpoint<float>& viewpoint, const RenderOptions& options);

  std::unique_ptr<Session> session_;
  TrainingFrame frame_;
  bool antialiased_;
};

// Puts a finished model on the backend, which must outlive the renderer.
absl::StatusOr<std::unique_ptr<SessionRenderer>> OpenRenderer(Backend& backend, Model model);

}  // namespace splatkiln
