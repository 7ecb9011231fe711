// Chooses the frame of found poses: upright, centred on the subject, and on the map where GPS
// allows.
#pragma once

#include <functional>

#include "core/capture/scene.h"
#include "core/model/edits.h"
#include "core/posing/gps.h"
#include "core/posing/mapping/sparse_map.h"

namespace splatkiln::posing {

// Up becomes -y. Without GPS, the first photo faces along z and the subject is five units away.
std::optional<Georeference> SetFrame(absl::Span<const ExifTags> photos, const Places& places,
                                     SparseMap& map);

struct GivenFrame {
  splatkiln::Similarity turn;  // About the origin. It scales only where GPS gives metres.
  // For the point of the scene that becomes the origin. Empty without such GPS.
  std::function<Georeference(Vec3d)> georeference;
};

// The same choice for a capture that came with poses, by its training photos and their model.
GivenFrame FrameOfGivenPoses(const Scene& scene, const Model& model);

}  // namespace splatkiln::posing
