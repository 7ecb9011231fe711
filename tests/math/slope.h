#pragma once

#include <functional>

namespace splatkiln {

// The central difference of `function` as `value` moves.
inline double Slope(double& value, const std::function<double()>& function, double step = 1e-6) {
  const double start = value;
  value = start + step;
  const double above = function();
  value = start - step;
  const double below = function();
  value = start;
  return (above - below) / (2 * step);
}

}  // namespace splatkiln
