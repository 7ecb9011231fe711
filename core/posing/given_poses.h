// Adjusts a capture's own poses and lenses to the features of its photos, and keeps its frame.
#pragma once

#include "core/posing/pose_capture.h"

namespace splatkiln::posing {

struct AdjustedCapture {
  Capture capture;          // With new points and their tracks, and the same photos.
  int adjusted = 0;         // The other photos show too little, and follow their nearest neighbour.
  double typical_turn = 0;  // The median, in radians.
  double error_left = 1;    // Of reprojection, as a share of that under the given cameras.

  // Otherwise the given cameras are as good, and may be exact. `capture` then has those, with the
  // new points.
  bool IsBetter() const { return error_left < 0.9; }
};

// `given` must have been through MeasurePhotos. With `holds_out`, its held-out photos are only
// placed among the others' points, so that their pixels change nothing else.
//
// Nothing if the features bear out too little of the capture, as where they see it folded.
absl::StatusOr<std::optional<AdjustedCapture>> AdjustGivenPoses(const CaptureFiles& files,
                                                                Capture given, bool holds_out,
                                                                const PosingOptions& options,
                                                                Watch& watch);

}  // namespace splatkiln::posing
