// How a video's picture has changed since one frame: by turning the camera, and by moving it.
#pragma once

#include <optional>
#include <vector>

#include "core/capture/video/frame_format.h"

namespace splatkiln {

struct Motion {
  double shift = 0;     // How far the picture has moved, as a share of its width and height.
  double parallax = 0;  // What no turn of the camera explains, as a share of the longer side.
};

// Follows the textured blocks of one thumbnail through later ones.
class MotionMeter {
 public:
  // `pace` is how far the picture moved in the frame before.
  explicit MotionMeter(FrameSummary start = {}, Vec2<int> pace = {});

  // Takes the frames in order. Each figure is what a quarter of the blocks exceed, and 1 if that
  // many are lost or there are none.
  Motion Measure(const FrameSummary& frame);

  Vec2<int> pace() const { return pace_; }

 private:
  struct Block {
    Vec2<int> corner;
    int contrast;  // Its difference from a blank one.
    Vec2<int> at;  // Its corner in the last frame.
  };

  // Its corner to a fraction of a pixel. Nothing if it is lost.
  std::optional<Vec2<double>> Follow(const FrameSummary& frame, Block& block) const;

  FrameSummary start_;
  Vec2<int> pace_;
  std::vector<Block> blocks_;
};

}  // namespace splatkiln
