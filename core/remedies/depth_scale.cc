#include "core/remedies/depth_scale.h"

#include <algorithm>
#include <cmath>

#include "core/math/quantile.h"
#include "core/math/random.h"
#include "core/train/looks/least_squares.h"

namespace splatkiln {
namespace {

constexpr double kTolerance = 0.05;  // A share of the depth.

enum class Form { kProportional, kLinear, kInverse };

bool Agrees(const DepthScale& scale, const DepthSighting& at) {
  return std::abs(scale.InverseDepth(at.value) / at.inverse_depth - 1) < kTolerance;
}

// With the least relative error.
DepthScale LineThrough(absl::Span<const DepthSighting> sightings, Form form) {
  LeastSquares<2> squares;
  const bool has_offset = form != Form::kProportional;
  if (!has_offset) squares.Pull(1, 0, 1);
  for (const DepthSighting& at : sightings) {
    const double target = form == Form::kInverse ? at.inverse_depth : 1 / at.inverse_depth;
    squares.Add({double(at.value), has_offset ? 1.0 : 0.0}, target, 1 / Square(target));
  }
  const cv::Vec2d line = squares.Solve();
  return {form == Form::kInverse, line[0], line[1]};
}

DepthFit FitByConsensus(absl::Span<const DepthSighting> sightings, Form form) {
  constexpr int kTrials = 200;
  constexpr double kFewestVotes = 8, kLeastShare = 0.25;
  DepthFit best;
  for (int trial = 0; trial < kTrials && !sightings.empty(); ++trial) {
    const DepthSighting& a = sightings[Random(trial).Fork(0).Bits() % sightings.size()];
    const DepthSighting& b = sightings[Random(trial).Fork(1).Bits() % sightings.size()];
    if (a.value == b.value) continue;
    const DepthScale scale = LineThrough({a, b}, form);
    const auto votes = int(std::ranges::count_if(
        sightings, [&](const DepthSighting& at) { return Agrees(scale, at); }));
    if (votes > best.votes) best = {scale, votes};
  }
  if (best.votes <= std::max(kFewestVotes, kLeastShare * double(sightings.size()))) return {};
  std::vector<DepthSighting> agreeing;
  std::ranges::copy_if(sightings, std::back_inserter(agreeing),
                       [&](const DepthSighting& at) { return Agrees(best.scale, at); });
  return {LineThrough(agreeing, form), best.votes};
}

double MostAtOneDepth(absl::Span<const DepthSighting> sightings) {
  std::vector<double> sorted(sightings.size());
  std::ranges::transform(sightings, sorted.begin(), &DepthSighting::inverse_depth);
  std::ranges::sort(sorted);
  ptrdiff_t most = 0;
  for (auto first = sorted.begin(); first != sorted.end(); ++first)
    most = Max(most, std::lower_bound(first, sorted.end(), *first * (1 + 2 * kTolerance)) - first);
  return double(most);
}

double VotesFor(absl::Span<const DepthFits> maps, DepthFit DepthFits::*form) {
  double votes = 0;
  for (const DepthFits& map : maps) votes += (map.*form).votes;
  return votes;
}

std::optional<DepthScale> SharedUnit(absl::Span<const DepthFits> maps) {
  std::vector<double> units;
  for (const DepthFits& map : maps) {
    if (map.proportional.votes > 0) units.push_back(map.proportional.scale.scale);
  }
  const double middle = Quantile(units, 0.5);
  if (Quantile(units, 0.75) - Quantile(units, 0.25) >= kTolerance * middle) return std::nullopt;
  return DepthScale{.scale = middle};
}

}  // namespace

double DepthScale::InverseDepth(uint16_t value) const {
  // Only where nearer is brighter does black stand for a depth. Sensors write it for none.
  if (value == 0 && !(is_inverse && scale > 0)) return 0;
  const double line = scale * value + offset;
  if (!is_inverse) return line > 0 ? 1 / line : 0;
  constexpr double kDoubtfulValues = 1024;  // Four levels of eight bits.
  return line > std::abs(scale) * kDoubtfulValues ? line : 0;
}

DepthFits FitDepthScales(absl::Span<const DepthSighting> sightings) {
  // A level line through any map explains the points at one depth. A fit needs some of the rest.
  constexpr double kShareOfRest = 0.15;
  const double least_votes =
      std::lerp(MostAtOneDepth(sightings), double(sightings.size()), kShareOfRest);
  const auto with_offset = [&](Form form) {
    const DepthFit fit = FitByConsensus(sightings, form);
    return fit.votes >= least_votes ? fit : DepthFit();
  };
  return {FitByConsensus(sightings, Form::kProportional), with_offset(Form::kLinear),
          with_offset(Form::kInverse)};
}

std::vector<std::optional<DepthScale>> ChooseDepthScales(absl::Span<const DepthFits> maps) {
  constexpr double kClearGain = 1.15;  // Any fit gains a few votes by a further unknown.
  const auto form = std::ranges::max({&DepthFits::inverse, &DepthFits::linear}, {},
                                     [&](auto its) { return VotesFor(maps, its); });
  const std::optional<DepthScale> shared =
      kClearGain * VotesFor(maps, &DepthFits::proportional) > VotesFor(maps, form)
          ? SharedUnit(maps)
          : std::nullopt;
  std::vector<std::optional<DepthScale>> scales(maps.size(), shared);
  for (size_t i = 0; i < maps.size() && !shared; ++i) {
    if ((maps[i].*form).votes > 0) scales[i] = (maps[i].*form).scale;
  }
  return scales;
}

}  // namespace splatkiln
