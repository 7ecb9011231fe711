// Resampling of photos. Colours are weighted by their alpha, so that clear pixels tint nothing.
#pragma once

#include <vector>

#include "core/image/photo.h"

namespace splatkiln {

// Makes each new pixel from one place on a photo, bicubically. One serves any number of photos.
class Interpolator {
 public:
  Interpolator() = default;
  // The new pixels' places, row by row. A photo's first pixel has its centre at zero.
  Interpolator(int width, std::vector<Vec2<float>> sources);

  Photo operator()(const Photo& photo) const;

 private:
  int width_ = 0;
  std::vector<Vec2<float>> sources_;
  // Copying is far faster than interpolating. Where most sources are whole pixels, these list the
  // others, and their places packed into rows. Otherwise `between_` is empty.
  std::vector<size_t> indices_between_;
  std::vector<Vec2<float>> between_;
};

// At the same size, but with the detail that ResizePhoto leaves at 1 / `reduction` of it, up to 3.
Photo SoftenPhoto(const Photo& photo, double reduction);

// Each new pixel is the mean of the area that it covers, and has no shift.
Photo ResizePhoto(Photo photo, int width, int height);

// Applies an EXIF orientation. Those of 5 to 8 swap width and height.
Photo TurnPhoto(Photo photo, int orientation);

// A mask's brightness, as 0 to 255 for each pixel of a photo of the given size.
std::vector<uint8_t> MaskValues(Photo mask, int width, int height);

// Multiplies `plane`, where empty means all 255, by `factors` / 255.
void MultiplyPlane(std::vector<uint8_t>& plane, const std::vector<uint8_t>& factors);

}  // namespace splatkiln
