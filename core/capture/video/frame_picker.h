// Chooses frames while a video goes by, so that it is decoded only once.
//
// The video is cut into stretches, and each gives its sharpest frame. A stretch ends once enough
// parallax has built up, or else before the overlap is lost. So a pause costs one frame, a pan a
// few, and a walk past near things many.
#pragma once

#include <deque>

#include "core/capture/video/motion_meter.h"

namespace splatkiln {

class FramePicker {
 public:
  struct Verdict {
    bool use_best = false;  // A stretch ended before this frame, and its best frame is to be used.
    bool is_best = false;   // This frame is now the best of its stretch.
  };

  explicit FramePicker(int frame_count);

  Verdict Add(FrameSummary frame);
  // Whether the best frame of the stretch so far is to be used. Call it after the last frame.
  bool EndStretch();

 private:
  const Motion stretch_;         // Either figure ends one.
  const double stretch_frames_;  // After so many, less motion will do.
  MotionMeter meter_;
  int frames_in_stretch_ = 0;
  double best_score_ = 0;
  double best_sharpness_ = 0;
  std::deque<double> recent_sharpness_;  // Of the last stretches' best frames.
};

}  // namespace splatkiln
