// Renders and photos as 8-bit pictures.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/backend/renderer.h"
#include "core/capture/scene.h"

namespace splatkiln {

Photo ColorPicture(const Frame& frame);
// With alpha in place of the `background` that the frame was drawn on.
Photo TransparentPicture(const Frame& frame, Vec3f background);
Photo AlphaPicture(const Frame& frame);
// White is near, mid-grey is at `middle`, and black is far or empty.
Photo DepthPicture(const Frame& frame, float middle);
// Red is rightward, green upward and blue towards the camera, from -1 to 1. It fades with alpha.
Photo NormalPicture(const Frame& frame);
// The photo on `background`, averaged down to the given size.
Photo ShownPhoto(const Photo& photo, int width, int height, Vec3f background);

// The right way up, for a picture of a view that has this EXIF orientation.
Photo AsShown(Photo picture, int orientation);

inline std::string_view PixelBytes(const Photo& picture) {
  return {reinterpret_cast<const char*>(picture.rgb.data()), picture.rgb.size()};
}

// The same view, reduced so that neither side is longer than `side`.
Camera Within(const Camera& camera, int side);

absl::StatusOr<Photo> Draw(Renderer& renderer, const Camera& camera, Vec3f background);

// The median depth of what the camera sees, from a tiny render. Zero if it sees nothing.
absl::StatusOr<float> TypicalDepth(Renderer& renderer, const Camera& camera);

// A JPEG of the model as it stands, always from the same view.
absl::StatusOr<std::string> DrawPreview(Renderer& renderer, const Scene& scene, Vec3f background);

}  // namespace splatkiln
