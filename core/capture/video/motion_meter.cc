#include "core/capture/video/motion_meter.h"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "core/math/matrix.h"
#include "core/math/quantile.h"

namespace splatkiln {
namespace {

constexpr int kBlock = 16;
constexpr int kReach = 3;  // Of the search, from where a block's pace would take it.
constexpr double kMost = 0.75;

const uint8_t* PixelAt(const FrameSummary& frame, int x, int y) {
  return &frame.detail[y * frame.width + x];
}

int Difference(const uint8_t* a, int a_stride, const uint8_t* b, int b_stride) {
  int sum = 0;
  for (int y = 0; y < kBlock; ++y, a += a_stride, b += b_stride) {
    for (int x = 0; x < kBlock; ++x) sum += std::abs(a[x] - b[x]);
  }
  return sum;
}

// Where between -0.5 and 0.5 a V through three costs has its tip.
double Tip(int before, int middle, int after) {
  const int slope = Max(before, after) - middle;
  return slope > 0 ? Clamp(0.5 * (before - after) / slope, -0.5, 0.5) : 0;
}

// From the picture's middle, in units of its longer side.
struct Move {
  Vec2<double> from, to;
};

// What each move leaves once the camera's likeliest turn is taken out. By Cayley's formula, a turn
// w takes the ray a to b where b - a = w x (a + b) / 2.
std::vector<double> MissesOfTurn(const std::vector<Move>& moves, double focal) {
  constexpr int kRounds = 4;
  constexpr double kLeastMiss = 1e-3;
  std::vector<std::pair<Vec3d, Vec3d>> rays;  // The middle and the change.
  for (const auto& [from, to] : moves) {
    const Vec3d a = Normalized(Vec3d{from.x, from.y, focal}),
                b = Normalized(Vec3d{to.x, to.y, focal});
    rays.emplace_back((a + b) * 0.5, b - a);
  }
  std::vector<double> misses(moves.size());
  for (int round = 0; round < kRounds; ++round) {
    Mat3d curvature = Scaled(Mat3d::Identity(), 1e-9);
    Vec3d pull{};
    for (size_t i = 0; i < rays.size(); ++i) {
      const auto& [middle, change] = rays[i];
      const double weight = 1 / Max(misses[i], kLeastMiss);
      curvature =
          curvature +
          Scaled(Scaled(Mat3d::Identity(), Dot(middle, middle)) - Outer(middle, middle), weight);
      pull += Cross(middle, change) * weight;
    }
    const Vec3d turn = Inverse(curvature) * pull;
    for (size_t i = 0; i < rays.size(); ++i)
      misses[i] = focal * Length(rays[i].second - Cross(turn, rays[i].first));
  }
  return misses;
}

}  // namespace

MotionMeter::MotionMeter(FrameSummary start, Vec2<int> pace)
    : start_(std::move(start)), pace_(pace) {
  constexpr int kNoise = 2 * kBlock * kBlock, kBlocksAlong = 10;
  std::array<uint8_t, kBlock> blank{};
  blank.fill(FrameSummary::kNoDetail);
  const int step = Max(kBlock / 2, Max(start_.width, start_.height) / kBlocksAlong);
  const int margin = kReach + 1;
  for (int y = margin; y + kBlock <= start_.height - margin; y += step) {
    for (int x = margin; x + kBlock <= start_.width - margin; x += step) {
      const int contrast = Difference(PixelAt(start_, x, y), start_.width, blank.data(), 0);
      if (contrast > kNoise) blocks_.push_back({{x, y}, contrast, {x, y}});
    }
  }
}

std::optional<Vec2<double>> MotionMeter::Follow(const FrameSummary& frame, Block& block) const {
  const auto cost_at = [&](int x, int y) {
    return Difference(PixelAt(start_, block.corner.x, block.corner.y), start_.width,
                      PixelAt(frame, x, y), frame.width);
  };
  const Vec2<int> expected = block.at;
  int least = INT_MAX;
  for (int y = Max(1, expected.y - kReach);
       y <= Min(frame.height - kBlock - 1, expected.y + kReach); ++y) {
    for (int x = Max(1, expected.x - kReach);
         x <= Min(frame.width - kBlock - 1, expected.x + kReach); ++x) {
      // The toll keeps a block from sliding along an edge.
      const int toll = (std::abs(x - expected.x) + std::abs(y - expected.y)) * block.contrast / 64;
      const int cost = toll + cost_at(x, y);
      if (cost < least) least = cost, block.at = {x, y};
    }
  }
  if (least > block.contrast * 9 / 10) return std::nullopt;
  const auto [x, y] = block.at;
  const int here = cost_at(x, y);
  return Vec2<double>{x + Tip(cost_at(x - 1, y), here, cost_at(x + 1, y)),
                      y + Tip(cost_at(x, y - 1), here, cost_at(x, y + 1))};
}

Motion MotionMeter::Measure(const FrameSummary& frame) {
  for (Block& block : blocks_) block.at = {block.at.x + pace_.x, block.at.y + pace_.y};
  // Those that are about to leave the picture are not lost.
  std::erase_if(blocks_, [&](const Block& block) {
    return Min(block.at.x, frame.width - kBlock - block.at.x) < 2 ||
           Min(block.at.y, frame.height - kBlock - block.at.y) < 2;
  });
  const double side = Max(frame.width, frame.height);
  const auto centered = [&](double x, double y) {
    return Vec2<double>{(x + (kBlock - frame.width) / 2.0) / side,
                        (y + (kBlock - frame.height) / 2.0) / side};
  };
  std::vector<Move> moves;
  std::vector<double> shifts;
  std::vector<int> faster_x, faster_y;
  for (Block& block : blocks_) {
    const Vec2<int> expected = block.at, corner = block.corner;
    const std::optional<Vec2<double>> found = Follow(frame, block);
    if (!found) continue;
    moves.push_back({centered(corner.x, corner.y), centered(found->x, found->y)});
    shifts.push_back(
        std::hypot((found->x - corner.x) / frame.width, (found->y - corner.y) / frame.height));
    faster_x.push_back(block.at.x - expected.x);
    faster_y.push_back(block.at.y - expected.y);
  }
  if (double(moves.size()) <= kMost * double(blocks_.size())) {
    if (2 * moves.size() <= blocks_.size()) pace_ = {};
    return {1, 1};
  }
  pace_ = {pace_.x + Quantile(faster_x, 0.5), pace_.y + Quantile(faster_y, 0.5)};

  // The lens is not known yet. A flat scene that slides by looks like a pan with a long one.
  Motion motion = {Quantile(shifts, kMost), 1};
  for (const double focal : {0.45, 0.65, 1.0, 2.0})
    motion.parallax = Min(motion.parallax, Quantile(MissesOfTurn(moves, focal), kMost));
  return motion;
}

}  // namespace splatkiln
