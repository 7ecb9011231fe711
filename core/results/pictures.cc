#include "core/results/pictures.h"

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "core/image/photo_ops.h"
#include "core/math/photo_sample.h"
#include "core/model/cameras.h"
#include "core/model/layout.h"
#include "core/model/packing.h"

namespace splatkiln {
namespace {

// color(pixel) runs from 0 to 1.
template <typename Color>
Photo Paint(int width, int height, const Color& color) {
  const size_t pixels = static_cast<size_t>(width) * height;
  Photo picture{width, height, std::vector<uint8_t>(3 * pixels)};
  ParallelFor(pixels, [&](size_t i) {
    const Vec3f value = color(i) * 255;
    picture.rgb[3 * i] = ToByte(value.x);
    picture.rgb[3 * i + 1] = ToByte(value.y);
    picture.rgb[3 * i + 2] = ToByte(value.z);
  });
  return picture;
}

Vec3f Grey(float value) { return {value, value, value}; }

}  // namespace

Photo ColorPicture(const Frame& frame) {
  return Paint(frame.width, frame.height, [&](size_t i) { return frame.color[i]; });
}

Photo TransparentPicture(const Frame& frame, Vec3f background) {
  Photo picture = Paint(frame.width, frame.height, [&](size_t i) {
    const float alpha = frame.alpha[i];
    return alpha > 0 ? (frame.color[i] - background * (1 - alpha)) * (1 / alpha) : background;
  });
  picture.alpha.reserve(frame.alpha.size());
  for (const float alpha : frame.alpha) picture.alpha.push_back(ToByte(255 * alpha));
  return picture;
}

Photo AlphaPicture(const Frame& frame) {
  return Paint(frame.width, frame.height, [&](size_t i) { return Grey(frame.alpha[i]); });
}

Photo DepthPicture(const Frame& frame, float middle) {
  return Paint(frame.width, frame.height,
               [&](size_t i) { return Grey(frame.alpha[i] * middle / (middle + frame.depth[i])); });
}

Photo NormalPicture(const Frame& frame) {
  return Paint(frame.width, frame.height, [&](size_t i) {
    return (frame.normal[i] * Vec3f{0.5, -0.5, -0.5} + Grey(0.5)) * frame.alpha[i];
  });
}

Photo ShownPhoto(const Photo& photo, int width, int height, Vec3f background) {
  const PhotoBytes bytes = {photo.width, photo.height, photo.rgb.data(),
                            photo.alpha.empty() ? nullptr : photo.alpha.data()};
  return Paint(width, height, [&](size_t i) {
    const auto pixel = static_cast<int>(i);
    return SamplePhoto(bytes, width, height, pixel % width, pixel / width, background).color;
  });
}

Photo AsShown(Photo picture, int orientation) {
  constexpr int kQuarterTurn = 6;
  for (int i = 0; i < QuarterTurns(orientation); ++i)
    picture = TurnPhoto(std::move(picture), kQuarterTurn);
  return picture;
}

Camera Within(const Camera& camera, int side) {
  const int longest = Max(camera.width, camera.height);
  if (longest <= side) return camera;
  return camera.Resized(CeilDiv(camera.width * side, longest),
                        CeilDiv(camera.height * side, longest));
}

absl::StatusOr<Photo> Draw(Renderer& renderer, const Camera& camera, Vec3f background) {
  ASSIGN_OR_RETURN(const Frame frame, renderer.Render(camera, {.background = background}));
  return ColorPicture(frame);
}

absl::StatusOr<float> TypicalDepth(Renderer& renderer, const Camera& camera) {
  ASSIGN_OR_RETURN(Frame frame, renderer.Render(Within(camera, 128), {.depth_and_alpha = true}));
  std::erase(frame.depth, 0.0F);
  if (frame.depth.empty()) return 0;
  return SampledMedian(frame.depth.size(), [&](size_t i) { return frame.depth[i]; });
}

absl::StatusOr<std::string> DrawPreview(Renderer& renderer, const Scene& scene, Vec3f background) {
  const View& view = scene.test.empty() ? scene.train.front() : scene.test.front();
  ASSIGN_OR_RETURN(const Photo picture, Draw(renderer, Within(view.camera, 800), background));
  return EncodeJpeg(AsShown(picture, view.orientation), 85);
}

}  // namespace splatkiln
