#include "core/image/photo_ops.h"

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/cpu_kernel.h"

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

CPU_KERNEL void MarkBetweenPixels(absl::Span<const Vec2<float>> sources,
                                  uint8_t* __restrict marks) {
  const auto off = [](float at) { return std::abs(at - std::rint(at)); };
  for (size_t i = 0; i < sources.size(); ++i) marks[i] = off(sources[i].x) + off(sources[i].y) > 0;
}

}  // namespace

Interpolator::Interpolator(int width, std::vector<Vec2<float>> sources)
    : width_(width), sources_(std::move(sources)) {
  std::vector<uint8_t> is_between(sources_.size());
  MarkBetweenPixels(sources_, is_between.data());
  const size_t count = cv::countNonZero(is_between);
  if (count > sources_.size() / 2) return;
  indices_between_.reserve(count);
  between_.reserve(count + width_);
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (is_between[i] == 0) continue;
    indices_between_.push_back(i);
    between_.push_back(sources_[i]);
  }
  between_.resize((between_.size() / width_ + 1) * width_);
}

Photo Interpolator::operator()(const Photo& photo) const {
  const auto rows = [&](const auto& places) { return static_cast<int>(places.size() / width_); };
  return WarpPhoto(photo, width_, rows(sources_), [&](const cv::Mat& from, cv::Mat& to) {
    const auto remap = [&](const auto& places, int filter, cv::Mat& result) {
      cv::remap(from, result, Wrap(places, rows(places), CV_32FC2), cv::noArray(), filter,
                cv::BORDER_REPLICATE);
    };
    if (between_.empty()) return remap(sources_, cv::INTER_CUBIC, to);
    cv::Mat packed;
    remap(sources_, cv::INTER_NEAREST, to);
    remap(between_, cv::INTER_CUBIC, packed);
    const size_t bytes = to.elemSize();
    for (size_t k = 0; k < indices_between_.size(); ++k)
      std::copy_n(packed.data + k * bytes, bytes, to.data + indices_between_[k] * bytes);
  });
}

Photo SoftenPhoto(const Photo& photo, double reduction) {
  // The variance by which a reduced pixel exceeds the photo's own, and a little for the bicubic
  // sampling that follows, which sharpens.
  const auto side = float(Min(1 / 3.0, (Square(reduction) - 0.5) / 24));
  const std::vector<float> taps = {side, 1 - 2 * side, side};
  return WarpPhoto(photo, photo.width, photo.height, [&](const cv::Mat& from, cv::Mat& to) {
    cv::sepFilter2D(from, to, -1, taps, taps, {-1, -1}, 0, cv::BORDER_REPLICATE);
  });
}

Photo ResizePhoto(Photo photo, int width, int height) {
  if (photo.width == width && photo.height == height && photo.shift.empty()) return photo;
  Photo resized = WarpPhoto(photo, width, height, [](const cv::Mat& from, cv::Mat& to) {
    cv::resize(from, to, to.size(), 0, 0, cv::INTER_AREA);
  });
  constexpr int kHidesShifts = 4;  // Times smaller.
  if (photo.shift.empty() || photo.width >= kHidesShifts * width) return resized;
  const PhotoBytes bytes = BytesOf(photo);
  std::vector<Vec2<float>> centers;
  centers.reserve(static_cast<size_t>(width) * height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Vec2<float> shift = SampleShift(bytes, width, height, x, y);
      centers.push_back({static_cast<float>(x) - shift.x, static_cast<float>(y) - shift.y});
    }
  }
  return Interpolator(width, std::move(centers))(resized);
}

Photo TurnPhoto(Photo photo, int orientation) {
  if (orientation == 1) return photo;
  cv::Size size(photo.width, photo.height);
  if (orientation >= 5) std::swap(size.width, size.height);
  return WarpPhoto(photo, size.width, size.height, [&](const cv::Mat& from, cv::Mat& to) {
    orientation >= 5 ? cv::transpose(from, to) : from.copyTo(to);
    const int flips = (orientation - 1) % 4;
    if (flips == 1 || flips == 2) cv::flip(to, to, /*left to right*/ 1);
    if (flips == 2 || flips == 3) cv::flip(to, to, /*top to bottom*/ 0);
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

void MultiplyPlane(std::vector<uint8_t>& plane, const std::vector<uint8_t>& factors) {
  if (plane.empty()) plane.assign(factors.size(), 255);
  for (size_t i = 0; i < factors.size(); ++i) plane[i] = (plane[i] * factors[i] + 127) / 255;
}

}  // namespace splatkiln
