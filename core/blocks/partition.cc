#include "core/blocks/partition.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "common/parallel.h"
#include "core/blocks/culler.h"
#include "core/math/quantile.h"
#include "core/model/cameras.h"
#include "core/model/layout.h"
#include "core/posing/geometry/algebra.h"

namespace splatkiln {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Vec3d, x, y, z)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mat3d, x, y, z)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region<double>, axes, min, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, region, focus, share, cover, views)

namespace {

// The margin holds this many Gaussians for each of the block's own.
constexpr double kOverlap = 0.3;
// Of a photo, that a block must fill to be trained on it.
constexpr double kLeastCover = 0.01;

constexpr size_t kSamples = 200'000;
constexpr int kGridSide = 32, kCells = kGridSide * kGridSide;

// Of the nearer points, so that a far background has no say.
Mat3d AxesOf(std::vector<Vec3d> points) {
  const Vec3d middle = MedianOf(points);
  const auto last = points.begin() + ptrdiff_t(CeilDiv<size_t>(points.size() * 9, 10));
  std::ranges::nth_element(points, last, {}, [&](Vec3d point) { return Length(point - middle); });
  points.erase(last, points.end());
  return posing::FindPrincipalAxes(points).axes;
}

// `points` are the region's, along its axes.
void Divide(const Region<double>& region, std::span<Vec3d> points, int count,
            std::vector<Block>& blocks) {
  if (count == 1 || points.size() < 2) return blocks.push_back({.region = region});
  const auto at_share = [&](int axis, double share) {
    const auto nth = points.begin() + ptrdiff_t(share * double(points.size()));
    std::ranges::nth_element(points, nth, {}, [&](Vec3d point) { return point[axis]; });
    return (*nth)[axis];
  };
  Vec3d widths{};
  for (int axis = 0; axis < 3; ++axis) widths[axis] = at_share(axis, 0.85) - at_share(axis, 0.15);
  const int axis = widths.x == MaxComponent(widths) ? 0 : widths.y == MaxComponent(widths) ? 1 : 2;
  const int lower = count / 2;
  const double share = double(lower) / count;
  Region<double> low = region, high = region;
  low.max[axis] = high.min[axis] = at_share(axis, share);
  const auto cut = size_t(share * double(points.size()));
  Divide(low, points.first(cut), lower, blocks);
  Divide(high, points.subspan(cut), count - lower, blocks);
}

void AddMargin(const std::vector<Vec3d>& points, Block& block) {
  const Region<double>& region = block.region;
  std::vector<double> outside(points.size());
  std::ranges::transform(points, outside.begin(), [&](Vec3d point) {
    return Max(MaxComponent(region.min - point), MaxComponent(point - region.max));
  });
  const auto own = std::ranges::count_if(outside, [](double distance) { return distance <= 0; });
  block.share = Min(1.0, (1 + kOverlap) * double(own) / double(points.size()));
  const double margin = Max(0.0, Quantile(std::move(outside), block.share));
  const Vec3d margins = {margin, margin, margin};
  block.focus = {region.axes, region.min - margins, region.max + margins};
}

// The share of the picture that each block fills. What lies far behind an opaque Gaussian in the
// same cell of a coarse grid counts as hidden.
std::vector<double> CoverOf(const Camera& camera, const Model& model, const Culler& culler,
                            const std::vector<int>& owners, size_t blocks) {
  constexpr double kHiddenBeyond = 2;
  struct Sighting {
    int owner, cell;
    double depth;
  };
  const Camera grid = camera.Resized(kGridSide, kGridSide);
  std::vector<Sighting> sightings;
  std::vector<double> nearest(kCells, HUGE_VAL);
  for (const uint32_t i : culler.InView(camera)) {
    const Vec3d point = PositionOf(model, i);
    const std::optional<Vec2<double>> pixel = PixelOf(grid, point);
    if (!pixel) continue;
    const Sighting seen = {owners[i], int(pixel->y) * kGridSide + int(pixel->x),
                           camera.ToCamera(point).z};
    if (model.opacity_logit[i] > 0) nearest[seen.cell] = Min(nearest[seen.cell], seen.depth);
    sightings.push_back(seen);
  }
  std::vector<std::bitset<kCells>> filled(blocks);
  std::bitset<kCells> any;
  for (const auto& [owner, cell, depth] : sightings) {
    if (depth <= kHiddenBeyond * nearest[cell]) filled[owner][cell] = any[cell] = true;
  }
  std::vector<double> cover(blocks);
  for (size_t i = 0; i < blocks; ++i)
    cover[i] = double(filled[i].count()) / double(Max<size_t>(any.count(), 1));
  return cover;
}

void AssignViews(const Model& model, const std::vector<View>& views, std::vector<Block>& blocks) {
  std::vector<int> owners(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    const auto holds = [&](const Block& block) {
      return block.region.Contains(PositionOf(model, i));
    };
    owners[i] = int(std::find_if(blocks.begin(), blocks.end() - 1, holds) - blocks.begin());
  });
  const Culler culler(model);
  std::vector<std::vector<int>> blocks_of(views.size());
  std::vector<std::vector<double>> covers(views.size());
  const auto assign = [&](size_t view) {
    const Camera& camera = views[view].camera;
    covers[view] = CoverOf(camera, model, culler, owners, blocks.size());
    for (int i = 0; i < std::ssize(blocks); ++i) {
      // A photo that is taken from within a block shows where its space is empty.
      if (covers[view][i] >= kLeastCover || blocks[i].region.Contains(camera.Center()))
        blocks_of[view].push_back(i);
    }
  };
  ParallelFor(views.size(), assign, /*grain=*/1);

  std::map<PhotoId, std::vector<int>> blocks_of_photo;
  for (size_t view = 0; view < views.size(); ++view)
    std::ranges::copy(blocks_of[view], std::back_inserter(blocks_of_photo[views[view].photo_id]));
  for (int view = 0; view < std::ssize(views); ++view) {
    for (const int i : blocks_of_photo[views[view].photo_id]) {
      std::vector<int>& own = blocks[i].views;
      if (own.empty() || own.back() != view) own.push_back(view);
    }
  }
  for (size_t i = 0; i < blocks.size(); ++i) {
    Block& block = blocks[i];
    for (const int view : block.views) block.cover += covers[view][i] / double(block.views.size());
  }
}

}  // namespace

std::vector<Block> Partition(const Model& coarse, const Scene& scene, int count) {
  std::vector<Vec3d> points;
  for (size_t i = 0; i < coarse.size(); i += CeilDiv(coarse.size(), kSamples))
    points.push_back(PositionOf(coarse, i));
  const Region<double> space = {.axes = AxesOf(points)};
  for (Vec3d& point : points) point = space.axes * point;
  std::vector<Block> blocks;
  Divide(space, points, count, blocks);
  ParallelFor(
      blocks.size(), [&](size_t i) { AddMargin(points, blocks[i]); }, /*grain=*/1);
  AssignViews(coarse, scene.train, blocks);
  // One photo gives no depth, and so cannot be trained on.
  const auto is_seen = [&](const Block& block) {
    return !block.views.empty() &&
           scene.train[block.views.front()].photo_id != scene.train[block.views.back()].photo_id;
  };
  if (count == 1 || std::ranges::all_of(blocks, is_seen)) return blocks;
  return Partition(coarse, scene, count / 2);
}

double BlocksPerView(const std::vector<Block>& blocks, size_t views) {
  double sum = 0;
  for (const Block& block : blocks) sum += double(block.views.size()) / double(views);
  return sum;
}

bool PhotosKeepToBlocks(Model seeds, const Scene& scene, int count) {
  constexpr double kMostOfTheOthers = 1.0 / 3;
  std::ranges::fill(seeds.opacity_logit, 1);  // So that walls hide what is behind them.
  const std::vector<Block> blocks = Partition(seeds, scene, count);
  return BlocksPerView(blocks, scene.train.size()) - 1 <
         kMostOfTheOthers * double(blocks.size() - 1);
}

std::string EncodeBlocks(const std::vector<Block>& blocks) { return nlohmann::json(blocks).dump(); }

absl::StatusOr<std::vector<Block>> DecodeBlocks(std::string_view json) {
  try {
    return nlohmann::json::parse(json).get<std::vector<Block>>();
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(error.what());
  }
}

}  // namespace splatkiln
