// Resampling of photos. Colours are weighted by their alpha, so that clear pixels tint nothing.
#pragma once

#include <vector>

#include "core/scene/scene.h"

namespace splatkiln {

// Bicubically, at one place for each new pixel. The first pixel's centre is at zero.
Photo InterpolatePhoto(const Photo& photo, int width, const std::vector<Vec2<float>>& sources);

// Each new pixel is the mean of the area that it covers, and has no shift.
Photo ResizePhoto(Photo photo, int width, int height);
// The same, with the camera to match.
View ResizeView(const View& view, int width, int height);

// Applies an EXIF orientation of 5 to 8, each of which swaps width and height.
Photo TurnPhoto(Photo photo, int orientation);

// A mask's brightness, as 0 to 255 for each pixel of a photo of the given size.
std::vector<uint8_t> MaskValues(Photo mask, int width, int height);

// Multiplies `plane`, where empty means all 255, by `factors` / 255.
void MultiplyPlane(std::vector<uint8_t>& plane, const std::vector<uint8_t>& factors);

}  // namespace splatkiln
