// Cuts one pinhole view out of the photos of one lens, with as little blur as can be.
#pragma once

#include <vector>

#include "core/capture/scene.h"
#include "core/capture/views/pinhole_views.h"
#include "core/image/photo_ops.h"

namespace splatkiln {

enum class Sampling {
  kAtCenters,
  // Each of the view's pixels is the nearest of the photo's own, and Photo::shift says where that
  // lies. Interpolating would soften every edge that the photo resolves no further.
  kShifted,
};

class ViewCutter {
 public:
  // From photos that are larger than the plan's lens, it cuts a view this many times finer and
  // reduces that, without shifts. Through a mild lens, softening the photo first does the same.
  static constexpr int kFiner = 2;

  ViewCutter(const ViewPlan& plan, const Camera& view, int photo_width, int photo_height);

  // What the lens does not see gets no weight.
  Photo Cut(const Photo& photo, Sampling sampling) const;

 private:
  double softening_;               // For SoftenPhoto; 1 for none.
  int fineness_, width_, height_;  // The size is that of the finer view.
  Interpolator centered_, shifted_;
  std::vector<uint8_t> seen_, shifts_;
};

}  // namespace splatkiln
