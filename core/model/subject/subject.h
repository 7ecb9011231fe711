// What a model is of, and how it stands. Coordinates include the model's offset.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "core/model/cameras.h"
#include "core/model/edits.h"

namespace splatkiln {

enum class Setting : uint8_t {
  kAlone,       // An object with nothing about it, to be seen from any distance.
  kSurrounded,  // An object in a scene, which is clear only as far out as the cameras stood.
  kRoom,        // A space, seen from within.
  kLand,        // Seen from above.
};

struct Subject {
  Setting setting = Setting::kAlone;
  Vec3d up;
  Vec3d low, high;  // The corners of its box along the model's axes.
  // A cylinder about `up` that holds it.
  Vec3d center;
  double radius = 0, half_height = 0;
  std::vector<Vec3d> points;    // A sample of its Gaussians, with a few strays.
  std::vector<Camera> cameras;  // As they were held, so that their pictures are upright.

  // Turns `up` to the viewers' own, and puts `center` at the origin.
  Similarity Upright() const;
};

// There may be no cameras. `up` is for a caller that knows it.
Subject FindSubject(const Model& model, const std::vector<NamedCamera>& cameras,
                    std::optional<Vec3d> up = std::nullopt);

// For a model that was cut out, all of which is its subject.
Subject AsAlone(Subject subject, const Model& model);

// Keeps only what the cameras circle. If they circle nothing, it fails and changes nothing.
absl::Status CutOut(Model& model, const std::vector<NamedCamera>& cameras, Vec3d up);

}  // namespace splatkiln
