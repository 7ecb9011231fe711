#include "core/scene/photo_ops.h"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "absl/functional/function_ref.h"

namespace splatkiln {
namespace {

// Fills its second argument, which already has the right size and type.
using Warp = absl::FunctionRef<void(const cv::Mat&, cv::Mat&)>;

template <typename T>
cv::Mat Wrap(const std::vector<T>& values, int height, int type) {
  const int width = static_cast<int>(values.size() * sizeof(T) / CV_ELEM_SIZE(type) / height);
  return {height, width, type, const_cast<T*>(values.data())};
}

void WarpWithAlpha(const Photo& from, Photo& to, Warp warp) {
  std::vector<cv::Vec4w> before(from.alpha.size());
  for (size_t i = 0; i < before.size(); ++i) {
    for (int c = 0; c < 3; ++c) before[i][c] = from.rgb[3 * i + c] * from.alpha[i];
    before[i][3] = 255 * from.alpha[i];
  }
  std::vector<cv::Vec4w> after(static_cast<size_t>(to.width) * to.height);
  cv::Mat target = Wrap(after, to.height, CV_16UC4);
  warp(Wrap(before, from.height, CV_16UC4), target);
  to.rgb.resize(3 * after.size());
  to.alpha.resize(after.size());
  for (size_t i = 0; i < after.size(); ++i) {
    const float alpha = static_cast<float>(after[i][3]) / 255;
    to.alpha[i] = cv::saturate_cast<uint8_t>(alpha);
    for (int c = 0; c < 3 && alpha > 0; ++c) {
      to.rgb[3 * i + c] = cv::saturate_cast<uint8_t>(static_cast<float>(after[i][c]) / alpha);
    }
  }
}

Photo WarpPhoto(const Photo& from, int width, int height, Warp warp) {
  Photo to{width, height};
  const auto warp_plane = [&](const std::vector<uint8_t>& plane, int channels) {
    std::vector<uint8_t> result(static_cast<size_t>(width) * height * channels);
    cv::Mat target = Wrap(result, height, CV_8UC(channels));
    warp(Wrap(plane, from.height, CV_8UC(channels)), target);
    return result;
  };
  if (!from.alpha.empty()) {
    WarpWithAlpha(from, to, warp);
  } else if (!from.rgb.empty()) {
    to.rgb = warp_plane(from.rgb, 3);
  }
  if (!from.weight.empty()) to.weight = warp_plane(from.weight, 1);
  return to;
}

}  // namespace

Photo ResizePhoto(Photo photo, int width, int height) {
  if (photo.width == width && photo.height == height) return photo;
  return WarpPhoto(photo, width, height, [](const cv::Mat& from, cv::Mat& to) {
    cv::resize(from, to, to.size(), 0, 0, cv::INTER_AREA);
  });
}

View ResizeView(const View& view, int width, int height) {
  return {view.name, view.camera.Resized(width, height), ResizePhoto(view.photo, width, height)};
}

Photo TurnPhoto(Photo photo, int orientation) {
  if (orientation < 5) return photo;
  return WarpPhoto(photo, photo.height, photo.width, [&](const cv::Mat& from, cv::Mat& to) {
    cv::transpose(from, to);
    if (orientation == 6 || orientation == 7) cv::flip(to, to, /*left to right*/ 1);
    if (orientation == 7 || orientation == 8) cv::flip(to, to, /*top to bottom*/ 0);
  });
}

std::vector<uint8_t> MaskValues(Photo mask, int width, int height) {
  Photo values{mask.width, mask.height};
  values.weight.resize(mask.rgb.size() / 3);
  for (size_t i = 0; i < values.weight.size(); ++i) {
    values.weight[i] = std::max({mask.rgb[3 * i], mask.rgb[3 * i + 1], mask.rgb[3 * i + 2]});
  }
  // Scripts save a Boolean array as 0 and 1.
  if (std::ranges::max(values.weight) == 1) {
    for (uint8_t& value : values.weight) value *= 255;
  }
  MultiplyPlane(values.weight, mask.alpha);
  return ResizePhoto(std::move(values), width, height).weight;
}

ViewCutter::ViewCutter(const ViewPlan& plan, const Camera& view, int photo_width, int photo_height)
    : fineness_(photo_width > plan.lens().width ? kFiner : 1),
      width_(fineness_ * view.width),
      height_(fineness_ * view.height),
      sources_(static_cast<size_t>(width_) * height_),
      seen_(sources_.size()) {
  const Camera fine = view.Resized(width_, height_);
  const Vec2<double> zoom = {1.0 * photo_width / plan.lens().width,
                             1.0 * photo_height / plan.lens().height};
  cv::parallel_for_(cv::Range(0, height_), [&](const cv::Range& rows) {
    for (int y = rows.start; y < rows.end; ++y) {
      for (int x = 0; x < width_; ++x) {
        const auto source = plan.SourcePixel(fine, x + 0.5, y + 0.5);
        if (!source) continue;
        const size_t i = static_cast<size_t>(y) * width_ + x;
        // OpenCV puts the first pixel's centre at zero.
        sources_[i] = {static_cast<float>(source->x * zoom.x - 0.5),
                       static_cast<float>(source->y * zoom.y - 0.5)};
        seen_[i] = 255;
      }
    }
  });
  if (std::ranges::min(seen_) == 255) seen_.clear();
}

Photo ViewCutter::Cut(const Photo& photo) const {
  Photo view = WarpPhoto(photo, width_, height_, [&](const cv::Mat& from, cv::Mat& to) {
    cv::remap(from, to, Wrap(sources_, height_, CV_32FC2), cv::noArray(), cv::INTER_CUBIC,
              cv::BORDER_REPLICATE);
  });
  MultiplyPlane(view.weight, seen_);
  return ResizePhoto(std::move(view), width_ / fineness_, height_ / fineness_);
}

void MultiplyPlane(std::vector<uint8_t>& plane, const std::vector<uint8_t>& factors) {
  if (plane.empty()) plane.assign(factors.size(), 255);
  for (size_t i = 0; i < factors.size(); ++i) plane[i] = (plane[i] * factors[i] + 127) / 255;
}

}  // namespace splatkiln
