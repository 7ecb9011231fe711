#include "bench/train/order_report.h"

#include <opencv2/imgproc.hpp>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/math/loss.h"
#include "core/math/photo_sample.h"
#include "core/math/pose_change.h"

namespace splatkiln {
namespace {

cv::Mat3f MatOf(std::vector<Vec3f>& pixels, const Camera& camera) {
  return {camera.height, camera.width, reinterpret_cast<cv::Vec3f*>(pixels.data())};
}

// The mean squared difference between the middle of a view and the same, seen after a turn and
// warped back. Both are blurred, to leave out what resampling loses.
absl::StatusOr<double> TurnError(Renderer& renderer, const Camera& camera,
                                 const RenderOptions& options, double degrees) {
  const PoseChange<double> change = {.turn = {0, degrees * kDegree, 0}};
  ASSIGN_OR_RETURN(Frame before, renderer.Render(camera, options));
  ASSIGN_OR_RETURN(Frame after, renderer.Render(ChangePose(camera, change), options));
  // OpenCV puts the first pixel's centre at zero.
  const cv::Matx33d lens(camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5, 0, 0, 1);
  const Mat3d turn = change.Rotation();
  cv::Mat3f difference;
  cv::warpPerspective(MatOf(after.color, camera), difference,
                      lens * cv::Matx33d(&turn.x.x) * lens.inv(), {camera.width, camera.height},
                      cv::INTER_CUBIC | cv::WARP_INVERSE_MAP);
  difference -= MatOf(before.color, camera);
  cv::GaussianBlur(difference, difference, {}, 1.5);
  const cv::Mat middle = difference(
      cv::Rect(camera.width / 4, camera.height / 4, camera.width / 2, camera.height / 2));
  return cv::norm(middle, cv::NORM_L2SQR) / 3 / double(middle.total());
}

absl::StatusOr<double> PhotoError(Renderer& renderer, const View& view,
                                  const RenderOptions& options) {
  ASSIGN_OR_RETURN(const Frame frame, renderer.Render(view.camera, options));
  ASSIGN_OR_RETURN(const HeldPhoto pixels, view.Pixels());
  double total = 0;
  for (int i = 0; i < frame.width * frame.height; ++i) {
    const Vec3f photo =
        ReadPixel(BytesOf(*pixels), i % frame.width, i / frame.width, options.background).color;
    for (int c = 0; c < 3; ++c) total += Square(RoundToByte(frame.color[i][c]) - photo[c]);
  }
  return total / 3 / double(frame.color.size());
}

}  // namespace

absl::Status PrintOrders(Renderer& renderer, const Scene& scene) {
  const auto views = double(scene.test.size());
  for (const bool by_pixel : {false, true}) {
    const RenderOptions options = {.background = scene.background, .sort_by_pixel = by_pixel};
    double psnr = 0, small_turn = 0, large_turn = 0;
    for (const View& view : scene.test) {
      ASSIGN_OR_RETURN(const double error, PhotoError(renderer, view, options));
      ASSIGN_OR_RETURN(const double small, TurnError(renderer, view.camera, options, 1));
      ASSIGN_OR_RETURN(const double large, TurnError(renderer, view.camera, options, 7));
      psnr += Psnr(error) / views;
      small_turn += Psnr(small) / views;
      large_turn += Psnr(large) / views;
    }
    absl::PrintF("  by %s: %.3f dB; frames 1 degree apart agree to %.1f dB, and 7 to %.1f dB\n",
                 by_pixel ? "pixel" : "centre", psnr, small_turn, large_turn);
  }
  return absl::OkStatus();
}

}  // namespace splatkiln
