#include "core/posing/adjust/adjust_bundle.h"

#include <algorithm>

#include "common/cpu_kernel.h"
#include "common/parallel.h"
#include "core/posing/adjust/point_elimination.h"
#include "core/posing/geometry/readout.h"

namespace splatkiln::posing {
namespace {

constexpr int kBlock = 6;  // A pose and a lens have as many unknowns.
static_assert(kBlock == kOpticsTerms && kBlock == PoseStep().size());
constexpr int kHeld = -1;
constexpr double kSquaredErrorOfUnseen = 1e6;
using Elimination = PointElimination<kBlock>;

// A photo's blocks. That of its readout turn uses only three unknowns.
enum Part { kPose, kLens, kReadout, kParts };

// The normal equations of one photo's blocks, with the points held.
struct PhotoTerms {
  std::array<std::array<double, kParts * kBlock>, kParts * kBlock> curvature{};
  std::array<double, kParts * kBlock> downhill{};
  double cost = 0;

  // Draws three unknowns from `first` on back by `strayed`.
  void Pull(int first, Vec3d strayed, double stiffness) {
    for (int i = 0; i < 3; ++i) {
      curvature[first + i][first + i] += stiffness;
      downhill[first + i] -= stiffness * strayed[i];
    }
  }
};

struct Evaluation {
  std::vector<PhotoTerms> photos;
  double cost = 0;
};

struct PhotoSighting {
  uint32_t point;
  Spot spot;
};

// `by_turn` is set only with kRolling.
template <bool kRolling>
[[gnu::always_inline]] inline std::optional<std::array<ErrorRow, 2>> Linearise(
    const Bundle& bundle, int photo, size_t point, const Spot& spot,
    std::array<Vec3d, 2>& by_turn) {
  const Optics& optics = bundle.cameras.OpticsOf(photo);
  const Pose& pose = bundle.cameras.poses[photo];
  if constexpr (!kRolling) return LineariseError(optics, pose, bundle.points[point], spot);
  const std::optional<ReadoutRows> found =
      LineariseReadout(optics, pose, bundle.readout_turns[photo], bundle.points[point], spot);
  if (!found) return std::nullopt;
  by_turn = found->by_turn;
  return found->rows;
}

template <bool kRolling>
CPU_KERNEL PhotoTerms LinearisePhoto(const Bundle& bundle, int photo,
                                     absl::Span<const PhotoSighting> sightings, CauchyLoss loss) {
  constexpr int kUnknowns = kReadout * kBlock + (kRolling ? 3 : 0);
  PhotoTerms terms;
  for (const auto& [point, spot] : sightings) {
    std::array<Vec3d, 2> by_turn{};
    const auto rows = Linearise<kRolling>(bundle, photo, point, spot, by_turn);
    terms.cost += loss.Cost(Min(kSquaredErrorOfUnseen, rows ? SquaredError(*rows) : HUGE_VAL));
    if (!rows) continue;
    const double weight = loss.Weight(SquaredError(*rows));
    std::array<std::array<double, kUnknowns>, 2> slopes{};
    for (int axis = 0; axis < 2; ++axis) {
      std::ranges::copy((*rows)[axis].by_pose, slopes[axis].begin());
      std::ranges::copy((*rows)[axis].by_terms, slopes[axis].begin() + kLens * kBlock);
      for (int i = kReadout * kBlock; i < kUnknowns; ++i)
        slopes[axis][i] = by_turn[axis][i - kReadout * kBlock];
    }
    for (int i = 0; i < kUnknowns; ++i) {
      const double x = weight * slopes[0][i], y = weight * slopes[1][i];
      for (int j = 0; j < kUnknowns; ++j)
        terms.curvature[i][j] += x * slopes[0][j] + y * slopes[1][j];
      terms.downhill[i] -= x * (*rows)[0].error + y * (*rows)[1].error;
    }
  }
  return terms;
}

// Which block of unknowns each pose and lens is. A readout turn follows its pose, and lenses
// come last.
struct Blocks {
  std::vector<int> of_photo, of_lens;
  int count = 0;
};

template <bool kRolling>
CPU_KERNEL void EliminatePoint(const Bundle& bundle, const Blocks& blocks, size_t point,
                               absl::Span<const Observation> track, CauchyLoss loss, double damping,
                               Elimination& elimination) {
  const absl::Span<const int> tied = elimination.blocks(point);
  Elimination::Coupling* const couplings = elimination.couplings(point);
  std::fill_n(couplings, tied.size(), Elimination::Coupling{});
  Mat3d curvature{};
  Vec3d downhill{};
  size_t next_tie = 0;
  for (const Observation& seen : track) {
    const int lens = bundle.cameras.lens_of[seen.photo];
    const bool moves = blocks.of_photo[seen.photo] != kHeld;
    const size_t pose_tie = next_tie;
    if (moves) next_tie += kRolling ? 2 : 1;
    std::array<Vec3d, 2> by_turn{};
    const auto rows = Linearise<kRolling>(bundle, seen.photo, point, seen.spot, by_turn);
    if (!rows) continue;
    const auto& [x, y] = *rows;
    const double weight = loss.Weight(SquaredError(*rows));
    const Vec3d pull_x = x.by_point * weight, pull_y = y.by_point * weight;
    curvature = curvature + Outer(pull_x, x.by_point) + Outer(pull_y, y.by_point);
    downhill += pull_x * -x.error + pull_y * -y.error;
    const auto couple = [&](size_t tie, const auto& x_slopes, const auto& y_slopes) {
      for (int axis = 0; axis < 3; ++axis) {
        for (int k = 0; k < kBlock; ++k) {
          couplings[tie][axis][k] += pull_x[axis] * x_slopes[k] + pull_y[axis] * y_slopes[k];
        }
      }
    };
    if (moves) couple(pose_tie, x.by_pose, y.by_pose);
    if (moves && kRolling) {
      const auto padded = [](Vec3d slope) { return PoseStep{slope.x, slope.y, slope.z}; };
      couple(pose_tie + 1, padded(by_turn[0]), padded(by_turn[1]));
    }
    if (blocks.of_lens[lens] == kHeld) continue;
    size_t lens_tie = tied.size() - 1;
    while (tied[lens_tie] != blocks.of_lens[lens]) --lens_tie;
    couple(lens_tie, x.by_terms, y.by_terms);
  }
  // The same in all directions, or a distant point would swing freely along its ray.
  const double brake = damping * Dot(curvature, Mat3d::Identity()) / 3;
  elimination.Eliminate(point, curvature + Scaled(Mat3d::Identity(), brake), downhill);
}

// offset + step to first order, but straight in the inverse of the distance, as its pixels move. A
// plain sum would throw a distant point behind the camera.
Vec3d MovedInNearness(Vec3d offset, Vec3d step) {
  constexpr double kMostRecession = 4;
  const double outwards = Dot(step, offset) / Dot(offset, offset);
  return (offset * (1 - outwards) + step) * (1 / Max(1 - outwards, 1 / kMostRecession));
}

// What a prior does to one term of one lens.
struct Tether {
  int block, parent_block, term;
  double strayed, slack;
};

void AddTether(const Tether& tether, BlockSystem& system, std::vector<double>& downhill) {
  constexpr double kRigid = 1e30;
  const auto [block, parent, term, strayed, slack] = tether;
  const auto add = [&](int row, int column, double stiffness) {
    std::array<double, kBlock * kBlock> part{};
    part[tether.term * (kBlock + 1)] = stiffness;
    system.Add(row, column, part.data());
  };
  if (slack == 0) return add(block, block, kRigid);
  add(block, block, 1 / Square(slack));
  downhill[block * kBlock + term] -= strayed / Square(slack);
  if (parent == kHeld) return;
  add(parent, parent, 1 / Square(slack));
  add(block, parent, -1 / Square(slack));
  downhill[parent * kBlock + term] += strayed / Square(slack);
}

class Adjuster {
 public:
  Adjuster(const Tracks& tracks, const AdjustOptions& options, const Cameras& cameras)
      : tracks_(tracks),
        options_(options),
        rolling_(!options.expected_turns.empty()),
        sightings_(ListSightings(cameras.photos())),
        blocks_(NumberBlocks(cameras)),
        elimination_(Ties(cameras), DirectPartners(cameras)) {}

  Evaluation Evaluate(const Bundle& bundle) const {
    Evaluation evaluation{std::vector<PhotoTerms>(sightings_.size())};
    ParallelFor(
        sightings_.size(),
        [&](size_t photo) {
          evaluation.photos[photo] =
              (rolling_ ? LinearisePhoto<true> : LinearisePhoto<false>)(bundle, int(photo),
                                                                        sightings_[photo],
                                                                        options_.loss);
        },
        /*grain=*/1);
    AddPulls(bundle, evaluation.photos);
    for (const PhotoTerms& terms : evaluation.photos) evaluation.cost += terms.cost;
    ForEachLensTerm(bundle, [&](const Tether& tether) {
      if (tether.slack > 0) evaluation.cost += Square(tether.strayed / tether.slack);
    });
    return evaluation;
  }

  std::optional<Bundle> Step(const Bundle& bundle, const Evaluation& here, double damping) {
    ParallelFor(
        tracks_.size(),
        [&](size_t point) {
          (rolling_ ? EliminatePoint<true> : EliminatePoint<false>)(bundle, blocks_, point,
                                                                    tracks_[point], options_.loss,
                                                                    damping, elimination_);
        },
        /*grain=*/128);
    std::vector<double> steps;
    BlockSystem& system = elimination_.Reduce(steps);
    for (int photo = 0; photo < bundle.cameras.photos(); ++photo) {
      AddPhoto(BlocksOf(bundle.cameras, photo), here.photos[photo], damping, system, steps);
    }
    ForEachLensTerm(bundle, [&](const Tether& tether) { AddTether(tether, system, steps); });
    if (!system.Factor()) return std::nullopt;
    system.Solve(absl::MakeSpan(steps));
    return Moved(bundle, steps);
  }

 private:
  std::array<int, kParts> BlocksOf(const Cameras& cameras, int photo) const {
    const int pose = blocks_.of_photo[photo];
    return {pose, blocks_.of_lens[cameras.lens_of[photo]],
            rolling_ && pose != kHeld ? pose + 1 : kHeld};
  }

  void AddPulls(const Bundle& bundle, std::vector<PhotoTerms>& photos) const {
    // Photos that all turned alike could as well show a sheared scene.
    constexpr double kTurnSlack = 1 * kDegree;
    constexpr int kCenter = 3;
    for (size_t photo = 0; photo < options_.expected_turns.size(); ++photo) {
      const Vec3d strayed = bundle.readout_turns[photo] - options_.expected_turns[photo];
      photos[photo].cost += Dot(strayed, strayed) / Square(kTurnSlack);
      photos[photo].Pull(kReadout * kBlock, strayed, 1 / Square(kTurnSlack));
    }
    for (const auto& [photo, place, slack, reach] : options_.anchors) {
      const Vec3d strayed = bundle.cameras.poses[photo].center - place;
      const CauchyLoss loss = {reach};
      photos[photo].cost += loss.Cost(Dot(strayed, strayed)) / Square(slack);
      photos[photo].Pull(kCenter, strayed, loss.Weight(Dot(strayed, strayed)) / Square(slack));
    }
  }

  std::vector<std::vector<PhotoSighting>> ListSightings(int photos) const {
    std::vector<std::vector<PhotoSighting>> sightings(photos);
    for (uint32_t point = 0; point < tracks_.size(); ++point) {
      for (const Observation& seen : tracks_[point])
        sightings[seen.photo].push_back({point, seen.spot});
    }
    return sightings;
  }

  Blocks NumberBlocks(const Cameras& cameras) const {
    Blocks blocks = {std::vector(cameras.poses.size(), kHeld),
                     std::vector(cameras.lenses.size(), kHeld)};
    for (int photo = 0; photo < cameras.photos(); ++photo) {
      if (!options_.moving[photo] || sightings_[photo].empty()) continue;
      blocks.of_photo[photo] = blocks.count;
      blocks.count += rolling_ ? 2 : 1;
    }
    for (int photo = 0; photo < cameras.photos() && !options_.priors.empty(); ++photo) {
      int& block = blocks.of_lens[cameras.lens_of[photo]];
      const bool is_free = options_.priors[cameras.lens_of[photo]].slack != OpticsTerms{};
      if (block == kHeld && is_free && !sightings_[photo].empty()) block = blocks.count++;
    }
    for (const LensPrior& prior : options_.priors) {
      const std::optional<int> parent = prior.parent;
      if (parent && blocks.of_lens[*parent] == kHeld) blocks.of_lens[*parent] = blocks.count++;
    }
    return blocks;
  }

  PointTies Ties(const Cameras& cameras) const {
    PointTies ties;
    std::vector<int> lenses;
    for (size_t point = 0; point < tracks_.size(); ++point) {
      lenses.clear();
      for (const Observation& seen : tracks_[point]) {
        const auto [pose, lens, readout] = BlocksOf(cameras, seen.photo);
        if (pose != kHeld) ties.blocks.push_back(pose);
        if (readout != kHeld) ties.blocks.push_back(readout);
        if (lens != kHeld && std::ranges::find(lenses, lens) == lenses.end())
          lenses.push_back(lens);
      }
      std::ranges::sort(lenses);
      ties.blocks.insert(ties.blocks.end(), lenses.begin(), lenses.end());
      ties.first.push_back(uint32_t(ties.blocks.size()));
    }
    return ties;
  }

  // A photo's blocks with each other, and lenses with their parents.
  std::vector<std::vector<int>> DirectPartners(const Cameras& cameras) const {
    std::vector<std::vector<int>> partners(blocks_.count);
    for (int photo = 0; photo < cameras.photos(); ++photo) {
      const auto [pose, lens, readout] = BlocksOf(cameras, photo);
      for (const auto& [low, high] : {std::pair{pose, lens}, {pose, readout}, {readout, lens}}) {
        if (low != kHeld && high != kHeld) partners[low].push_back(high);
      }
    }
    for (size_t lens = 0; lens < options_.priors.size(); ++lens) {
      const std::optional<int> parent = options_.priors[lens].parent;
      if (!parent || blocks_.of_lens[lens] == kHeld) continue;
      const auto [low, high] = std::minmax(blocks_.of_lens[lens], blocks_.of_lens[*parent]);
      partners[low].push_back(high);
    }
    return partners;
  }

  template <typename Visit>
  void ForEachLensTerm(const Bundle& bundle, Visit visit) const {
    for (size_t lens = 0; lens < blocks_.of_lens.size(); ++lens) {
      for (int term = 0; term < kBlock && blocks_.of_lens[lens] != kHeld; ++term) {
        const LensPrior& prior = options_.priors[lens];
        const OpticsTerms& expected =
            prior.parent ? bundle.cameras.lenses[*prior.parent].terms : prior.expected;
        visit(Tether{blocks_.of_lens[lens], prior.parent ? blocks_.of_lens[*prior.parent] : kHeld,
                     term, bundle.cameras.lenses[lens].terms[term] - expected[term],
                     prior.slack[term]});
      }
    }
  }

  static void AddPhoto(std::array<int, kParts> blocks, const PhotoTerms& terms, double damping,
                       BlockSystem& system, std::vector<double>& downhill) {
    for (const auto& [row, column] : {std::pair{0, 0}, {0, 1}, {1, 1}, {0, 2}, {2, 1}, {2, 2}}) {
      if (blocks[row] == kHeld || blocks[column] == kHeld) continue;
      std::array<double, kBlock * kBlock> part{};
      for (int i = 0; i < kBlock; ++i) {
        std::copy_n(&terms.curvature[row * kBlock + i][column * kBlock], kBlock, &part[i * kBlock]);
        if (row != column) continue;
        part[i * (kBlock + 1)] += damping * part[i * (kBlock + 1)] + 1e-9;
        downhill[blocks[row] * kBlock + i] += terms.downhill[row * kBlock + i];
      }
      system.Add(blocks[row], blocks[column], part.data());
    }
  }

  Bundle Moved(const Bundle& start, absl::Span<const double> steps) const {
    Bundle bundle = start;
    for (int photo = 0; photo < bundle.cameras.photos(); ++photo) {
      Pose& pose = bundle.cameras.poses[photo];
      const int block = blocks_.of_photo[photo];
      if (block == kHeld) continue;
      const double* step = &steps[block * kBlock];
      pose = posing::Moved(pose, step);
      if (rolling_)
        bundle.readout_turns[photo] += {step[kBlock], step[kBlock + 1], step[kBlock + 2]};
    }
    for (size_t lens = 0; lens < blocks_.of_lens.size(); ++lens) {
      for (int term = 0; term < kBlock && blocks_.of_lens[lens] != kHeld; ++term) {
        if (options_.priors[lens].slack[term] == 0) continue;
        bundle.cameras.lenses[lens].terms[term] += steps[blocks_.of_lens[lens] * kBlock + term];
      }
    }
    ParallelFor(
        tracks_.size(),
        [&](size_t point) {
          const int photo = tracks_[point][tracks_[point].size() / 2].photo;
          const Vec3d before = start.cameras.poses[photo].center,
                      after = bundle.cameras.poses[photo].center;
          bundle.points[point] =
              after + MovedInNearness(start.points[point] - before,
                                      elimination_.PointStep(point, steps) - (after - before));
        },
        /*grain=*/256);
    return bundle;
  }

  const Tracks& tracks_;
  const AdjustOptions& options_;
  const bool rolling_;
  const std::vector<std::vector<PhotoSighting>> sightings_;
  const Blocks blocks_;
  Elimination elimination_;
};

}  // namespace

void AdjustBundle(const Tracks& tracks, const AdjustOptions& options, Bundle& bundle) {
  constexpr double kFirstDamping = 1e-6, kDampingForBends = 6e-8;
  if (tracks.size() == 0) return;
  Adjuster adjuster(tracks, options, bundle.cameras);
  const auto step = [&](const Bundle& start, const Evaluation& here, double damping) {
    std::optional<Bundle> trial = adjuster.Step(start, here, damping);
    // Anchors bend a whole map along a curved valley. A straight step runs up its side, and a
    // stiffer one leads down again.
    if (trial && !options.anchors.empty())
      trial = adjuster.Step(*trial, adjuster.Evaluate(*trial), Max(damping, kFirstDamping));
    return trial;
  };
  Descend(bundle, options.descent, options.anchors.empty() ? kFirstDamping : kDampingForBends,
          std::bind_front(&Adjuster::Evaluate, &adjuster), step);
}

}  // namespace splatkiln::posing
