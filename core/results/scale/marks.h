// From a pixel that a user has marked in a photo to the ray that it stands for.
#pragma once

#include "absl/status/statusor.h"
#include "common/known_length.h"
#include "core/capture/scene.h"

namespace splatkiln {

// It holds while the view's pose is corrected. The scene must outlive it.
struct Sight {
  const View* view;
  Vec3d direction;  // A unit vector in the view's axes.
};

// INVALID_ARGUMENT for marks that no model could make sense of.
absl::StatusOr<std::array<Sight, 2>> FindSights(const Scene& scene, const KnownLength& known);

}  // namespace splatkiln
