// sRGB's curve, between coded values and linear light, both from 0 to 1.
#pragma once

#include <cmath>

namespace splatkiln {

inline double SrgbToLight(double v) {
  return v <= 0.04045 ? v / 12.92 : std::pow((v + 0.055) / 1.055, 2.4);
}
inline double LightToSrgb(double v) {
  return v <= 0.0031308 ? v * 12.92 : 1.055 * std::pow(v, 1 / 2.4) - 0.055;
}

}  // namespace splatkiln
