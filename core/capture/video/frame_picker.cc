#include "core/capture/video/frame_picker.h"

#include <algorithm>
#include <utility>

#include "core/math/quantile.h"

namespace splatkiln {
namespace {

constexpr double kStretchShift = 0.12, kWidestShift = 0.2, kStretchParallax = 0.009;

// Posing and training cost time for each frame, so a long video gives them further apart.
double Spacing(int frame_count) { return std::clamp(std::sqrt(frame_count / 1000.0), 1.0, 3.0); }

}  // namespace

FramePicker::FramePicker(int frame_count)
    : stretch_({.shift = Min(kStretchShift * Spacing(frame_count), kWidestShift),
                .parallax = kStretchParallax * Spacing(frame_count)}),
      stretch_frames_(frame_count / 120.0) {}

FramePicker::Verdict FramePicker::Add(FrameSummary frame) {
  const Motion motion = meter_.Measure(frame);
  const double shifted = motion.shift / stretch_.shift,
               deepened = motion.parallax / stretch_.parallax;
  const double early = Min(2 * Max(shifted, deepened), frames_in_stretch_ / stretch_frames_);
  double progress = std::max({shifted, deepened, early});
  const double sharpness = frame.sharpness;
  Verdict verdict;
  if (progress >= 1) {
    verdict.use_best = EndStretch();
    meter_ = MotionMeter(std::move(frame), meter_.pace());
    progress = 0;
  }
  ++frames_in_stretch_;
  // Of frames that are about as sharp, the middle one keeps the spacing even.
  const double score = sharpness * (1 - 0.15 * Square(2 * progress - 1));
  verdict.is_best = score > best_score_;
  if (verdict.is_best) best_score_ = score, best_sharpness_ = sharpness;
  return verdict;
}

bool FramePicker::EndStretch() {
  // A blur that lasts longer than half of these is kept, or the video would fall in two.
  constexpr size_t kRecent = 5;
  frames_in_stretch_ = 0;
  if (std::exchange(best_score_, 0) == 0) return false;
  recent_sharpness_.push_back(best_sharpness_);
  if (recent_sharpness_.size() > kRecent) recent_sharpness_.pop_front();
  std::vector<double> recent(recent_sharpness_.begin(), recent_sharpness_.end());
  return best_sharpness_ >= 0.5 * Quantile(recent, 0.5);
}

}  // namespace splatkiln
