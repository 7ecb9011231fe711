// GPS fixes as positions in metres, and the fit of cameras to them.
#pragma once

#include <optional>
#include <vector>

#include "core/image/exif.h"
#include "core/posing/geometry/algebra.h"
#include "core/posing/summary.h"

namespace splatkiln::posing {

// Fixes err together for minutes, so no more than these count as independent.
inline constexpr double kMaxIndependentFixes = 25;

// x is east, y down and z north, from a spot among the fixes.
class Places {
 public:
  explicit Places(absl::Span<const ExifTags> photos);

  absl::Span<const std::optional<Vec3d>> of_photos() const { return places_; }
  bool have_heights() const { return have_heights_; }
  // With only the origin set.
  Georeference At(Vec3d place) const;

 private:
  GpsFix origin_{};
  bool have_heights_ = true;
  std::vector<std::optional<Vec3d>> places_;
};

struct GpsFit {
  Similarity to_places;
  double residual, scale_error;  // As in Georeference.
  int fixes;
};

// Takes the centres of cameras that are upright, and their places. Nothing unless they fix
// the scale to a tenth. With `may_tilt` it also corrects up, if the places tell that.
std::optional<GpsFit> FitToPlaces(absl::Span<const Vec3d> centers, absl::Span<const Vec3d> places,
                                  bool may_tilt);

}  // namespace splatkiln::posing
