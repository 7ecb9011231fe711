#include "core/train/looks/transients.h"

#include <algorithm>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "core/math/pose_change.h"

namespace splatkiln {
namespace {

// Errors are distances in RGB. A region starts where the error is clear, and spreads while it
// shows.
constexpr float kVisibleError = 0.05F, kClearError = 0.14F;
constexpr float kOverNeighbors = 2.5F;
constexpr double kOutlinedShare = 0.6;    // Of its rim.
constexpr double kSmallestShare = 0.003;  // Of the picture: a region's area of clear error.

float Middle(int pixel) { return float(pixel) + 0.5F; }

cv::Mat Disc(int radius) {
  return cv::getStructuringElement(cv::MORPH_ELLIPSE, {2 * radius + 1, 2 * radius + 1});
}

cv::Mat1f Lengths(const cv::Mat3f& colors) {
  cv::Mat1f lengths(colors.size());
  std::transform(colors[0], colors[0] + colors.total(), lengths[0],
                 [](const cv::Vec3f& color) { return std::sqrt(color.dot(color)); });
  return lengths;
}

// Where the colours clearly change within a few pixels.
cv::Mat1b Edges(const cv::Mat3f& colors) {
  cv::Mat3f range;
  cv::morphologyEx(colors, range, cv::MORPH_GRADIENT, Disc(2));
  return Lengths(range) > kClearError;
}

// Whether most of the neighbours that see this pixel's point have a far smaller error there.
bool StandsAlone(absl::Span<const Disagreement> all, const Disagreement& own, int x, int y,
                 absl::Span<const int> neighbors, int fewest_witnesses) {
  constexpr double kSameSurface = 0.2;
  const Camera& camera = own.camera;
  const Vec3d point = camera.rotation.TransposeTimes(
      Unproject<double>(camera, {Middle(x), Middle(y)}, own.depth(y, x)) - camera.translation);
  int witnesses = 0, against = 0;
  for (const int neighbor : neighbors) {
    const Disagreement& other = all[neighbor];
    const Vec3d seen = other.camera.ToCamera(point);
    if (seen.z <= 0) continue;
    const Vec2<double> pixel = other.camera.ToPixel(seen);
    if (!(pixel.x >= 0 && pixel.y >= 0 && pixel.x < other.error.cols && pixel.y < other.error.rows))
      continue;
    const cv::Point at(int(pixel.x), int(pixel.y));
    if (std::abs(other.depth(at) - seen.z) > kSameSurface * seen.z) continue;
    ++witnesses;
    if (other.error(at) * kOverNeighbors < own.error(y, x)) ++against;
  }
  return against >= fewest_witnesses && 2 * against > witnesses;
}

}  // namespace

Disagreement FindDisagreement(const View& view, const Frame& render, const Exposure& exposure,
                              Vec3f background) {
  const cv::Size size(render.width, render.height);
  Disagreement result = {.camera = view.camera, .depth = cv::Mat1f(size)};
  cv::Mat3f difference(size), photo(size);
  const PhotoBytes bytes = BytesOf(view.photo);
  for (int y = 0, pixel = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, ++pixel) {
      const PhotoSample sample = ReadPixel(bytes, x, y, background);
      const Vec3f gain =
          exposure.GainAt({Middle(x) / float(size.width), Middle(y) / float(size.height)});
      const bool shows = sample.weight > 0 && render.alpha[pixel] > 0.5F;
      for (int c = 0; c < 3; ++c)
        difference(y, x)[c] =
            shows ? sample.color[c] - std::min(Expose(render.color[pixel][c], gain[c]), 1.F) : 0;
      photo(y, x) = {sample.color.x, sample.color.y, sample.color.z};
      result.depth(y, x) = shows ? render.depth[pixel] : 0;
    }
  }
  // Detail that the model lacks has no mean, so blurring before taking the length cancels it.
  constexpr double kBlur = 1.2;
  cv::GaussianBlur(difference, difference, {}, kBlur);
  cv::GaussianBlur(photo, photo, {}, kBlur);
  result.error = Lengths(difference);
  cv::dilate(Edges(difference) & Edges(photo), result.edges, Disc(1));
  return result;
}

CellMask MaskTransients(absl::Span<const Disagreement> all, size_t view,
                        absl::Span<const int> neighbors, int fewest_witnesses) {
  const Disagreement& own = all[view];
  cv::Mat1b suspect(own.error.size(), 0);
  for (int y = 0; y < suspect.rows; ++y) {
    for (int x = 0; x < suspect.cols; ++x) {
      if (own.error(y, x) > kVisibleError && own.depth(y, x) > 0 &&
          StandsAlone(all, own, x, y, neighbors, fewest_witnesses)) {
        suspect(y, x) = 255;
      }
    }
  }
  cv::morphologyEx(suspect, suspect, cv::MORPH_OPEN, Disc(2));  // Misplaced edges are thin.
  cv::Mat1i regions;
  struct Pixels {
    int clear = 0, rim = 0, outlined = 0;
  };
  std::vector<Pixels> counts(cv::connectedComponents(suspect, regions));
  cv::Mat1b inside;
  cv::erode(suspect, inside, {});
  const int area = suspect.size().area();
  for (int i = 0; i < area; ++i) {
    if (suspect(i) == 0) continue;
    Pixels& count = counts[regions(i)];
    if (own.error(i) > kClearError) ++count.clear;
    if (inside(i) != 0) continue;
    ++count.rim;
    if (own.edges(i) != 0) ++count.outlined;
  }
  for (int i = 0; i < area; ++i) {
    const auto [clear, rim, outlined] = counts[regions(i)];
    suspect(i) = clear > kSmallestShare * area && outlined > kOutlinedShare * rim ? 255 : 0;
  }
  if (cv::countNonZero(suspect) == 0) return {};

  // Parts of a thing happen to have the colour of what it hides.
  constexpr int kGap = 8, kMargin = 2;
  cv::morphologyEx(suspect, suspect, cv::MORPH_CLOSE, Disc(kGap));
  cv::dilate(suspect, suspect, Disc(kMargin));
  cv::resize(suspect, suspect, {CellMask::kSide, CellMask::kSide});
  CellMask mask;
  for (int cell = 0; cell < CellMask::kCells; ++cell) {
    if (suspect(cell) != 0) mask.Add(cell);
  }
  return mask;
}

double MaskedShare(const CellMask& mask, double margin) {
  const int first = int(margin * CellMask::kSide), end = CellMask::kSide - first;
  int cells = 0;
  for (int y = first; y < end; ++y) {
    for (int x = first; x < end; ++x) cells += mask.Has(y * CellMask::kSide + x) ? 1 : 0;
  }
  return double(cells) / Square(end - first);
}

}  // namespace splatkiln
