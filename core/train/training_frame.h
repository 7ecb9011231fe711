#pragma once

#include "core/capture/scene.h"
#include "core/math/camera.h"
#include "core/math/projection.h"
#include "core/model/model.h"

namespace splatkiln {

// Backends work in a frame of their own, recentred and rescaled in double, so that a capture's
// units and origin do not matter. Checkpoints are in it, so how it follows from a scene is part of
// their format.
class TrainingFrame {
 public:
  // Centred on the cameras; its unit is the paper's scene extent.
  static TrainingFrame Of(const Scene& scene);
  // For drawing a model whose capture is not known.
  static TrainingFrame Of(const Model& model);

  Model Enter(Model model) const;
  Model Leave(Model model) const;
  Viewpoint<float> Enter(const Camera& camera, bool antialiased) const;
  Region<float> Enter(const Region<double>& region) const;

  double unit() const { return unit_; }  // In capture units.
  // Whether the near plane of common viewers would cut into the subject, enlarged by `scale`.
  bool TooSmallForViewers(double scale) const {
    return kViewerNearPlane > scale * subject_distance_ / 2;
  }

 private:
  Vec3d origin_{};
  double unit_ = 1;
  double near_ = kViewerNearPlane;  // In capture units.
  double subject_distance_ = 1;     // Likewise.
};

// The paper's scene extent: a little more than the farthest camera's distance from their mean.
double CameraExtent(const Scene& scene);

}  // namespace splatkiln
