#include "core/image/color.h"

#include <lcms2.h>

#include <algorithm>
#include <array>

#include "core/image/own.h"
#include "core/math/srgb.h"

namespace splatkiln {
namespace {

// BT.2408 puts a white sheet at 203 cd/m2, on an HLG display that reaches 1,000.
constexpr double kWhiteNits = 203, kHlgPeakNits = 1000, kPqPeakNits = 10'000;

// For values that are not negative. Unlike std::lround, it is no call.
int Nearest(float value) { return (int(2 * value) + 1) / 2; }

// A function on 0 to 1.
class Table {
 public:
  explicit Table(double (*function)(double)) {
    for (int i = 0; i <= kSteps; ++i) values_[i] = float(function(double(i) / kSteps));
  }
  float operator()(float x) const { return values_[std::min(kSteps, Nearest(x * kSteps))]; }

 private:
  static constexpr int kSteps = 8191;
  std::array<float, kSteps + 1> values_{};
};

// The curves of BT.2100. HLG's gives the scene's light, which a display shows with more contrast.
double HlgToLight(double v) {
  constexpr double kA = 0.17883277, kB = 0.28466892, kC = 0.55991073;
  return v <= 0.5 ? v * v / 3 : (std::exp((v - kC) / kA) + kB) / 12;
}
double HlgDisplayGain(double luminance) {
  return std::pow(luminance, 0.2) * kHlgPeakNits / kWhiteNits;
}
double PqToLight(double v) {
  constexpr double kM1 = 0.1593017578125, kM2 = 78.84375;
  constexpr double kC1 = 0.8359375, kC2 = 18.8515625, kC3 = 18.6875;
  const double p = std::pow(v, 1 / kM2);
  return std::pow(std::max(p - kC1, 0.0) / (kC2 - kC3 * p), 1 / kM1) * kPqPeakNits / kWhiteNits;
}

Mat3f ToSrgbPrimaries(ColorSignal::Primaries primaries) {
  switch (primaries) {
    case ColorSignal::Primaries::kBt2020:
      return {{1.6605, -0.5876, -0.0729}, {-0.1246, 1.1329, -0.0083}, {-0.0182, -0.1006, 1.1188}};
    case ColorSignal::Primaries::kDisplayP3:
      return {{1.2249, -0.2249, 0}, {-0.0421, 1.0421, 0}, {-0.0196, -0.0786, 1.0982}};
    default:
      return Mat3f::Identity();
  }
}

// Bends what is brighter than the knee towards white, and keeps its hue.
Vec3f CompressHighlights(Vec3f light) {
  constexpr float kKnee = 0.7F;
  const float peak = MaxComponent(light);
  if (peak <= kKnee) return light;
  return light * ((1 - Square(1 - kKnee) / (peak + 1 - 2 * kKnee)) / peak);
}

bool ChangesNothing(cmsHTRANSFORM transform) {
  std::vector<uint8_t> before;
  for (int i = 0; i < 64; ++i) {
    for (const int shift : {0, 2, 4}) before.push_back(30 + 65 * (i >> shift & 3));
  }
  std::vector<uint8_t> after(before.size());
  cmsDoTransform(transform, before.data(), after.data(), before.size() / 3);
  return std::ranges::equal(before, after, [](int a, int b) { return std::abs(a - b) <= 1; });
}

}  // namespace

void ApplyColorProfile(std::string_view profile, Photo& photo) {
  if (profile.empty()) return;
  const auto from = Own(cmsOpenProfileFromMem(profile.data(), profile.size()), cmsCloseProfile);
  if (!from || cmsGetColorSpace(from.get()) != cmsSigRgbData) return;
  const auto to = Own(cmsCreate_sRGBProfile(), cmsCloseProfile);
  const auto transform = Own(cmsCreateTransform(from.get(), TYPE_RGB_8, to.get(), TYPE_RGB_8,
                                                INTENT_RELATIVE_COLORIMETRIC, 0),
                             cmsDeleteTransform);
  if (!transform || ChangesNothing(transform.get())) return;
  cmsDoTransform(transform.get(), photo.rgb.data(), photo.rgb.data(), photo.rgb.size() / 3);
}

std::vector<uint8_t> SignalToSrgb(absl::Span<const uint16_t> rgb, ColorSignal signal) {
  using enum ColorSignal::Curve;
  static const Table kFromSrgb(SrgbToLight), kFromHlg(HlgToLight), kFromPq(PqToLight);
  static const Table kHlgGain(HlgDisplayGain), kToSrgb(LightToSrgb);
  constexpr Vec3f kBt2020Luminance = {0.2627F, 0.678F, 0.0593F};
  const Table& to_light = signal.curve == kHlg  ? kFromHlg
                          : signal.curve == kPq ? kFromPq
                                                : kFromSrgb;
  const Mat3f to_primaries = ToSrgbPrimaries(signal.primaries);
  std::vector<uint8_t> bytes(rgb.size());
  for (size_t i = 0; i < rgb.size(); i += 3) {
    const auto channel = [&](int c) { return to_light(float(rgb[i + c]) * (1.F / UINT16_MAX)); };
    Vec3f light = {channel(0), channel(1), channel(2)};
    if (signal.curve == kHlg) light = light * kHlgGain(Dot(light, kBt2020Luminance));
    light = to_primaries * light;
    if (signal.curve != kSrgb) light = CompressHighlights(light);
    const auto encode = [&](float v) { return uint8_t(Nearest(255 * kToSrgb(Max(v, 0.F)))); };
    bytes[i] = encode(light.x), bytes[i + 1] = encode(light.y), bytes[i + 2] = encode(light.z);
  }
  return bytes;
}

}  // namespace splatkiln
