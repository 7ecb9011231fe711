// Real lenses: where a direction lands on the photo. Axes and pixels are as in core/math/camera.h.
#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/math/vec.h"

namespace splatkiln {

// How a direction reaches the plane on which the polynomials act.
enum class LensKind {
  kPerspective,
  kFisheye,     // At a radius that equals the angle from the axis.
  kFisheye624,  // The same, with the tangential and prism terms taken after the radial one.
  kFov,
  kDivision,
  kUnified,
  kEquirectangular,
};

// A way of writing a lens as a list of numbers.
struct LensModel {
  std::string_view name;
  LensKind kind;
  // The numbers in order: f (both axes), fx, fy, cx, cy; k1 to k6 radial; d1 to d3 its divisor; p1,
  // p2 tangential; s1 to s4 prism; a1, a2 the projection's own; w, h a full panorama's size.
  std::string_view parameters;

  size_t parameter_count() const;
};

// In the order of COLMAP's ids.
absl::Span<const LensModel> ColmapLensModels();
const LensModel* FindColmapLensModel(std::string_view name);  // Null if there is none.

struct Lens {
  std::string_view model;
  LensKind kind = LensKind::kPerspective;
  int width = 0;
  int height = 0;
  double fx = 0, fy = 0, cx = 0, cy = 0;
  std::array<double, 6> radial{};
  std::array<double, 3> radial_divisor{};
  std::array<double, 2> tangential{};
  std::array<double, 4> prism{};
  std::array<double, 2> shape{};
  // With a rolling shutter: how directions turn, as a PoseChange does, from the first row to the
  // last. Rows run along the longer side, and the pose is the middle one's.
  std::array<double, 3> readout_turn{};

  // Refuses numbers that no lens has.
  static absl::StatusOr<Lens> Make(const LensModel& model, double width, double height,
                                   absl::Span<const double> parameters);

  // The inverse of Make. Nothing if the model cannot hold this lens. None holds a readout turn,
  // which is ignored.
  std::optional<std::vector<double>> ParametersAs(const LensModel& as) const;

  bool IsPinhole() const;
  bool IsRolling() const { return readout_turn != std::array<double, 3>{}; }
  Lens Resized(int new_width, int new_height) const;
  // The pixel, which may lie outside the photo. Meaningless past FieldLimit.
  std::optional<Vec2<double>> Project(Vec3d direction) const;
  // The angle from the axis at which the formulas end, or fold back into the photo.
  double FieldLimit() const;
  // The unit direction that lands on `pixel`, if one within `field_limit` of the axis does.
  std::optional<Vec3d> Unproject(Vec2<double> pixel, double field_limit) const;

  auto operator<=>(const Lens&) const = default;
};

}  // namespace splatkiln
