#include "tests/remedies/example_depths.h"

#include <spng.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/image/own.h"

namespace splatkiln {
namespace {

// Zero where the lens sees nothing, or looks backwards.
std::vector<double> InverseDepths(const Lens& lens, const Camera& pose, Surroundings surroundings) {
  const double field_limit = lens.FieldLimit();
  std::vector<double> values;
  for (int y = 0; y < lens.height; ++y) {
    for (int x = 0; x < lens.width; ++x) {
      values.push_back(0);
      const std::optional<Vec3d> ray = lens.Unproject({x + 0.5, y + 0.5}, field_limit);
      if (!ray) continue;
      const double along = lens.kind == LensKind::kEquirectangular ? 1 : ray->z;
      const auto hit = TraceRay(pose.Center(), pose.rotation.TransposeTimes(*ray), surroundings);
      if (hit && along > 0) values.back() = 1 / (hit->distance * along);
    }
  }
  return values;
}

}  // namespace

DepthMapOf ExampleDepthMaps(const ExampleOptions& options, DepthKind kind) {
  return [=](const MappedPhoto& photo) {
    const std::vector<double> inverse_depths = InverseDepths(
        photo.lens, ExampleCamera(options, std::stoi(photo.name)), options.surroundings);
    const auto [least, most] = std::ranges::minmax(inverse_depths);
    GreyImage map = {photo.lens.width, photo.lens.height};
    for (const double inverse : inverse_depths) {
      const double value = kind == DepthKind::kInverse
                               ? UINT16_MAX * ((inverse - least) / (most - least))
                               : 1000 / inverse;
      map.values.push_back(value <= UINT16_MAX ? std::lround(value) : 0);
    }
    return map;
  };
}

std::string GreyPng(const GreyImage& image) {
  const auto encoder = Own(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  spng_set_option(encoder.get(), SPNG_ENCODE_TO_BUFFER, 1);
  spng_ihdr header{uint32_t(image.width), uint32_t(image.height), 16, SPNG_COLOR_TYPE_GRAYSCALE};
  spng_set_ihdr(encoder.get(), &header);
  int error = spng_encode_image(encoder.get(), image.values.data(), 2 * image.values.size(),
                                SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
  size_t size = 0;
  const auto png = Own(spng_get_png_buffer(encoder.get(), &size, &error), std::free);
  return {static_cast<const char*>(png.get()), size};
}

std::vector<double> DepthErrors(const Camera& camera, absl::Span<const SeedPoint> points) {
  std::vector<double> errors;
  for (const SeedPoint& point : points) {
    const Vec3d ray = point.position - camera.Center();
    const auto hit = TraceRay(camera.Center(), Normalized(ray), Surroundings::kGroundAndDome);
    errors.push_back(std::abs(Length(ray) / hit.value_or(SurfaceHit{1}).distance - 1));
  }
  return errors;
}

}  // namespace splatkiln
