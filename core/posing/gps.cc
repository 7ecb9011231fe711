#include "core/posing/gps.h"

#include <GeographicLib/LocalCartesian.hpp>
#include <complex>

#include "core/math/quantile.h"
#include "core/math/random.h"

namespace splatkiln::posing {
namespace {

using Complex = std::complex<double>;

constexpr size_t kLeastFixes = 5;
constexpr double kLargestScaleError = 0.1;

Complex OnMap(Vec3d point) { return {point.x, point.z}; }

// Turns about y only. It also brings the mean heights together.
Similarity FitOnMap(absl::Span<const Vec3d> from, absl::Span<const Vec3d> to) {
  const Vec3d from_mean = MeanOf(from), to_mean = MeanOf(to);
  Complex product;
  double squares = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    product += OnMap(to[i] - to_mean) * std::conj(OnMap(from[i] - from_mean));
    squares += std::norm(OnMap(from[i] - from_mean));
  }
  const Complex turn = product / std::abs(product);
  Similarity fit = {std::abs(product) / squares,
                    {{turn.real(), 0, -turn.imag()}, {0, 1, 0}, {turn.imag(), 0, turn.real()}}};
  fit.shift = to_mean - fit(from_mean);
  return fit;
}

// Leaves out the fixes that are far off, as the first ones after switching on often are. The judge
// is the fit to two fixes with the least median miss.
void DropStrays(std::vector<Vec3d>& centers, std::vector<Vec3d>& places) {
  constexpr int kTrials = 64;
  constexpr double kStray = 3.5;  // Times the median miss.
  const size_t count = centers.size();
  std::vector<double> misses(count), best_misses(count);
  double best_median = HUGE_VAL;
  for (int trial = 0; trial < kTrials; ++trial) {
    const size_t a = Mix(2 * trial + 1) % count, b = Mix(2 * trial + 2) % count;
    const Similarity fit = FitOnMap({centers[a], centers[b]}, {places[a], places[b]});
    if (!(fit.scale > 0 && std::isfinite(fit.scale))) continue;
    for (size_t i = 0; i < count; ++i) misses[i] = std::abs(OnMap(fit(centers[i]) - places[i]));
    const double median = Quantile(misses, 0.6);
    if (median < best_median) best_median = median, best_misses = misses;
  }
  for (size_t i = count; i-- > 0;) {
    if (best_misses[i] <= Max(kStray * best_median, 0.01)) continue;
    centers.erase(centers.begin() + ptrdiff_t(i));
    places.erase(places.begin() + ptrdiff_t(i));
  }
}

// Root mean squares: on the map, and in height.
Vec2d Residuals(const Similarity& fit, absl::Span<const Vec3d> from, absl::Span<const Vec3d> to) {
  Vec3d squares{};
  for (size_t i = 0; i < from.size(); ++i) {
    const Vec3d miss = fit(from[i]) - to[i];
    squares += miss * miss * (1 / (double(from.size()) - 2));
  }
  return {std::sqrt(squares.x + squares.z), std::sqrt(squares.y)};
}

}  // namespace

Places::Places(absl::Span<const ExifTags> photos) : places_(photos.size()) {
  std::vector<GpsFix> fixes;
  for (const ExifTags& tags : photos) {
    if (tags.gps) fixes.push_back(*tags.gps), have_heights_ &= tags.gps->altitude.has_value();
  }
  if (fixes.empty()) return;
  std::ranges::stable_sort(fixes, {}, &GpsFix::latitude);
  origin_ = fixes[fixes.size() / 2];
  const GeographicLib::LocalCartesian local(origin_.latitude, origin_.longitude);
  for (size_t i = 0; i < photos.size(); ++i) {
    const std::optional<GpsFix>& fix = photos[i].gps;
    if (!fix) continue;
    double east = 0, north = 0, up = 0;
    local.Forward(fix->latitude, fix->longitude,
                  fix->altitude.value_or(origin_.altitude.value_or(0)), east, north, up);
    places_[i] = {east, -up, north};
  }
}

Georeference Places::At(Vec3d place) const {
  Georeference at;
  GeographicLib::LocalCartesian(origin_.latitude, origin_.longitude)
      .Reverse(place.x, place.z, -place.y, at.latitude, at.longitude, at.height);
  return at;
}

std::optional<GpsFit> FitToPlaces(absl::Span<const Vec3d> all_centers,
                                  absl::Span<const Vec3d> all_places, bool may_tilt) {
  std::vector<Vec3d> centers(all_centers.begin(), all_centers.end());
  std::vector<Vec3d> places(all_places.begin(), all_places.end());
  if (centers.size() >= kLeastFixes) DropStrays(centers, places);
  if (centers.size() < kLeastFixes) return std::nullopt;
  const double root_of_fixes = std::sqrt(Min(double(centers.size()), kMaxIndependentFixes));
  Similarity fit = FitOnMap(centers, places);
  const Vec3d spreads = FindPrincipalAxes(centers).spreads;
  if (may_tilt) {
    // A straight path leaves the roll about it open, and a drifting height can pass for any slope.
    constexpr double kLargestTiltError = 1 * kDegree, kLargestTilt = 10 * kDegree;
    const Similarity tilted = FitSimilarity(centers, places);
    const Vec2d miss = Residuals(tilted, centers, places),
                level_miss = Residuals(fit, centers, places);
    const bool was_on_its_side = 2 * std::hypot(miss.x, miss.y) < level_miss.x;
    if (miss.y < kLargestTiltError * spreads.y * root_of_fixes * tilted.scale &&
        (tilted.rotation.y.y > std::cos(kLargestTilt) || was_on_its_side)) {
      fit = tilted;
    }
  }
  // A path that wrongly stands on end still has some shadow on the map, which fits at a wild scale.
  constexpr double kMostForeshortening = 1.5;
  if (fit.scale > kMostForeshortening * FitSimilarity(centers, places).scale) return std::nullopt;
  const double residual = Residuals(fit, centers, places).x;
  const double scale_error = residual / (fit.scale * Length(spreads) * root_of_fixes);
  if (!(scale_error < kLargestScaleError)) return std::nullopt;
  return GpsFit{fit, residual, scale_error, int(centers.size())};
}

}  // namespace splatkiln::posing
