// A model lines up with a photo if the edges of its render match the photo's better where they are
// than when slid a little in any direction, and better than they match other photos. That needs no
// threshold on how good the model is.
#include "core/train/lines_up.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/status_macros.h"
#include "core/model/edits.h"
#include "core/train/session_renderer.h"

namespace splatkiln {
namespace {

float Brightness(Vec3f color) { return (color.x + color.y + color.z) / 3; }

constexpr size_t kViews = 16;
constexpr int kLongSide = 64;
constexpr int kSlide = 2, kReach = 2 * kSlide;  // In those pixels.
// A render as small as the thumbnail would be blurred by the screen's dilation.
constexpr int kMostOversampling = 6;
constexpr float kLeastCover = 0.7F;

struct Thumbnail {
  int width = 0, height = 0;
  std::vector<float> brightness = std::vector<float>(size_t(width) * height);

  Vec2<float> Slope(int x, int y) const {
    const float* at = &brightness[y * width + x];
    return {at[1] - at[-1], at[width] - at[-width]};
  }
};

// The correlation of their slopes, with the photo slid by (dx, dy). Zero if either is blank.
// Slopes that are NaN in the render do not count.
float Match(const Thumbnail& render, const Thumbnail& photo, Vec2<int> margin, int dx, int dy) {
  float product = 0, render_square = 0, photo_square = 0;
  for (int y = margin.y; y < render.height - margin.y; ++y) {
    for (int x = margin.x; x < render.width - margin.x; ++x) {
      const Vec2<float> a = render.Slope(x, y), b = photo.Slope(x + dx, y + dy);
      if (std::isnan(a.x + a.y)) continue;
      product += a.x * b.x + a.y * b.y;
      render_square += Square(a.x) + Square(a.y);
      photo_square += Square(b.x) + Square(b.y);
    }
  }
  return product > 0 ? product / std::sqrt(render_square * photo_square) : 0;
}

// Leaves out that share of each side.
bool MatchesBestInPlace(const Thumbnail& render, const Thumbnail& photo,
                        absl::Span<const Thumbnail> all_photos, double share) {
  const Vec2<int> margin = {std::max(kReach + 1, int(share * render.width)),
                            std::max(kReach + 1, int(share * render.height))};
  const float in_place = Match(render, photo, margin, 0, 0);
  for (int dy = -kReach; dy <= kReach; dy += kSlide) {
    for (int dx = -kReach; dx <= kReach; dx += kSlide) {
      if ((dx != 0 || dy != 0) && Match(render, photo, margin, dx, dy) >= in_place) return false;
    }
  }
  constexpr float kClearLead = 1.2F;  // A blurred model looks like its neighbours' photos too.
  return std::ranges::none_of(all_photos, [&](const Thumbnail& other) {
    return &other != &photo && other.width == photo.width && other.height == photo.height &&
           Match(render, other, margin, 0, 0) > kClearLead * in_place;
  });
}

double ReductionOf(const Camera& camera) {
  return std::max(1.0, double(std::max(camera.width, camera.height)) / kLongSide);
}

absl::StatusOr<Thumbnail> ThumbnailOfPhoto(const View& view, Vec3f background) {
  const double reduction = ReductionOf(view.camera);
  const int width = std::max(1, int(view.camera.width / reduction));
  const int height = std::max(1, int(view.camera.height / reduction));
  Thumbnail photo = {width, height};
  ASSIGN_OR_RETURN(const HeldPhoto pixels, view.Pixels());
  for (int i = 0; i < width * height; ++i) {
    photo.brightness[i] = Brightness(
        SamplePhoto(BytesOf(*pixels), width, height, i % width, i / width, background).color);
  }
  return photo;
}

absl::StatusOr<Thumbnail> ThumbnailOfRender(SessionRenderer& renderer, const Camera& camera,
                                            const Thumbnail& photo, Vec3f background,
                                            bool is_cut_out) {
  const int width = photo.width, height = photo.height;
  const int oversampling = std::min(int(ReductionOf(camera)), kMostOversampling);
  ASSIGN_OR_RETURN(const Frame frame,
                   renderer.RenderSmall(camera.Resized(width * oversampling, height * oversampling),
                                        {.background = background, .depth_and_alpha = true}));
  Thumbnail render = {width, height}, alpha = {width, height};
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x) {
      const int from = y * frame.width + x, to = y / oversampling * width + x / oversampling;
      render.brightness[to] += std::min(Brightness(frame.color[from]), 1.F);
      alpha.brightness[to] += frame.alpha[from] / float(Square(oversampling));
    }
  }
  for (int i = 0; is_cut_out && i < width * height; ++i) {
    if (alpha.brightness[i] < kLeastCover) render.brightness[i] = NAN;
  }
  return render;
}

absl::StatusOr<bool> EnoughLineUp(SessionRenderer& renderer, const Scene& scene, bool is_cut_out) {
  std::vector<Thumbnail> photos(std::min(kViews, scene.train.size()));
  const auto view = [&](size_t i) -> const View& {
    return scene.train[i * scene.train.size() / photos.size()];
  };
  for (size_t i = 0; i < photos.size(); ++i) {
    ASSIGN_OR_RETURN(photos[i], ThumbnailOfPhoto(view(i), scene.background));
  }
  // By chance, one view in 25 does; more where a turn leaves the horizon as it was.
  size_t needed = CeilDiv<size_t>(3 * photos.size(), 8);
  for (size_t i = 0; i < photos.size() && needed > 0; ++i) {
    ASSIGN_OR_RETURN(const Thumbnail render, ThumbnailOfRender(renderer, view(i).camera, photos[i],
                                                               scene.background, is_cut_out));
    // A horizon or a tiled floor may look the same after a turn, and outweigh the subject.
    if (MatchesBestInPlace(render, photos[i], photos, 0) &&
        MatchesBestInPlace(render, photos[i], photos, 0.3))
      --needed;
  }
  return needed == 0;
}

}  // namespace

absl::StatusOr<bool> LinesUp(Backend& backend, Model model, const Scene& scene) {
  LowerShDegree(model, 0);
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(backend, std::move(model)));
  ASSIGN_OR_RETURN(const bool as_whole, EnoughLineUp(*renderer, scene, /*is_cut_out=*/false));
  if (as_whole) return true;
  // A subject that was cut out has the wrong colour outside its outline. It gets a count of its
  // own, since two chances for each view would let a moved model through.
  return EnoughLineUp(*renderer, scene, /*is_cut_out=*/true);
}

}  // namespace splatkiln
