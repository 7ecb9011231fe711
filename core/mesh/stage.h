// The frame that meshing works in, and the depth maps that it starts from.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend/renderer.h"
#include "core/math/fusion.h"
#include "core/model/subject/subject.h"

namespace splatkiln::meshing {

// Hears what begins or goes on. Its error ends the work.
using OnProgress = std::function<absl::Status(std::string_view activity, int done, int total)>;

// A view, which outlives the meshing, and its camera in the model's frame.
struct Shot {
  Camera camera;
  const View* view;
};

struct DepthMap {
  Pinhole<float> camera;  // On the stage.
  std::vector<DepthPixel> pixels;
  HeldPhoto photo;  // Of the same view, and no smaller.

  DepthView view() const { return {camera, pixels.data()}; }
  Vec3f PointAt(int x, int y) const;  // On the stage.
};

struct Stage {
  Similarity from_model;  // Takes what deserves the finest voxels into the unit ball.
  float reach;            // What lies farther from the origin is left out.
  Vec3f up;
  float floor;  // The subject's lowest height.
  std::vector<DepthMap> maps;
};

// Draws the depth of an even choice of the shots, reduced to `most_pixels` in all. With `alone`, a
// ray that meets nothing proves that space is empty. Otherwise it may have missed a dark wall.
absl::StatusOr<Stage> SetStage(Renderer& renderer, const std::vector<Shot>& shots,
                               const Subject& subject, bool alone, size_t most_pixels,
                               const OnProgress& on_progress);

// The finest lattice that the depth maps' pixels and their agreement bear out.
struct Fineness {
  float voxel, least_truncation;
  float photo_pixel;  // What a pixel of a photo covers. All three hold within the unit ball.
};
absl::StatusOr<Fineness> MeasureFineness(const Stage& stage);

}  // namespace splatkiln::meshing
