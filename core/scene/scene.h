// A capture ready for training: decoded photos behind pinhole cameras, in the capture's own frame.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/math/camera.h"
#include "core/math/photo_sample.h"
#include "core/math/vec.h"

namespace splatkiln {

// Eight-bit pixels, row by row, without padding.
struct Photo {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgb;     // Three bytes a pixel, not multiplied by alpha.
  std::vector<uint8_t> alpha;   // Below 255 the background shows through. Empty: opaque.
  std::vector<uint8_t> weight;  // The pixel's share in the loss; 0 ignores it. Empty: all 255.
  // For UnpackShift: where each pixel's value was taken. Empty: at its centre. Only training heeds
  // this; whatever else minds half a pixel gets centred ones from ResizePhoto.
  std::vector<uint8_t> shift;
};

inline PhotoBytes BytesOf(const Photo& photo) {
  const auto data = [](const std::vector<uint8_t>& plane) {
    return plane.empty() ? nullptr : plane.data();
  };
  return {photo.width,       photo.height,       photo.rgb.data(),
          data(photo.alpha), data(photo.weight), data(photo.shift)};
}

struct View {
  std::string name;
  Camera camera{};  // Of the photo's size.
  Photo photo;
};

struct SeedPoint {
  Vec3d position;
  Vec3<uint8_t> color;
};

struct Box {
  Vec3d min, max;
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
};

}  // namespace splatkiln
