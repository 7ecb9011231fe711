#pragma once

#include <memory>
#include <vector>

#include "core/backend/backend.h"
#include "core/blocks/culler.h"
#include "core/train/training_frame.h"

namespace splatkiln {

// Draws a model that is too large for the device, by putting there only what each camera sees.
class CullingRenderer final : public Renderer {
 public:
  // A view that is too much for one of the `backends` goes to the next. They outlive this.
  CullingRenderer(std::vector<Backend*> backends, size_t memory_limit, Model model,
                  const TrainingFrame& frame);

  absl::StatusOr<Frame> Render(const Camera& camera, const RenderOptions& options) override;
  absl::StatusOr<Score> Compare(const View& view, Vec3f background) override;

 private:
  template <typename Result, typename Use>
  absl::StatusOr<Result> WithPieceInView(const Camera& camera, const Use& use);

  const std::vector<Backend*> backends_;
  const size_t memory_limit_;  // Of the first.
  const Model model_;
  const TrainingFrame frame_;
  const Culler culler_{model_};
};

}  // namespace splatkiln
