#pragma once

#include <deque>
#include <vector>

#include "absl/types/span.h"
#include "core/backend/backend.h"
#include "core/train/schedule.h"

namespace splatkiln {

// Whose turn it is at each step. That is the schedule's order, unless a device outruns the decoding
// of photos on demand. Then some steps go back to a photo that it still holds, instead of waiting
// for the next. Every photo is as likely to be used again, so none counts for more.
class PhotoTurns {
 public:
  PhotoTurns(absl::Span<const View> views, int total_steps, const Checkpoint& start);

  Step Next(Schedule& schedule, int step);
  // Steps on the photos that come after `step`, for Session::Foresee. None if all are in memory.
  std::vector<Step> Coming(Schedule& schedule, int step) const;
  // After a run whose steps took `seconds_per_step`, waiting included.
  void Pace(const SessionStatus& status, double seconds_per_step);
  // Puts off pruning by weight until every photo has had its turn since the last.
  void AwaitWholePass(RefineRule& rule);
  bool may_lag() const { return may_lag_; }

 private:
  int NextView(Schedule& schedule, int step);

  absl::Span<const View> views_;
  int total_steps_;
  bool on_demand_;
  int turn_;        // In the schedule's order.
  int weighed_at_;  // A turn.
  bool may_lag_;
  double steps_per_turn_ = 1;
  double resolution_ = 1;  // Of the last step, as a share of each side.
  double owed_repeats_ = 0;
  int repeats_in_turn_ = 0;
  std::deque<int> latest_;  // The views that the device holds, newest first.
  size_t most_latest_ = 0;
};

}  // namespace splatkiln
