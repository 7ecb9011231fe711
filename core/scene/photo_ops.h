// Resampling of photos. Colours are weighted by their alpha, so that clear pixels tint nothing.
#pragma once

#include <vector>

#include "core/scene/pinhole_views.h"
#include "core/scene/scene.h"

namespace splatkiln {

// Each new pixel is the mean of the area that it covers.
Photo ResizePhoto(Photo photo, int width, int height);
// The same, with the camera to match.
View ResizeView(const View& view, int width, int height);

// Applies an EXIF orientation of 5 to 8, each of which swaps width and height.
Photo TurnPhoto(Photo photo, int orientation);

// A mask's brightness, as 0 to 255 for each pixel of a photo of the given size.
std::vector<uint8_t> MaskValues(Photo mask, int width, int height);

// Cuts one pinhole view out of the photos of one lens. Interpolation blurs, so from photos that are
// larger than the plan's lens it cuts a finer view, and reduces that.
class ViewCutter {
 public:
  static constexpr int kFiner = 2;  // Photos need be no larger than this many times the lens.

  ViewCutter(const ViewPlan& plan, const Camera& view, int photo_width, int photo_height);

  // What the lens does not see gets no weight.
  Photo Cut(const Photo& photo) const;

 private:
  int fineness_, width_, height_;  // The size is that of the finer view.
  std::vector<Vec2<float>> sources_;
  std::vector<uint8_t> seen_;
};

// Multiplies `plane`, where empty means all 255, by `factors` / 255.
void MultiplyPlane(std::vector<uint8_t>& plane, const std::vector<uint8_t>& factors);

}  // namespace splatkiln
