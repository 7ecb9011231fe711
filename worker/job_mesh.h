// A job's mesh, whether it follows training or is the whole job.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/capture/scene.h"
#include "core/model/cameras.h"
#include "core/model/model.h"
#include "worker/job.h"
#include "worker/metrics_json.h"

namespace splatkiln {

struct MeshSource {
  const Model& model;
  const std::vector<View>& views;    // Only their photos count.
  std::vector<NamedCamera> cameras;  // For each view, in the model's frame.
  std::optional<Vec3d> up;           // If it is known.
  bool is_cut_out = false;
};

using CaptionedPictures = std::vector<std::pair<std::string, Photo>>;

// Writes the mesh's files as the job's options say, and returns pictures of it. It takes the
// device, and has released it by the time that it succeeds.
absl::StatusOr<CaptionedPictures> WriteJobMesh(Job& job, const MeshSource& source,
                                               JobMetrics& metrics);

}  // namespace splatkiln
