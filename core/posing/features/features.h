// The spots of a photo that can be recognised in others.
#pragma once

#include <complex>
#include <vector>

#include "core/backend/feature_device.h"
#include "core/image/photo.h"
#include "core/posing/geometry/reprojection.h"

namespace splatkiln::posing {

struct Keypoint {
  Spot spot;
  std::complex<float> axis;  // Its size in pixels, and its direction.
  Vec3<uint8_t> color;
  bool repeats;  // It is the one before, with a second direction.
};

// The most distinct first.
struct Features {
  std::vector<Keypoint> keypoints;
  std::vector<RootSift> descriptors;
  float least_motion = 2;  // Pixels. A match that moves less is of something that stands still.
};

// Larger photos are reduced to this many pixels first.
inline constexpr int kMaxFeaturePixels = 3'200'000;

// The size at which FindFeatures looks at a photo, and in whose pixels it answers.
Vec2<int> FeatureSize(int width, int height);

// Pixels that the photo's alpha or weight hides give none.
absl::StatusOr<Features> FindFeatures(FeatureDevice& device, const Photo& photo);

}  // namespace splatkiln::posing
