#include "core/train/looks/exposure.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "core/math/quantile.h"
#include "core/train/looks/least_squares.h"

namespace splatkiln {
namespace {

constexpr int kBlockSide = 4;
constexpr double kStopsPerLevel = 2.2 / std::numbers::ln2;  // Stored colours have that gamma.

// Means over a square of pixels, in which a young model's blur no longer shows.
struct Block {
  Vec3f basis;     // Exposure::ShadingBasis.
  Vec3f render{};  // From the pivot.
  Vec3f log_gain{};
  float weight = 1;

  // How far the exposed render is from the photo, to first order.
  float Error(const Exposure& exposure) const {
    const float shade = Dot(exposure.shading, basis);
    return Length((exposure.level + Vec3f{shade, shade, shade} - log_gain) * render);
  }
};

// Nothing where a pixel is clipped, masked or clear.
std::optional<Block> ReadBlock(const PhotoBytes& photo, const CellMask& ignored,
                               const Frame& render, int left, int top) {
  constexpr float kShare = 1.F / Square(kBlockSide), kHalf = kBlockSide / 2.F;
  const Vec2<float> where = {(float(left) + kHalf) / float(photo.width),
                             (float(top) + kHalf) / float(photo.height)};
  if (ignored.Has(photo.width, photo.height, left + kBlockSide / 2, top + kBlockSide / 2))
    return std::nullopt;
  Vec3f seen = Vec3f{1, 1, 1} * float(-kGainPivot);
  Block block = {.basis = Exposure::ShadingBasis(where), .render = seen};
  for (int y = top; y < top + kBlockSide; ++y) {
    for (int x = left; x < left + kBlockSide; ++x) {
      const int pixel = y * photo.width + x;
      const PhotoSample sample = ReadPixel(photo, x, y, {});
      const bool clear = photo.alpha != nullptr && photo.alpha[pixel] < 255;
      if (clear || sample.weight < 0.5F || MaxComponent(sample.color) >= float(kSaturated) ||
          render.alpha[pixel] < 0.5F) {
        return std::nullopt;
      }
      seen += sample.color * kShare;
      block.render += render.color[pixel] * kShare;
    }
  }
  for (int c = 0; c < 3; ++c) block.log_gain[c] = std::log(seen[c] / block.render[c]);
  return block;
}

Exposure FitBlocks(absl::Span<const Block> blocks, bool with_shading) {
  constexpr double kFaintPull = 1e-3, kFirmPull = 1e6;
  LeastSquares<6> fit;
  double total = 0;
  for (const Block& block : blocks) {
    for (int c = 0; c < 3; ++c) {
      LeastSquares<6>::Vector row = {0, 0, 0, block.basis.x, block.basis.y, block.basis.z};
      row[c] = 1;
      const double weight = block.weight * Square(block.render[c]);
      fit.Add(row, block.log_gain[c], weight);
      total += weight;
    }
  }
  for (int term = 3; term < 6; ++term)
    fit.Pull(term, 0, total * (with_shading ? kFaintPull : kFirmPull));
  const cv::Vec6f x = fit.Solve();
  return {{x[0], x[1], x[2]}, with_shading ? Vec3f{x[3], x[4], x[5]} : Vec3f{}};
}

// Favours the blocks which `exposure` fits best.
void Reweigh(const Exposure& exposure, absl::Span<Block> blocks) {
  constexpr double kAgreeingShare = 0.6;  // Sheen and shadows fit no exposure.
  constexpr float kNoise = 0.005F;
  std::vector<float> errors;
  errors.reserve(blocks.size());
  for (const Block& block : blocks) errors.push_back(block.Error(exposure));
  const float typical = std::max(Quantile(errors, kAgreeingShare), kNoise);
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i].weight = 1 / Square(1 + Square(errors[i] / (2 * typical)));
}

// A measure of each photo, less its mean over the photos.
std::vector<Vec3f> Deviations(absl::Span<const Exposure> exposures, const auto& measure) {
  std::vector<Vec3f> values(exposures.size());
  std::ranges::transform(exposures, values.begin(), measure);
  Vec3f mean{};
  for (const Vec3f& value : values) mean += value * (1 / float(values.size()));
  for (Vec3f& value : values) value += -mean;
  return values;
}

// Less what each photo's neighbours predict, which is trusted as far as they turn out right.
std::vector<Vec3f> Unshared(std::vector<Vec3f> deviations, const Neighbors& neighbors) {
  std::vector<Vec3f> around(deviations.size());
  LeastSquares<1> fit;
  for (size_t i = 0; i < neighbors.size(); ++i) {
    for (const int other : neighbors[i])
      around[i] += deviations[other] * (1 / float(neighbors[i].size()));
    for (int c = 0; c < 3; ++c) fit.Add({around[i][c]}, deviations[i][c], 1);
  }
  const float trust = Clamp(float(fit.Solve()[0]), 0.F, 1.F);
  for (size_t i = 0; i < around.size(); ++i) deviations[i] += around[i] * -trust;
  return deviations;
}

Vec3f Grey(const Exposure& exposure) {
  return Vec3f{1, 1, 1} * (Dot(exposure.level, {1, 1, 1}) / 3);
}
Vec3f Tint(const Exposure& exposure) { return exposure.level - Grey(exposure); }

}  // namespace

Exposure FitExposure(const Photo& photo, const CellMask& ignored, const Frame& render,
                     bool with_shading) {
  constexpr size_t kFewestBlocks = 12;
  constexpr int kReweighings = 5;
  constexpr float kMostLevel = 1.5F;
  std::vector<Block> blocks;
  for (int top = 0; top + kBlockSide <= photo.height; top += kBlockSide) {
    for (int left = 0; left + kBlockSide <= photo.width; left += kBlockSide) {
      if (const auto block = ReadBlock(BytesOf(photo), ignored, render, left, top))
        blocks.push_back(*block);
    }
  }
  if (blocks.size() < kFewestBlocks) return {};
  Exposure exposure = FitBlocks(blocks, with_shading);
  for (int pass = 0; pass < kReweighings; ++pass) {
    Reweigh(exposure, absl::MakeSpan(blocks));
    exposure = FitBlocks(blocks, with_shading);
  }
  // Beyond that, the photo is black or shows something else than the render.
  return std::abs(Grey(exposure).x) < kMostLevel ? exposure : Exposure();
}

double SpreadInStops(absl::Span<const Exposure> exposures) {
  double squares = 0;
  for (const Vec3f level : Deviations(exposures, &Exposure::level)) squares += Dot(level, level);
  return kStopsPerLevel * std::sqrt(squares / double(exposures.size()) / 3);
}

double ErraticStops(absl::Span<const Exposure> exposures, const Neighbors& neighbors) {
  double squares = 0;
  for (size_t i = 0; i < exposures.size(); ++i) {
    // The difference of two independent errors has twice the variance of one.
    squares += Square(Length(exposures[i].level - exposures[neighbors[i].front()].level)) / 2;
  }
  return kStopsPerLevel * std::sqrt(squares / double(exposures.size()) / 3);
}

void AnchorExposures(absl::Span<Exposure> exposures, const Neighbors& neighbors) {
  const std::vector<Vec3f> grey = Unshared(Deviations(exposures, Grey), neighbors);
  const std::vector<Vec3f> tint = Unshared(Deviations(exposures, Tint), neighbors);
  const std::vector<Vec3f> shading = Unshared(Deviations(exposures, &Exposure::shading), neighbors);
  for (size_t i = 0; i < exposures.size(); ++i) exposures[i] = {grey[i] + tint[i], shading[i]};
}

}  // namespace splatkiln
