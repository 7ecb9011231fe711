#include "core/remedies/depth_maps.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "common/cancellable.h"
#include "common/status_macros.h"
#include "core/math/pose_change.h"
#include "core/model/cameras.h"
#include "core/remedies/depth_scale.h"

namespace splatkiln {
namespace {

// One view's way to its photo's map.
struct MapFinder {
  MappedPhoto photo;
  Camera camera;
  Mat3d turn;  // As in View.

  struct Reading {
    uint16_t value;
    double stretch;  // The map's depth over the view's.
  };

  std::optional<Reading> Read(const GreyImage& map, Vec2<double> pixel) const {
    const Lens& lens = photo.lens;
    const Vec3d ray = turn.TransposeTimes(Unproject(camera, pixel, 1.0));
    // A panorama has no axis to measure along.
    const double stretch = lens.kind == LensKind::kEquirectangular ? Length(ray) : ray.z;
    const std::optional<Vec2<double>> at = lens.Project(Normalized(ray));
    if (!at || stretch <= 0) return std::nullopt;
    const double x = at->x / lens.width * map.width, y = at->y / lens.height * map.height;
    if (!(x >= 0 && y >= 0 && x < map.width && y < map.height)) return std::nullopt;
    return Reading{map.values[size_t(y) * map.width + size_t(x)], stretch};
  }

  std::vector<DepthSighting> Sight(const GreyImage& map, absl::Span<const SeedPoint> points) const {
    constexpr size_t kMostPoints = 20000;
    std::vector<DepthSighting> sightings;
    for (size_t i = 0; i < points.size(); i += points.size() / kMostPoints + 1) {
      const Vec3d point = camera.ToCamera(points[i].position);
      if (!PixelOf(camera, points[i].position)) continue;
      if (const std::optional<Reading> reading = Read(map, camera.ToPixel(point)))
        sightings.push_back({reading->value, 1 / (point.z * reading->stretch)});
    }
    return sightings;
  }

  // No finer than the map, and of at most one byte for each pixel of the view, as alpha is.
  Camera PlaneCamera(const GreyImage& map) const {
    const double share = Min(0.5, 1.0 * map.width / photo.lens.width * photo.lens.fx / camera.fx);
    return camera.Resized(Max(1, int(camera.width * share)), Max(1, int(camera.height * share)));
  }

  DepthPlane PlaneOf(const GreyImage& map, const DepthScale& scale) const {
    const MapFinder small = {photo, PlaneCamera(map), turn};
    std::vector<float> inverse_depths;
    for (int y = 0; y < small.camera.height; ++y) {
      for (int x = 0; x < small.camera.width; ++x) {
        const std::optional<Reading> at = small.Read(map, {x + 0.5, y + 0.5});
        inverse_depths.push_back(at ? float(scale.InverseDepth(at->value) * at->stretch) : 0);
      }
    }
    return DepthPlane::Of(small.camera.width, inverse_depths);
  }
};

// `make` gives the depths anew at each call.
absl::Status Attach(const std::function<absl::StatusOr<DepthPlane>()>& make, View& view) {
  ASSIGN_OR_RETURN(DepthPlane plane, make());
  if (!view.source) {
    view.photo.depths = std::move(plane);
    return absl::OkStatus();
  }
  const size_t bytes = plane.bytes.size();
  const auto decode = [make, bytes, name = view.name,
                       plain = view.source]() -> absl::StatusOr<Photo> {
    ASSIGN_OR_RETURN(Photo photo, plain->decode());
    ASSIGN_OR_RETURN(photo.depths, make());
    if (photo.depths.bytes.size() == bytes) return photo;
    return absl::InvalidArgumentError("The depth map of " + name +
                                      " changed while the job was reading it. Retry the job.");
  };
  view.source = std::make_shared<PhotoSource>(PhotoSource{decode, view.source->bytes + bytes});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<size_t> AddDepthMaps(const DepthMapOf& map_of, Scene& scene,
                                    const std::function<bool()>& cancelled) {
  const std::vector<const PosedPhoto*> photos = scene.reconstruction.PhotosById();
  const auto finder_of = [&](const View& view) {
    const PosedPhoto& photo = *photos.at(view.photo_id);
    return MapFinder{
        {photo.name, scene.reconstruction.LensOf(photo), view.orientation}, view.camera, view.turn};
  };
  std::vector<DepthFits> fits(scene.train.size());
  RETURN_IF_ERROR(ForEachInParallel(fits.size(), cancelled, [&](size_t i) -> absl::Status {
    const MapFinder finder = finder_of(scene.train[i]);
    ASSIGN_OR_RETURN(const GreyImage map, map_of(finder.photo));
    fits[i] = FitDepthScales(finder.Sight(map, scene.KnownPoints()));
    return absl::OkStatus();
  }));

  const std::vector<std::optional<DepthScale>> scales = ChooseDepthScales(fits);
  RETURN_IF_ERROR(ForEachInParallel(fits.size(), cancelled, [&](size_t i) {
    if (!scales[i]) return absl::OkStatus();
    const auto make = [map_of, finder = finder_of(scene.train[i]),
                       scale = *scales[i]]() -> absl::StatusOr<DepthPlane> {
      ASSIGN_OR_RETURN(const GreyImage map, map_of(finder.photo));
      return finder.PlaneOf(map, scale);
    };
    return Attach(make, scene.train[i]);
  }));
  const size_t used =
      std::ranges::count_if(scales, [](const auto& scale) { return scale.has_value(); });
  scene.has_depths = used > 0;
  return used;
}

}  // namespace splatkiln
