// Which photos share a lens, and what their tags say of it.
#pragma once

#include "core/capture/capture.h"
#include "core/image/exif.h"
#include "core/posing/mapping/lens_search.h"

namespace splatkiln::posing {

struct LensGuess {
  Cameras cameras;  // Without poses, but for the photos that are held.
  std::vector<LensSource> sources;
  std::vector<bool> held;  // As for MapPhotos.
};

// Photos share a lens if their camera, lens, focal length and size are the same. Those without such
// tags must also be in one folder.
LensGuess GuessLenses(absl::Span<const PhotoInput> inputs, absl::Span<const ExifTags> tags);

// Without the terms and projections that posing does not have.
Optics NearestOptics(const Lens& lens);

// As one of COLMAP's models, for photos of `size`.
absl::StatusOr<Lens> LensOf(const Optics& optics, PhotoSize size);

}  // namespace splatkiln::posing
