#include "core/capture/views/view_cutter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <opencv2/core.hpp>
#include <utility>

#include "common/parallel.h"

namespace splatkiln {
namespace {

void ForEachRow(int height, const auto& visit) {
  const auto visit_row = [&](size_t y) { visit(static_cast<int>(y)); };
  ParallelFor(height, visit_row, /*grain=*/8);
}

// Calls `found(x, source)` for each pixel of row `y` that the lens sees. A lens is costly to
// evaluate, so a stretch of the row whose middle shows it to be straight is interpolated.
void TraceRow(const ViewPlan& plan, const Camera& view, int y, const auto& found) {
  constexpr int kHalf = 8;
  constexpr double kMostBend = 0.04;  // Pixels. Each half then strays by a quarter of that.
  const auto trace = [&](int x) { return plan.SourcePixel(view, x + 0.5, y + 0.5); };
  auto last = trace(0);
  for (int start = 0; start < view.width; start += 2 * kHalf) {
    const auto first = std::exchange(last, trace(start + 2 * kHalf));
    const auto middle = trace(start + kHalf);
    const bool straight = first && middle && last &&
                          std::abs((first->x + last->x) / 2 - middle->x) < kMostBend &&
                          std::abs((first->y + last->y) / 2 - middle->y) < kMostBend;
    for (int x = start; x < std::min(start + 2 * kHalf, view.width); ++x) {
      if (straight) {
        const int offset = x - start - kHalf;
        const Vec2<double> end = offset < 0 ? *first : *last;
        const double share = 1.0 * std::abs(offset) / kHalf;
        found(x,
              {middle->x + share * (end.x - middle->x), middle->y + share * (end.y - middle->y)});
      } else if (const auto source = trace(x)) {
        found(x, *source);
      }
    }
  }
}

// Whether a pixel in the view's corner covers about as much of the photo as one in its middle.
bool IsMild(const ViewPlan& plan, const Camera& view) {
  constexpr double kMostStretch = 0.2;
  const auto corner = plan.SourcePixel(view, 1, 1), inner = plan.SourcePixel(view, 2, 2);
  return plan.views().size() == 1 && corner && inner &&
         std::abs(std::hypot(inner->x - corner->x, inner->y - corner->y) / std::numbers::sqrt2 -
                  1) < kMostStretch;
}

}  // namespace

ViewCutter::ViewCutter(const ViewPlan& plan, const Camera& view, int photo_width, int photo_height)
    : softening_(IsMild(plan, view) ? Max(1.0, 1.0 * photo_width / plan.lens().width) : 1),
      fineness_(photo_width > plan.lens().width && softening_ == 1 ? kFiner : 1),
      width_(fineness_ * view.width),
      height_(fineness_ * view.height),
      seen_(static_cast<size_t>(width_) * height_) {
  std::vector<Vec2<float>> sources(seen_.size());
  const Camera fine = view.Resized(width_, height_);
  const Vec2<double> zoom = {1.0 * photo_width / plan.lens().width,
                             1.0 * photo_height / plan.lens().height};
  ForEachRow(height_, [&](int y) {
    TraceRow(plan, fine, y, [&](int x, Vec2<double> source) {
      const size_t i = static_cast<size_t>(y) * width_ + x;
      sources[i] = {static_cast<float>(source.x * zoom.x - 0.5),
                    static_cast<float>(source.y * zoom.y - 0.5)};
      seen_[i] = 255;
    });
  });
  if (photo_width <= plan.lens().width) {
    std::vector<Vec2<float>> shifted = sources;
    shifts_.assign(sources.size(), PackShift({}));
    ForEachRow(height_ - 1, [&](int y) {
      const size_t row = static_cast<size_t>(y) * width_;
      for (size_t i = row; i < row + width_ - 1; ++i) shifted[i] = ShiftOntoPhoto(sources, i);
    });
    shifted_ = {width_, std::move(shifted)};
  }
  centered_ = {width_, std::move(sources)};
  if (std::ranges::min(seen_) == 255) seen_.clear();
}

// Between neighbouring pixels, a lens is as good as linear. Where the view is finer than the
// photo, a shift may not reach a pixel, and the rest of the way is interpolated.
Vec2<float> ViewCutter::ShiftOntoPhoto(const std::vector<Vec2<float>>& sources, size_t i) {
  const size_t right = i + 1, below = i + width_;
  if (seen_[i] == 0 || seen_[right] == 0 || seen_[below] == 0) return sources[i];
  const Vec2<float> here = sources[i];
  const Vec2<float> across = {sources[right].x - here.x, sources[right].y - here.y};
  const Vec2<float> down = {sources[below].x - here.x, sources[below].y - here.y};
  const auto longest = [](Vec2<float> step) { return Max(std::abs(step.x), std::abs(step.y)); };
  constexpr float kLongestStep = 4;  // Longer ones cross a panorama's seam, or circle its pole.
  const float area = across.x * down.y - across.y * down.x;
  if (Max(longest(across), longest(down)) > kLongestStep || area == 0) return here;

  const Vec2<float> nearest = {float(cvRound(here.x)), float(cvRound(here.y))};
  const Vec2<float> gap = {nearest.x - here.x, nearest.y - here.y};
  shifts_[i] = PackShift(
      {(gap.x * down.y - gap.y * down.x) / area, (gap.y * across.x - gap.x * across.y) / area});
  const Vec2<float> shift = UnpackShift(shifts_[i]);
  const Vec2<float> reached = {here.x + (across.x * shift.x + down.x * shift.y),
                               here.y + (across.y * shift.x + down.y * shift.y)};
  constexpr float kRounding = 1.F / 16;
  return longest({reached.x - nearest.x, reached.y - nearest.y}) <= kRounding ? nearest : reached;
}

Photo ViewCutter::Cut(const Photo& photo, Sampling sampling) const {
  const bool shifted = sampling == Sampling::kShifted && !shifts_.empty();
  Photo view = softening_ > 1 ? centered_(SoftenPhoto(photo, softening_))
                              : (shifted ? shifted_ : centered_)(photo);
  MultiplyPlane(view.weight, seen_);
  view = ResizePhoto(std::move(view), width_ / fineness_, height_ / fineness_);
  if (shifted) view.shift = shifts_;
  return view;
}

}  // namespace splatkiln
