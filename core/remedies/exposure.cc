#include "core/remedies/exposure.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "core/math/activation.h"
#include "core/math/loss.h"
#include "core/math/quantile.h"

namespace splatkiln {
namespace {

constexpr int kBlockSide = 4;
constexpr float kGamma = 2.2F;
constexpr float kDark = 0.02F;  // Keeps ratios of dark colours tame.

// Means over a square of pixels, in which the pilot's blur no longer shows.
struct Block {
  Vec2<float> where;
  Vec3f photo{}, render{};
  float weight = 1;
};

// Nothing where a pixel is clipped, masked or clear.
std::optional<Block> ReadBlock(const PhotoBytes& photo, const Frame& render, int left, int top) {
  constexpr float kShare = 1.F / Square(kBlockSide), kHalf = kBlockSide / 2.F;
  Block block = {.where = {(float(left) + kHalf) / float(photo.width),
                           (float(top) + kHalf) / float(photo.height)}};
  for (int y = top; y < top + kBlockSide; ++y) {
    for (int x = left; x < left + kBlockSide; ++x) {
      const int pixel = y * photo.width + x;
      const PhotoSample sample = ReadPixel(photo, x, y, {});
      const bool clear = photo.alpha != nullptr && photo.alpha[pixel] < 255;
      if (clear || sample.weight < 0.5F || MaxComponent(sample.color) >= float(kSaturated) ||
          render.alpha[pixel] < 0.5F) {
        return std::nullopt;
      }
      block.photo += sample.color * kShare;
      block.render += render.color[pixel] * kShare;
    }
  }
  return block;
}

ColorMap FitAffine(absl::Span<const Block> blocks) {
  // A gain in linear light scales stored colours about this point below black.
  constexpr float kPivot = -0.04F;
  // The fit is pulled hard towards such gains: any further freedom goes to glare and sheen.
  constexpr double kMixPull = 0.3, kGainPull = 1e-5, kOffsetPull = 1;
  ColorMap map;
  for (int c = 0; c < 3; ++c) {
    LeastSquares<4> fit;
    double total = 0;
    for (const Block& block : blocks) {
      fit.Add({block.render.x - kPivot, block.render.y - kPivot, block.render.z - kPivot, 1},
              block.photo[c] - kPivot, block.weight);
      total += block.weight;
    }
    for (int from = 0; from < 3; ++from)
      fit.Pull(from, from == c ? 1 : 0, total * (from == c ? kGainPull : kMixPull));
    fit.Pull(3, 0, total * kOffsetPull);
    const cv::Vec4f row = fit.Solve();
    map.matrix[c] = {row[0], row[1], row[2]};
    map.offset[c] = row[3] + kPivot * (1 - row[0] - row[1] - row[2]);
  }
  return map;
}

// Favours that share of the blocks which `map` fits best.
void Reweigh(const ColorMap& map, double share, absl::Span<Block> blocks) {
  constexpr float kNoise = 0.005F;
  std::vector<float> errors;
  for (const Block& block : blocks) errors.push_back(Length(map(block.render) - block.photo));
  const float typical = std::max(Quantile(errors, share), kNoise);
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i].weight = Square(RobustWeight(errors[i], typical));
}

std::vector<Vec3f> FitGrid(const ColorMap& from_photo, absl::Span<const Block> blocks) {
  constexpr double kSmoothness = 0.05, kPull = 0.002;  // Against a mean node's evidence.
  cv::Mat1d normal(kGridNodes, kGridNodes, 0.0), right(kGridNodes, 3, 0.0);
  double total = 0;
  for (const Block& block : blocks) {
    const Vec3f color = from_photo(block.photo);
    const Vec3f place = {block.where.x, block.where.y, Brightness(color)};
    const float weight = block.weight * Square(std::max(place.z, kDark));
    total += weight / kGridNodes;
    ForGridCorners(place, [&](int node, float share) {
      for (int c = 0; c < 3; ++c)
        right(node, c) += weight * share * (block.render[c] - color[c]) / std::max(color[c], kDark);
      ForGridCorners(place, [&](int other, float its_share) {
        normal(node, other) += weight * share * its_share;
      });
    });
  }
  const auto tie = [&](int a, int b) {
    for (const auto& [i, j] : {std::pair(a, b), std::pair(b, a)}) {
      normal(i, i) += total * kSmoothness;
      normal(i, j) -= total * kSmoothness;
    }
  };
  for (int node = 0; node < kGridNodes; ++node) {
    normal(node, node) += total * kPull;
    if (node % kGridColumns > 0) tie(node, node - GridNode(1, 0, 0));
    if (node / kGridColumns % kGridRows > 0) tie(node, node - GridNode(0, 1, 0));
    if (node >= GridNode(0, 0, 1)) tie(node, node - GridNode(0, 0, 1));
  }
  cv::Mat1d gains;
  cv::solve(normal, right, gains, cv::DECOMP_CHOLESKY);
  std::vector<Vec3f> grid(kGridNodes);
  for (int node = 0; node < kGridNodes; ++node)
    grid[node] = Vec3d{gains(node, 0), gains(node, 1), gains(node, 2)}.As<float>();
  return grid;
}

// Brightness is averaged in stops, so that a photo too bright and one too dark cancel.
ColorMap AverageLook(absl::Span<const ExposureFit> fits) {
  const float share = 1 / float(fits.size());
  ColorMap mean = {.matrix = {}};
  float log_gain = 0;
  for (const ExposureFit& fit : fits) {
    const float gain = std::cbrt(Determinant(fit.to_photo.matrix));
    log_gain += share * std::log(gain);
    for (int c = 0; c < 3; ++c) mean.matrix[c] += fit.to_photo.matrix[c] * (share / gain);
    mean.offset += fit.to_photo.offset * share;
  }
  for (int c = 0; c < 3; ++c) mean.matrix[c] = mean.matrix[c] * std::exp(log_gain);
  return mean;
}

// A measure of each photo, less its mean over the photos.
template <typename Measure>
std::vector<Vec3f> Deviations(absl::Span<const ExposureFit> fits, const Measure& measure) {
  std::vector<Vec3f> values(fits.size());
  std::ranges::transform(fits, values.begin(), measure);
  Vec3f mean{};
  for (const Vec3f& value : values) mean += value * (1 / float(values.size()));
  for (Vec3f& value : values) value += -mean;
  return values;
}

// What each photo's neighbours predict of its deviation, trusted as far as they turn out right.
std::vector<Vec3f> SharedPart(absl::Span<const Vec3f> deviations, const Neighbors& neighbors) {
  std::vector<Vec3f> around(deviations.size());
  LeastSquares<1> fit;
  for (size_t i = 0; i < neighbors.size(); ++i) {
    for (const int other : neighbors[i])
      around[i] += deviations[other] * (1 / float(neighbors[i].size()));
    for (int c = 0; c < 3; ++c) fit.Add({around[i][c]}, deviations[i][c], 1);
  }
  const float trust = Clamp(float(fit.Solve()[0]), 0.F, 1.F);
  for (Vec3f& value : around) value = value * trust;
  return around;
}

Vec3f GreyStops(const ExposureFit& fit) { return Vec3f{1, 1, 1} * Brightness(fit.stops); }
Vec3f TintStops(const ExposureFit& fit) { return fit.stops - GreyStops(fit); }

}  // namespace

Vec3f ExposureFit::Expect(Vec2<float> where, Vec3f color) const {
  if (grid.empty()) return to_photo(color);
  const Vec3f gain = GridGain(grid.data(), where, color);
  return to_photo({color.x / gain.x, color.y / gain.y, color.z / gain.z});
}

ExposureFit FitExposure(const Photo& photo, const Frame& render, bool with_grid) {
  constexpr size_t kFewestBlocks = 12;
  constexpr int kReweighings = 8;
  // The map is the one on which a few blocks agree closely, as sheen and shadows fit none. The grid
  // is for what that leaves, and so heeds nearly all.
  constexpr double kAgreeing = 0.2, kHeededByGrid = 0.8;
  constexpr float kLeastVolume = 0.01F;
  std::vector<Block> blocks;
  for (int top = 0; top + kBlockSide <= photo.height; top += kBlockSide) {
    for (int left = 0; left + kBlockSide <= photo.width; left += kBlockSide) {
      if (const auto block = ReadBlock(BytesOf(photo), render, left, top)) blocks.push_back(*block);
    }
  }
  ExposureFit fit = {.grid = std::vector<Vec3f>(with_grid ? kGridNodes : 0)};
  if (blocks.size() < kFewestBlocks) return fit;
  ColorMap map = FitAffine(blocks);
  for (int pass = 0; pass < kReweighings; ++pass) {
    Reweigh(map, kAgreeing, absl::MakeSpan(blocks));
    map = FitAffine(blocks);
  }
  // The photo is black, or shows something else than the render.
  if (!(Determinant(map.matrix) > kLeastVolume)) return fit;

  fit.to_photo = map;
  Vec3f mean{};
  for (const Block& block : blocks) mean += block.render * (1 / float(blocks.size()));
  for (int c = 0; c < 3; ++c)
    fit.stops[c] = kGamma * std::log2(std::max(map(mean)[c], kDark) / std::max(mean[c], kDark));
  if (!with_grid) return fit;
  Reweigh(map, kHeededByGrid, absl::MakeSpan(blocks));
  fit.grid = FitGrid(map.Inverse(), blocks);
  return fit;
}

ExposureSpread MeasureExposure(absl::Span<const ExposureFit> fits, const Neighbors& neighbors) {
  const auto count = double(fits.size());
  const std::vector<Vec3f> stops = Deviations(fits, &ExposureFit::stops);
  double total = 0, erratic = 0;
  for (size_t i = 0; i < fits.size(); ++i) {
    total += Square(Length(stops[i]));
    // The difference of two independent errors has twice the variance of one.
    erratic += Square(Length(stops[i] - stops[neighbors[i].front()])) / 2;
  }
  return {std::sqrt(total / count / 3), std::sqrt(erratic / count / 3)};
}

void EvenExposure(absl::Span<const ExposureFit> fits, absl::Span<Correction> corrections,
                  const Neighbors& neighbors) {
  const std::vector<Vec3f> grey = SharedPart(Deviations(fits, GreyStops), neighbors);
  const std::vector<Vec3f> tint = SharedPart(Deviations(fits, TintStops), neighbors);
  const ColorMap look = AverageLook(fits);
  const size_t nodes = fits.front().grid.size();
  for (size_t i = 0; i < fits.size(); ++i) {
    const Vec3f gain = Exp((grey[i] + tint[i]) * (std::numbers::ln2_v<float> / kGamma));
    const ColorMap keep = {{{gain.x, 0, 0}, {0, gain.y, 0}, {0, 0, gain.z}}};
    corrections[i].color = keep.After(look).After(fits[i].to_photo.Inverse());
    corrections[i].grid.resize(nodes);
  }
  for (size_t node = 0; node < nodes; ++node) {
    const std::vector<Vec3f> gains =
        Deviations(fits, [&](const ExposureFit& fit) { return fit.grid[node]; });
    const std::vector<Vec3f> shared = SharedPart(gains, neighbors);
    for (size_t i = 0; i < fits.size(); ++i) corrections[i].grid[node] = gains[i] - shared[i];
  }
}

}  // namespace splatkiln
