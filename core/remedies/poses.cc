#include "core/remedies/poses.h"

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>
#include <optional>
#include <vector>

#include "core/math/quantile.h"
#include "core/remedies/fitting.h"

namespace splatkiln {
namespace {

// Without its broad shading, which changes with exposure and with the viewing angle.
cv::Mat1f Detail(const cv::Mat1f& picture) {
  constexpr double kFine = 0.7, kBroad = 3;
  cv::Mat1f fine, broad;
  cv::GaussianBlur(picture, fine, {}, kFine);
  cv::GaussianBlur(picture, broad, {}, kBroad);
  fine -= broad;
  return fine;
}

std::optional<float> Interpolate(const cv::Mat1f& picture, Vec2<float> pixel) {
  const float x = pixel.x - 0.5F, y = pixel.y - 0.5F;
  if (!(x >= 0 && y >= 0 && x < float(picture.cols - 1) && y < float(picture.rows - 1)))
    return std::nullopt;
  const int column = int(x), row = int(y);
  const auto along = [&](const float* values) {
    return values[column] + (values[column + 1] - values[column]) * (x - float(column));
  };
  const float above = along(picture[row]);
  return above + (along(picture[row + 1]) - above) * (y - float(row));
}

// A point of the render at which the picture changes.
struct Landmark {
  Vec3f point;  // In the camera's axes.
  Vec2<float> slope;
  float value;
};

// The steepest pixel of each small square, so that the work is bounded and evenly spread.
std::vector<Landmark> FindLandmarks(const View& view, const Frame& render) {
  constexpr int kMargin = 3;
  constexpr double kSquares = 10000;
  constexpr float kFlat = 1e-3F;
  cv::Mat1f brightness(render.height, render.width);
  std::ranges::transform(render.color, brightness[0],
                         [](Vec3f color) { return std::min(Brightness(color), 1.F); });
  const cv::Mat1f detail = Detail(brightness);
  const Pinhole<float> camera = view.camera.As<float>();
  const int side = int(std::ceil(std::sqrt(double(render.color.size()) / kSquares)));
  std::vector<Landmark> landmarks;
  for (int top = kMargin; top + side + kMargin <= render.height; top += side) {
    for (int left = kMargin; left + side + kMargin <= render.width; left += side) {
      Landmark best{};
      float steepest = Square(kFlat);
      for (int i = 0; i < side * side; ++i) {
        const int x = left + i % side, y = top + i / side, pixel = y * render.width + x;
        const Vec2<float> slope = {(detail(y, x + 1) - detail(y, x - 1)) / 2,
                                   (detail(y + 1, x) - detail(y - 1, x)) / 2};
        const float steepness = Square(slope.x) + Square(slope.y);
        const bool masked = !view.photo.weight.empty() && view.photo.weight[pixel] < 255;
        if (steepness <= steepest || masked || render.alpha[pixel] < 0.1F) continue;
        steepest = steepness;
        best = {Unproject(camera, {Middle(x), Middle(y)}, render.depth[pixel]), slope,
                detail(y, x)};
      }
      if (best.point.z > 0) landmarks.push_back(best);
    }
  }
  return landmarks;
}

// One Gauss-Newton step. The slopes are the render's: the photo's own would add its noise.
PoseChange<float> AlignmentStep(const Pinhole<float>& camera, absl::Span<const Landmark> landmarks,
                                const cv::Mat1f& photo, bool shifts) {
  constexpr float kNoise = 0.002F;
  // A turn and a shift can look alike. These pulls pick the least change that explains the photo.
  constexpr double kTurnPull = 1e-4, kShiftPull = 1e-3, kPinned = 1e6;
  std::vector<const Landmark*> seen;
  std::vector<float> errors, sizes;
  for (const Landmark& landmark : landmarks) {
    if (const auto value = Interpolate(photo, camera.ToPixel(camera.ToCamera(landmark.point)))) {
      seen.push_back(&landmark);
      errors.push_back(landmark.value - *value);
      sizes.push_back(std::abs(errors.back()));
    }
  }
  const float typical = std::max(Quantile(std::move(sizes), 0.75), kNoise);
  LeastSquares<6> fit;
  double evidence = 0;
  for (size_t i = 0; i < seen.size(); ++i) {
    const auto [turn, shift] = PoseChangeBackward(camera, seen[i]->point, seen[i]->slope);
    const float weight = RobustWeight(errors[i], typical);
    fit.Add({turn.x, turn.y, turn.z, shift.x, shift.y, shift.z}, errors[i], weight);
    evidence += weight * Dot(turn, turn);
  }
  for (int i = 0; i < 6; ++i)
    fit.Pull(i, 0, evidence * (i < 3 ? kTurnPull : shifts ? kShiftPull : kPinned));
  const cv::Vec6f x = fit.Solve();
  return {{x[0], x[1], x[2]}, {x[3], x[4], x[5]}};
}

float AngleBetween(const Pinhole<float>& a, const Pinhole<float>& b,
                   absl::Span<const Landmark> landmarks) {
  constexpr size_t kStride = 7;
  float squares = 0;
  for (size_t i = 0; i < landmarks.size(); i += kStride) {
    const Vec3f point = landmarks[i].point;
    squares += Square(Length(Normalized(a.ToCamera(point)) - Normalized(b.ToCamera(point))));
  }
  return std::sqrt(squares / float(CeilDiv(landmarks.size(), kStride)));
}

}  // namespace

PoseFit FitPose(const View& view, const Frame& render, Vec3f background) {
  constexpr size_t kFewestLandmarks = 100;
  constexpr int kTurns = 3, kFullSteps = 2;
  constexpr double kReach = 8;  // In pixels. A fit that goes farther has lost its hold.
  std::vector<Landmark> landmarks = FindLandmarks(view, render);
  if (landmarks.size() < kFewestLandmarks) return {view.camera};
  std::vector<float> depths;
  depths.reserve(landmarks.size());
  for (const Landmark& landmark : landmarks) depths.push_back(landmark.point.z);
  const float depth = Quantile(std::move(depths), 0.5);
  for (Landmark& landmark : landmarks) landmark.point = landmark.point * (1 / depth);

  cv::Mat1f photo(render.height, render.width);
  const PhotoBytes bytes = BytesOf(view.photo);
  for (int y = 0; y < photo.rows; ++y) {
    for (int x = 0; x < photo.cols; ++x)
      photo(y, x) = Brightness(ReadPixel(bytes, x, y, background).color);
  }
  photo = Detail(photo);

  Pinhole<float> start = view.camera.As<float>();
  start.rotation = Mat3f::Identity();
  start.translation = {};
  Pinhole<float> turned = start;
  for (int step = 0; step < kTurns; ++step)
    turned = ChangePose(turned, AlignmentStep(turned, landmarks, photo, /*shifts=*/false));
  Pinhole<float> moved = turned;
  for (int step = 0; step < kFullSteps; ++step)
    moved = ChangePose(moved, AlignmentStep(moved, landmarks, photo, /*shifts=*/true));

  const float radians = AngleBetween(start, moved, landmarks);
  if (!(radians * view.camera.fx < kReach)) return {view.camera};
  const auto [turn, shift] = ChangeBetween(start, moved);
  return {ChangePose(view.camera, {turn.As<double>(), shift.As<double>() * depth}), depth,
          ChangePose(view.camera, {.turn = ChangeBetween(start, turned).turn.As<double>()}),
          Degrees(radians), Degrees(AngleBetween(turned, moved, landmarks))};
}

void AnchorPoses(absl::Span<const PoseFit> fits, absl::Span<const View> given,
                 absl::Span<Correction> corrections) {
  // The unknowns are the world's turn, shift and growth about `pivot`, with lengths in `unit`.
  const Vec3d pivot = given.front().camera.Center();
  const double unit = std::ranges::max(fits, {}, &PoseFit::depth).depth;
  if (unit == 0) return;
  LeastSquares<7> common;
  for (size_t i = 0; i < fits.size(); ++i) {
    if (fits[i].depth == 0) continue;
    const Camera& from = given[i].camera;
    const Vec3d turn = -from.rotation.TransposeTimes(ChangeBetween(from, fits[i].camera).turn);
    const Vec3d arm = (from.Center() - pivot) * (1 / unit);
    const Vec3d shift = (fits[i].camera.Center() - from.Center()) * (1 / unit);
    for (int axis = 0; axis < 3; ++axis) {
      const Vec3d along = Mat3d::Identity()[axis], lever = Cross(arm, along);
      common.Pull(axis, turn[axis], 1);
      common.Add({lever.x, lever.y, lever.z, along.x, along.y, along.z, arm[axis]}, shift[axis],
                 Square(unit / fits[i].depth));
    }
  }
  constexpr double kGrowthPull = 1e-6;  // For cameras that all stand in one spot.
  common.Pull(6, 0, kGrowthPull);
  const cv::Vec<double, 7> x = common.Solve();
  const Mat3d turn = PoseChange<double>{.turn = {x[0], x[1], x[2]}}.Rotation();
  const Vec3d shift = Vec3d{x[3], x[4], x[5]} * unit;
  for (size_t i = 0; i < fits.size(); ++i) {
    if (fits[i].depth == 0) continue;
    Camera camera = fits[i].camera;
    const Vec3d center =
        pivot + turn.TransposeTimes(camera.Center() - pivot - shift) * (1 / (1 + x[6]));
    camera.rotation = camera.rotation * turn;
    camera.translation = -(camera.rotation * center);
    corrections[i].camera = camera;
  }
}

}  // namespace splatkiln
