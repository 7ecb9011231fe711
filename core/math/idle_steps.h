// Adam's steps without a gradient, all taken at once.
#pragma once

#include "core/math/adam.h"

namespace splatkiln {

// In each, both moments decay, and so the move shrinks by one ratio. For a rule without haste.
class IdleSteps {
 public:
  GS_HOST_DEVICE IdleSteps(const AdamRule& rule, float rate, float count)
      : first_decay_(count > 0 ? std::pow(rule.beta1, count) : 1),
        second_decay_(std::pow(rule.beta2, count)) {
    const float ratio = rule.beta1 / std::sqrt(rule.beta2);
    total_rate_ = rate * ratio * (count > 0 ? 1 - std::pow(ratio, count) : 0) / (1 - ratio);
  }

  GS_HOST_DEVICE void Take(float& first, float& second, float& value) const {
    value -= total_rate_ * first / (std::sqrt(second) + kAdamEpsilon);
    first *= first_decay_;
    second *= second_decay_;
  }

 private:
  float first_decay_, second_decay_, total_rate_;
};

}  // namespace splatkiln
