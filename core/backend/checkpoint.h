#pragma once

#include <vector>

#include "core/math/density.h"
#include "core/math/look.h"
#include "core/model/model.h"

namespace splatkiln {

// Everything that training changes, in the training frame and free of any backend's layout. The
// schedule and the order of the views follow from the recipe and `step`.
struct Checkpoint {
  int step = 0;
  Model values;
  // Adam's moments, shaped as the values. Their SH degree is 0 where the higher bands have none.
  // These and `statistics` are empty at the start, which stands for all zeros.
  Model first_moments, second_moments;
  std::vector<Statistics> statistics;
  std::vector<Look> looks;  // Of the training views, or empty. Sessions leave these to the trainer.
  // Likewise. Whether the photos' turns may have fallen behind the steps
  // (core/train/photo_turns.h).
  bool turns_may_lag = false;
};

}  // namespace splatkiln
