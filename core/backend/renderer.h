#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/capture/scene.h"
#include "core/math/camera.h"
#include "core/math/vec.h"

namespace splatkiln {

struct RenderOptions {
  Vec3f background{};
  bool depth_and_alpha = false;
  bool surface = false;  // Asks for Frame::surface_depth.
  bool normals = false;
  bool color = true;
  // Blends the colour in the order of depth along each pixel's ray, not of the splats' centres.
  bool sort_by_pixel = false;
  // Lets a device give Frame::rgb in place of Frame::color, which is far less to fetch.
  bool bytes_suffice = false;
};

// Pixels row by row. A channel that was not asked for is empty.
struct Frame {
  int width = 0;
  int height = 0;
  std::vector<Vec3f> color;  // Not clamped above.
  std::vector<float> alpha;
  std::vector<float> depth;  // Mean camera z by blend weight, in capture units; 0 where alpha is 0.
  // The camera z, in capture units, at which the pixel's ray becomes half opaque; 0 if it never
  // does.
  std::vector<float> surface_depth;
  std::vector<Vec3f> normal;  // Of unit length, in camera axes, facing it; zero where alpha is 0.
  std::vector<uint8_t> rgb;   // As a Photo's.
};

struct Score {
  double psnr = 0;
  double ssim = 0;
};

// Draws one model from cameras in the capture's frame. Use it from one thread at a time.
class Renderer {
 public:
  virtual ~Renderer() = default;

  virtual absl::StatusOr<Frame> Render(const Camera& camera, const RenderOptions& options) = 0;

  // Compares the render, rounded to 8 bits, with the view's photo, both on `background`. Pixels
  // count by the photo's weights.
  virtual absl::StatusOr<Score> Compare(const View& view, Vec3f background) = 0;
};

}  // namespace splatkiln
