#include "core/results/budget/fit.h"

#include <algorithm>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/quantile.h"
#include "core/model/formats/sog.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

constexpr double kAim = 0.997;  // Of the budget, since training changes the size a little.
// A Gaussian's removal saves all of its bits, and coarser steps a few. At the best balance,
// rounding any one number costs this share of what the typical Gaussian adds.
constexpr double kRoundingShare = 0.001;

// Training, in order: between rounds of pruning, after the last, around the palette, and around
// the rounded shapes.
constexpr TuningStage kAfterRound = {.share = 0.05, .pace = 2};
constexpr TuningStage kAfterPruning = {.share = 0.5, .pace = 2};
constexpr TuningStage kAfterPalette = {.share = 0.15, .pace = 0.7, .frozen = Frozen::kHigherSh};
constexpr TuningStage kAfterShapes = {.share = 0.05, .pace = 0.3, .frozen = Frozen::kAllButColors};

absl::Status NothingFits() { return absl::OutOfRangeError("nothing fits. Raise --max-megabytes."); }

// A Gaussian can name its axes in 24 ways. Longest first and w largest saves four and a half bits.
void OrderAxes(Model& model) {
  ParallelFor(model.size(), [&](size_t i) {
    const Vec3f scale = model.log_scale[i];
    std::array order = {0, 1, 2};
    std::ranges::sort(order, {}, [&](int axis) { return -scale[axis]; });
    model.log_scale[i] = {scale[order[0]], scale[order[1]], scale[order[2]]};
    const Mat3f axes = RotationMatrix(model.rotation[i]).Transposed();
    const Vec3f first = axes[order[0]], second = axes[order[1]];
    const Quatf q = RotationQuaternion(Mat3f{first, second, Cross(first, second)}.Transposed());
    model.rotation[i] =
        std::ranges::max({q, q * Quatf{0, 1, 0, 0}, q * Quatf{0, 0, 1, 0}, q * Quatf{0, 0, 0, 1}},
                         {}, [](Quatf turned) { return std::abs(turned.w); });
  });
}

// How many of `count` Gaussians fit, if all take `size`. Fewer than all, unless those fit.
size_t CountThatFits(size_t count, size_t size, size_t bytes) {
  return Min(count, size_t(double(count) * kAim * double(bytes) / double(size)));
}

// Prunes in rounds, as what one Gaussian adds changes when its neighbours go. Then trains at
// length.
absl::StatusOr<Costs> Thin(
    Tuner& tuner, size_t bytes, Model& model,
    absl::FunctionRef<absl::StatusOr<size_t>(const Model&, const Costs&)> size_of) {
  constexpr int kRounds = 4;
  OrderAxes(model);
  ASSIGN_OR_RETURN(Costs costs, tuner.Tune({.share = 0, .pace = 0}, model));
  for (int left = kRounds; left > 0; --left) {
    ASSIGN_OR_RETURN(const size_t size, size_of(model, costs));
    const auto count = double(model.size());
    // Each round takes a little more than its share, while those that go matter least.
    const double share = double(CountThatFits(model.size(), size, bytes)) / count;
    const auto next = size_t(count * std::pow(share, 2.0 / (left + 1)));
    if (next == 0) return NothingFits();
    const std::vector<uint8_t> kept = MarkHighest(costs.removal, next);
    KeepIf(model, [&](size_t i) { return kept[i] != 0; });
    OrderAxes(model);
    ASSIGN_OR_RETURN(costs, tuner.Tune(left > 1 ? kAfterRound : kAfterPruning, model));
  }
  return costs;
}

// `share` is as kRoundingShare.
Tolerance ToleranceOf(const Costs& costs, double share) {
  constexpr int kMedianGrade = 2;
  constexpr float kGradeRatio = 4;  // Between the costs of removal.
  const size_t count = costs.removal.size();
  const float median = SampledMedian(count, [&](size_t i) { return costs.removal[i]; });
  const auto per_cost = float(1 / (share * median));
  Tolerance tolerance = {std::vector<uint8_t>(count), std::vector<Stiffness>(count)};
  ParallelFor(count, [&](size_t i) {
    const float grade = kMedianGrade + std::log(costs.removal[i] / median) / std::log(kGradeRatio);
    tolerance.grade[i] = uint8_t(Clamp<float>(grade, 0, Tolerance::kGrades - 1));
    const auto& [position, log_scale, rotation, dc, opacity] = costs.stiffness[i];
    tolerance.stiffness[i] = {position * per_cost, log_scale * per_cost, rotation * per_cost,
                              dc * per_cost, opacity * per_cost};
  });
  return tolerance;
}

std::vector<uint32_t> OrderByGrade(const Model& model, const Tolerance& tolerance) {
  std::vector<uint32_t> order = SpatialOrder(model);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return tolerance.grade[i]; });
  return order;
}

absl::StatusOr<std::string> Zipped(const Model& model, const SogCodes& codes,
                                   const std::vector<uint32_t>& order) {
  ASSIGN_OR_RETURN(const NamedFiles files, SogFiles(model, codes, order));
  return Zip(files);
}

PaletteShape PaletteFor(size_t gaussians) {
  constexpr size_t kGaussiansPerEntry = 20, kLeastSize = 16;
  constexpr int kStep = 8;
  return {
      Min(gaussians, Clamp(gaussians / kGaussiansPerEntry, kLeastSize, SogCodes::kMaxPaletteSize)),
      kStep};
}

// Codes the higher SH, and gives the model those values.
void TakePalette(const Costs& costs, const std::vector<NamedCamera>& cameras, Model& model,
                 SogCodes& codes) {
  constexpr float kLeast = 1e-3F, kMost = 1e4F, kPower = 0.7F;  // The costs are noisy.
  const auto cost = [&](size_t i) { return costs.stiffness[i].dc.y; };
  const float typical = SampledMedian(model.size(), cost) + 1e-30F;
  PaletteShape palette = PaletteFor(model.size());
  palette.weights.resize(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    palette.weights[i] = std::pow(Clamp(cost(i) / typical, kLeast, kMost), kPower);
  });
  const std::vector<Vec3f> dc = codes.CodeHigherSh(model, cameras, palette);
  codes.Restore(model);
  ParallelFor(model.size(), [&](size_t i) { model.sh[i * model.sh_count()] = dc[i]; });
}

// Without the time that a palette takes to make.
absl::StatusOr<size_t> EstimateSog(const Model& model, const Costs& costs) {
  const Tolerance tolerance = ToleranceOf(costs, kRoundingShare);
  SogCodes codes;
  codes.CodeShapes(model, tolerance);
  codes.CodeColors(model, ConstantBand(model), tolerance);
  ASSIGN_OR_RETURN(const std::string file, Zipped(model, codes, OrderByGrade(model, tolerance)));
  if (model.sh_degree == 0) return file.size();
  const PaletteShape palette = PaletteFor(model.size());
  const double bits =
      double(model.size()) * std::log2(palette.size) +
      double(3 * palette.size * (model.sh_count() - 1)) * (7 - std::log2(palette.step));
  return file.size() + size_t(bits / 8);
}

// Codes shapes and colours as finely as the budget allows beside the palette.
absl::StatusOr<Tolerance> CodeToFill(const Model& model, const Costs& costs, size_t bytes,
                                     SogCodes& codes, std::vector<uint32_t>& order) {
  constexpr int kTrials = 3;
  constexpr double kBytesSavedByDoubling = 0.7;  // For each Gaussian.
  double share = kRoundingShare;
  for (int trial = 1;; ++trial) {
    Tolerance tolerance = ToleranceOf(costs, share);
    if (order.empty()) order = OrderByGrade(model, tolerance);
    codes.CodeShapes(model, tolerance);
    codes.CodeColors(model, ConstantBand(model), tolerance);
    if (trial == kTrials) return tolerance;
    ASSIGN_OR_RETURN(const std::string file, Zipped(model, codes, order));
    const double excess = double(file.size()) - kAim * double(bytes);
    if (std::abs(excess) < (1 - kAim) * double(bytes)) return tolerance;
    share *= std::exp2(Clamp(excess / double(model.size()) / kBytesSavedByDoubling, -4.0, 1.5));
  }
}

// Leaves out the weakest until write(kept) fits.
absl::StatusOr<FittedFile> Trim(
    const Costs& costs, size_t bytes,
    absl::FunctionRef<absl::StatusOr<std::string>(const std::vector<uint8_t>&)> write) {
  for (size_t count = costs.removal.size(); count > 0;) {
    ASSIGN_OR_RETURN(std::string file, write(MarkHighest(costs.removal, count)));
    if (file.size() <= bytes) return FittedFile{std::move(file), count};
    count = CountThatFits(count, file.size(), bytes);
  }
  return NothingFits();
}

}  // namespace

absl::StatusOr<FittedFile> FitSog(Tuner& tuner, Model model,
                                  const std::vector<NamedCamera>& cameras, size_t bytes) {
  ASSIGN_OR_RETURN(Costs costs, Thin(tuner, bytes, model, EstimateSog));
  SogCodes codes;
  TakePalette(costs, cameras, model, codes);
  OrderAxes(model);
  ASSIGN_OR_RETURN(costs, tuner.Tune(kAfterPalette, model));

  std::vector<uint32_t> order;
  ASSIGN_OR_RETURN(const Tolerance tolerance, CodeToFill(model, costs, bytes, codes, order));
  codes.colors.clear();
  codes.Restore(model);
  RETURN_IF_ERROR(tuner.Tune(kAfterShapes, model).status());
  codes.CodeColors(model, ConstantBand(model), tolerance);
  return Trim(costs, bytes, [&](const std::vector<uint8_t>& kept) {
    std::erase_if(order, [&](uint32_t i) { return kept[i] == 0; });
    return Zipped(model, codes, order);
  });
}

absl::StatusOr<FittedFile> FitByCount(
    Tuner& tuner, Model model, size_t bytes,
    absl::FunctionRef<absl::StatusOr<std::string>(const Model&)> encode) {
  ASSIGN_OR_RETURN(const Costs costs,
                   Thin(tuner, bytes, model,
                        [&](const Model& now, const Costs& /*costs*/) -> absl::StatusOr<size_t> {
                          ASSIGN_OR_RETURN(const std::string file, encode(now));
                          return file.size();
                        }));
  return Trim(costs, bytes, [&](const std::vector<uint8_t>& kept) {
    Model rest = model;
    KeepIf(rest, [&](size_t i) { return kept[i] != 0; });
    return encode(rest);
  });
}

}  // namespace splatkiln
