// A rolling shutter reads a photo's rows one after another, while the camera turns. The pose is
// that of the middle row, and `turn` is the change from the first row to the last, as for Turned.
#pragma once

#include "core/posing/geometry/reprojection.h"

namespace splatkiln::posing {

// Where the feature would lie had all rows been read at once.
Spot Straightened(const Optics& optics, Vec3d turn, const Spot& spot);

struct ReadoutRows {
  std::array<ErrorRow, 2> rows;
  std::array<Vec3d, 2> by_turn;
};

// As LineariseError, at the moment when the point is read. That of the feature's own row would let
// a fit shrink its errors by squashing the scene.
std::optional<ReadoutRows> LineariseReadout(const Optics& optics, const Pose& pose, Vec3d turn,
                                            Vec3d point, const Spot& spot);

}  // namespace splatkiln::posing
