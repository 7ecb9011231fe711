#include "core/train/photo_turns.h"

#include <algorithm>
#include <cmath>

namespace splatkiln {
namespace {

constexpr int kMostRepeats = 3;  // For each turn.

}  // namespace

PhotoTurns::PhotoTurns(absl::Span<const View> views, int total_steps, const Checkpoint& start)
    : views_(views),
      total_steps_(total_steps),
      on_demand_(std::ranges::any_of(views, [](const View& view) { return !!view.source; })),
      turn_(start.step),
      weighed_at_(start.step),
      may_lag_(start.turns_may_lag) {}

Step PhotoTurns::Next(Schedule& schedule, int step) {
  const Step next = schedule.StepAt(step, NextView(schedule, step));
  resolution_ = 1.0 * next.viewpoint.camera.width / views_[next.view].camera.width;
  return next;
}

int PhotoTurns::NextView(Schedule& schedule, int step) {
  // However short the run, every photo gets a turn.
  const bool has_steps_to_spare = total_steps_ - step >= std::ssize(views_) - turn_;
  if (owed_repeats_ >= 1 && latest_.size() > kMostRepeats && has_steps_to_spare) {
    --owed_repeats_;
    // The longer ago, the less it is like one step of twice the size.
    const size_t age = (latest_.size() - 1) * (kMostRepeats - repeats_in_turn_++) / kMostRepeats;
    return latest_[age];
  }
  repeats_in_turn_ = 0;
  owed_repeats_ = std::fmod(owed_repeats_, 1) + (steps_per_turn_ - 1);
  const int view = schedule.ViewAt(++turn_);
  latest_.push_front(view);
  latest_.resize(std::min(latest_.size(), most_latest_));
  return view;
}

std::vector<Step> PhotoTurns::Coming(Schedule& schedule, int step) const {
  constexpr int kEnoughForAllCores = 64;
  std::vector<Step> steps;
  for (int i = 1; on_demand_ && i <= std::min(kEnoughForAllCores, total_steps_ - step); ++i)
    steps.push_back(schedule.StepAt(step + i, schedule.ViewAt(turn_ + i)));
  return steps;
}

void PhotoTurns::Pace(const SessionStatus& status, double seconds_per_step) {
  most_latest_ = status.latest_photos;
  may_lag_ |= most_latest_ > 0;
  if (status.step_seconds == 0) return;
  // A new photo teaches more, and is worth a short wait. Steps on small pictures may wait as long
  // as later ones take, since the model grows by what they show.
  constexpr double kTolerated = 1.15;
  constexpr double kMostChange = 1.5;  // One run's wait may be a hiccup.
  const double excess = seconds_per_step / (kTolerated * status.step_seconds / resolution_);
  steps_per_turn_ =
      std::clamp(steps_per_turn_ * std::min(excess, kMostChange), 1.0, 1.0 + kMostRepeats);
}

void PhotoTurns::AwaitWholePass(RefineRule& rule) {
  if (!may_lag_ || rule.min_weight == 0) return;
  const int pass = int(views_.size());
  if (turn_ >= (CeilDiv(weighed_at_, pass) + 1) * pass) {
    weighed_at_ = turn_;
  } else {
    rule.min_weight = 0;
    rule.keeps_weights = true;
  }
}

}  // namespace splatkiln
