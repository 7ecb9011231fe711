#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/scene/scene.h"
#include "core/train/renderer.h"

namespace splatkiln {

struct ViewScore {
  std::string name;
  Score score;
  std::optional<double> lpips;
};

struct Evaluation {
  std::vector<ViewScore> views;  // In the order given. Empty: nothing was scored.
  Score mean;
  std::optional<double> mean_lpips;
};

absl::StatusOr<Evaluation> Evaluate(Renderer& renderer, absl::Span<const View> views,
                                    Vec3f background);

}  // namespace splatkiln
