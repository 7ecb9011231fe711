#pragma once

#include <memory>

#include "core/backend/backend.h"
#include "core/blocks/culler.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// Draws a model that is too large for the device, by putting there only what each camera sees.
class CullingRenderer final : public Renderer {
 public:
  // `device` outlives this. A view that is too much for it and its `memory_limit` goes to `host`.
  CullingRenderer(Backend& device, size_t memory_limit, std::unique_ptr<Backend> host, Model model,
                  const TrainingFrame& frame);

  absl::StatusOr<Frame> Render(const Camera& camera, const RenderOptions& options) override;
  absl::StatusOr<Score> Compare(const View& view, Vec3f background) override;

 private:
  template <typename Result, typename Use>
  absl::StatusOr<Result> WithPieceInView(const Camera& camera, const Use& use);

  Backend& device_;
  const size_t memory_limit_;
  const std::unique_ptr<Backend> host_;
  const Model model_;
  const TrainingFrame frame_;
  const Culler culler_{model_};
};

}  // namespace splatkiln
