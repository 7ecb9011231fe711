// A capture ready for training: photos behind pinhole cameras, in the capture's own frame.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/capture/reconstruction.h"
#include "core/image/exif.h"
#include "core/image/photo.h"
#include "core/math/camera.h"
#include "core/math/region.h"
#include "core/math/vec.h"

namespace splatkiln {

// For a photo that memory has no room for.
struct PhotoSource {
  std::function<absl::StatusOr<Photo>()> decode;  // Anew at each call, and from any thread.
  size_t bytes;                                   // Of all its planes.
};

using HeldPhoto = std::shared_ptr<const Photo>;

struct View {
  static constexpr int kThumbnailSide = 32;

  std::string name;
  Camera camera{};
  // Of the camera's size, unless there is a `source`: then it is a thumbnail, which still tells
  // whether there are alpha and weights. Whoever needs every pixel calls Pixels.
  Photo photo;
  // The photo that it was cut from. The faces of a wide lens share one, and so one pose:
  // camera.rotation = turn * the photo's rotation, and likewise for the translation.
  PhotoId photo_id = 0;
  Mat3d turn = Mat3d::Identity();
  int orientation = 1;  // EXIF's, of that photo: a phone held upright stores 6.
  std::shared_ptr<const PhotoSource> source;

  // The photo at the camera's size, which costs nothing without a `source`. The view must outlive
  // it. PhotosAhead hides the time of decoding.
  absl::StatusOr<HeldPhoto> Pixels() const;
  // The same for guesses ahead of training, which will report a file that can no longer be read.
  // Such a photo is its thumbnail, enlarged.
  HeldPhoto PixelsOrBlur() const;
  size_t PixelBytes() const;
};

// The photo as ResizePhoto makes it of PixelsOrBlur, with the camera to match.
View ResizeView(const View& view, int width, int height);

struct Box {
  Vec3d min, max;
};

// What a photo's file says of it.
struct PhotoFile {
  int width = 0, height = 0;  // At the file's own resolution, and turned if that fits the lens.
  ExifTags tags;              // Of the pixels so turned.
};

struct Scene {
  std::vector<View> train;  // Never empty.
  std::vector<View> test;   // Held out: these never steer training.
  std::vector<SeedPoint> points;
  // Where the subject is known to lie in a capture without points, as in a Blender scene.
  std::optional<Box> subject_bounds;
  Vec3f background{};  // What the capture's convention puts behind transparent pixels.
  std::vector<std::string> warnings;
  double views_per_photo = 1;  // In `train`. A wide lens gives several, which do not overlap.
  // Seeds for a capture without `points`. Unlike those, they have no say in the training frame.
  std::vector<SeedPoint> stereo_points;
  // The lenses and photos that the views were cut from. It has points only if it has tracks.
  Reconstruction reconstruction;
  // The model grows mainly here. Elsewhere, it is just what the photos also happen to show.
  Region<double> focus;
  std::vector<PhotoFile> files;  // Indexed by PhotoId. Empty if the photos were made in memory.
  bool has_depths = false;       // Whether the Pixels of any training view have them.

  const std::vector<SeedPoint>& KnownPoints() const {
    return points.empty() ? stereo_points : points;
  }
};

}  // namespace splatkiln
