#include "core/results/scale/spot.h"

#include <algorithm>
#include <numeric>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/photo_sample.h"
#include "core/model/edits.h"
#include "core/model/layout.h"
#include "core/train/session_renderer.h"

namespace splatkiln {
namespace {

constexpr int kRadius = 4, kSide = 2 * kRadius + 1;  // Of a patch, in pixels.
using Patch = std::array<Vec3f, size_t{kSide} * kSide>;

// The marked view's camera, turned to face the spot.
Camera Facing(const Sight& sight) {
  constexpr int kPixels = 65;
  const Camera& camera = sight.view->camera;
  const Vec3d ahead = camera.rotation.TransposeTimes(sight.direction);
  const Vec3d right = Normalized(Cross(camera.rotation.y, ahead));
  return Placed(Centered({kPixels, kPixels, camera.fx, camera.fx}),
                {right, Cross(ahead, right), ahead}, camera.Center());
}

Model AlongAxis(const Model& model, const Camera& camera) {
  constexpr double kPixels = 8, kDeviations = 3.5;
  std::vector<uint32_t> near;
  for (uint32_t i = 0; i < model.size(); ++i) {
    const Vec3d p = camera.ToCamera(PositionOf(model, i));
    const double reach =
        kPixels * p.z / camera.fx + kDeviations * std::exp(MaxComponent(model.log_scale[i]));
    if (p.z > 0 && std::hypot(p.x, p.y) < reach) near.push_back(i);
  }
  return Picked(model, near);
}

// People mark corners, where the model's depth is a blend of the thing and what lies behind it.
struct Depths {
  double nearest = INFINITY, middle = 0;
};

Depths DepthsAround(const Frame& frame) {
  constexpr int kReach = 3;
  constexpr float kSolid = 0.5F;
  Depths depths;
  for (int dy = -kReach; dy <= kReach; ++dy) {
    for (int dx = -kReach; dx <= kReach; ++dx) {
      const int at = (frame.height / 2 + dy) * frame.width + frame.width / 2 + dx;
      if (frame.alpha[at] < kSolid) continue;
      depths.nearest = Min<double>(depths.nearest, frame.depth[at]);
      if (dx == 0 && dy == 0) depths.middle = frame.depth[at];
    }
  }
  if (depths.middle == 0) depths.middle = depths.nearest;
  return depths;
}

// The views that have `point` in their frame, from a good angle to the marked one.
std::vector<View> Witnesses(const Scene& scene, Vec3d eye, Vec3d point) {
  constexpr size_t kMost = 10;
  constexpr double kLeast = 2 * kDegree, kBest = 12 * kDegree, kWidest = 50 * kDegree;
  std::vector<std::pair<double, const View*>> ranked;
  for (const View& view : scene.train) {
    const Vec3d own = point - view.camera.Center(), marked = point - eye;
    const double angle = std::atan2(Length(Cross(own, marked)), Dot(own, marked));
    if (angle < kLeast || angle > kWidest || !PixelOf(view.camera, point)) continue;
    ranked.emplace_back(
        std::abs(std::log(angle / kBest)) + std::abs(std::log(Length(own) / Length(marked))),
        &view);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<View> views(Min(kMost, ranked.size()));
  for (size_t i = 0; i < views.size(); ++i) {
    const View& view = *ranked[i].second;
    views[i] = ResizeView(view, view.camera.width, view.camera.height);
  }
  return views;
}

std::optional<Vec3f> ColorAt(const View& view, Vec3d point) {
  const std::optional<Vec2<double>> pixel = PixelOf(view.camera, point);
  if (!pixel) return std::nullopt;
  const PhotoBytes photo = BytesOf(view.photo);
  const auto x = float(Max(pixel->x - 0.5, 0.0)), y = float(Max(pixel->y - 0.5, 0.0));
  Vec3f color{};
  for (const int dy : {0, 1}) {
    for (const int dx : {0, 1}) {
      const int column = int(x) + dx, row = int(y) + dy;
      color +=
          ReadPixel(photo, Min(column, photo.width - 1), Min(row, photo.height - 1), {}).color *
          ((1 - std::abs(x - float(column))) * (1 - std::abs(y - float(row))));
    }
  }
  return color;
}

// Compares the photos on small planes through the marked ray. A plane is its distance's logarithm,
// and its slopes across and down.
class PlaneJudge {
 public:
  PlaneJudge(const Camera& facing, const View& marked, std::vector<View> witnesses)
      : facing_(facing), witnesses_(std::move(witnesses)), own_(PatchOf(marked, {})) {
    Focus(kRadius);
  }

  // Pixels count less from about `radius` on, as do those unlike the spot: they may belong to
  // another surface.
  void Focus(float radius) {
    constexpr float kLikeness = 0.25F;
    for (int i = 0; own_ && i < kSide * kSide; ++i) {
      const auto away = float(Square(i % kSide - kRadius) + Square(i / kSide - kRadius));
      weights_[i] = std::exp(-away / Square(radius) -
                             Length((*own_)[i] - (*own_)[own_->size() / 2]) / kLikeness);
    }
  }

  // From -1 to 1, by the better half of the witnesses, as the others may not see the spot.
  double Agreement(Vec3d plane) const {
    std::vector<double> scores;
    for (const View& view : witnesses_) {
      const std::optional<Patch> patch = own_ ? PatchOf(view, plane) : std::nullopt;
      scores.push_back(patch ? Correlation(*own_, *patch) : 0);
    }
    std::ranges::sort(scores, std::greater());
    scores.resize(Max<size_t>(CeilDiv<size_t>(scores.size(), 2), Min<size_t>(scores.size(), 2)));
    return std::reduce(scores.begin(), scores.end()) / double(Max<size_t>(scores.size(), 1));
  }

 private:
  std::optional<Patch> PatchOf(const View& view, Vec3d plane) const {
    const Vec3d eye = facing_.Center();
    const double distance = std::exp(plane.x);
    Patch patch;
    for (int i = 0; i < kSide * kSide; ++i) {
      const int column = i % kSide - kRadius, row = i / kSide - kRadius;
      const Vec3d ray = {column / facing_.fx, row / facing_.fx, 1};
      const double depth = distance / (1 - plane.y * ray.x - plane.z * ray.y);
      const std::optional<Vec3f> color =
          ColorAt(view, eye + facing_.rotation.TransposeTimes(ray) * depth);
      if (!color) return std::nullopt;
      patch[i] = *color;
    }
    return patch;
  }

  double Correlation(const Patch& a, const Patch& b) const {
    constexpr float kNoise = 2.0F / 255;
    const float total = std::reduce(weights_.begin(), weights_.end());
    Vec3f mean_a{}, mean_b{};
    for (size_t i = 0; i < a.size(); ++i) {
      mean_a += a[i] * (weights_[i] / total);
      mean_b += b[i] * (weights_[i] / total);
    }
    double both = 0, of_a = total * Square(kNoise), of_b = of_a;
    for (size_t i = 0; i < a.size(); ++i) {
      const Vec3f from_a = a[i] - mean_a, from_b = b[i] - mean_b;
      both += weights_[i] * Dot(from_a, from_b);
      of_a += weights_[i] * Dot(from_a, from_a);
      of_b += weights_[i] * Dot(from_b, from_b);
    }
    return both / std::sqrt(of_a * of_b);
  }

  Camera facing_;
  std::vector<View> witnesses_;
  std::optional<Patch> own_;
  std::array<float, size_t{kSide} * kSide> weights_{};
};

struct Candidate {
  Vec3d plane;
  double agreement;
};

// Climbs by ever smaller steps along each of the three numbers.
Candidate Improved(const PlaneJudge& judge, Candidate best, double distance_step) {
  constexpr int kHalvings = 6, kMovesEach = 4;
  constexpr double kSteepest = 4;
  Vec3d step = {distance_step, 0.6, 0.6};
  for (int round = 0; round < kHalvings * kMovesEach; ++round) {
    for (int move = 0; move < 6; ++move) {
      Vec3d plane = best.plane;
      plane[move / 2] += move % 2 == 0 ? step[move / 2] : -step[move / 2];
      if (std::hypot(plane.y, plane.z) > kSteepest) continue;
      if (const double agreement = judge.Agreement(plane); agreement > best.agreement)
        best = {plane, agreement};
    }
    if (round % kMovesEach == kMovesEach - 1) step = step * 0.5;
  }
  return best;
}

// Tries distances within `margin` of the model's, in logarithms, about two pixels apart.
Candidate Search(const PlaneJudge& judge, Depths depths, double margin, double focal) {
  constexpr double kPull = 0.5;  // A repeated pattern must not lure it far.
  constexpr size_t kFewestTrials = 8, kMostTrials = 1000;
  const double nearest = std::log(depths.nearest), middle = std::log(depths.middle);
  const double span = middle - nearest + 2 * margin;
  std::vector<Candidate> trials(Clamp(size_t(span * focal / 2), kFewestTrials, kMostTrials));
  const double step = span / double(trials.size());
  const auto try_one = [&](size_t i) {
    const Vec3d plane = {nearest - margin + step * double(i), 0, 0};
    trials[i] = Improved(judge, {plane, judge.Agreement(plane)}, step / 2);
  };
  ParallelFor(trials.size(), try_one, 1);
  return std::ranges::max(trials, {}, [&](const Candidate& trial) {
    return trial.agreement -
           kPull * std::abs(trial.plane.x - Clamp(trial.plane.x, nearest, middle));
  });
}

}  // namespace

absl::StatusOr<std::optional<Spot>> FindSpot(Backend& backend, const Model& model,
                                             const Scene& scene, const Sight& sight) {
  // The model's depth errs by up to the first share, or by the second where it is poor. A longer
  // search meets more likenesses by chance.
  constexpr double kUsualMargin = 0.15, kWideMargin = 0.7;
  constexpr double kLeastAgreement = 0.75, kLeastFarAgreement = 0.88;
  const Camera facing = Facing(sight);
  Model near = AlongAxis(model, facing);
  if (near.size() == 0) return std::nullopt;
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(backend, std::move(near)));
  ASSIGN_OR_RETURN(const Frame frame, renderer->Render(facing, {.depth_and_alpha = true}));
  const Depths depths = DepthsAround(frame);
  if (!std::isnormal(depths.nearest)) return std::nullopt;
  const auto at = [&](double distance) { return facing.Center() + facing.rotation.z * distance; };
  const View& marked = *sight.view;
  PlaneJudge judge(facing, ResizeView(marked, marked.camera.width, marked.camera.height),
                   Witnesses(scene, facing.Center(), at(depths.middle)));
  Candidate best = Search(judge, depths, kUsualMargin, facing.fx);
  if (best.agreement < kLeastAgreement) {
    best = Search(judge, depths, kWideMargin, facing.fx);
    if (best.agreement < kLeastFarAgreement) return Spot{at(depths.middle), false};
  }
  // A wide patch finds the place, and a narrow one errs less where the surface bends.
  judge.Focus(kRadius / 2.F);
  best = Improved(judge, {best.plane, judge.Agreement(best.plane)}, 1 / facing.fx);
  return Spot{at(std::exp(best.plane.x)), true};
}

}  // namespace splatkiln
