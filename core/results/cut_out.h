#pragma once

#include "core/model/subject/subject.h"
#include "core/results/masks.h"

namespace splatkiln {

// Keeps only the subject: what the scene's masks show, and what `cameras` circle. It fails, and
// changes nothing, if neither finds one.
inline absl::Status CutOutOfScene(const Scene& scene, const std::vector<NamedCamera>& cameras,
                                  Vec3d up, Model& model) {
  const bool by_masks = KeepWithinMasks(scene, model);
  const absl::Status by_shape = CutOut(model, cameras, up);
  return by_masks ? absl::OkStatus() : by_shape;
}

}  // namespace splatkiln
