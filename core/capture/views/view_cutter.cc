#include "core/capture/views/view_cutter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "common/cpu_kernel.h"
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

// Finds each pixel's shift, and its source after that, from this row and the next. Between
// neighbouring pixels, a lens is as good as linear. Where the view is finer than the photo, a shift
// may not reach a pixel, and the rest of the way is interpolated. Without branches, to vectorise.
CPU_KERNEL void ShiftRowOntoPhoto(const Vec2<float>* sources, const uint8_t* seen, size_t width,
                                  uint8_t* __restrict shifts, Vec2<float>* __restrict shifted) {
  constexpr float kLongestStep = 4;  // Longer ones cross a panorama's seam, or circle its pole.
  constexpr float kRounding = 1.F / 16;
  const auto between = [](const Vec2<float>& from, const Vec2<float>& to) {
    return Vec2<float>{to.x - from.x, to.y - from.y};
  };
  const auto longest = [](Vec2<float> step) { return Max(std::abs(step.x), std::abs(step.y)); };
  for (size_t x = 0; x + 1 < width; ++x) {
    const Vec2<float> here = {sources[x].x, sources[x].y};
    const Vec2<float> across = between(here, sources[x + 1]),
                      down = between(here, sources[x + width]);
    const float area = across.x * down.y - across.y * down.x;
    const float reach = (seen[x] & seen[x + 1] & seen[x + width]) != 0 ? kLongestStep : 0;
    const float per_area = Max(longest(across), longest(down)) < reach && area != 0 ? 1 / area : 0;

    const Vec2<float> nearest = {std::rint(here.x), std::rint(here.y)};
    const Vec2<float> gap = between(here, nearest);
    shifts[x] = PackShift({(gap.x * down.y - gap.y * down.x) * per_area,
                           (gap.y * across.x - gap.x * across.y) * per_area});
    const Vec2<float> shift = UnpackShift(shifts[x]);
    const Vec2<float> reached = {here.x + (across.x * shift.x + down.x * shift.y),
                                 here.y + (across.y * shift.x + down.y * shift.y)};
    const bool arrives = longest(between(reached, nearest)) <= kRounding;
    shifted[x].x = arrives ? nearest.x : reached.x;
    shifted[x].y = arrives ? nearest.y : reached.y;
  }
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
      ShiftRowOntoPhoto(&sources[row], &seen_[row], width_, &shifts_[row], &shifted[row]);
    });
    shifted_ = {width_, std::move(shifted)};
  }
  centered_ = {width_, std::move(sources)};
  if (std::ranges::min(seen_) == 255) seen_.clear();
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
