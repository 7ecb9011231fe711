#include "tests/remedies/flaws.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "common/parallel.h"
#include "core/math/pose_change.h"
#include "core/math/random.h"

namespace splatkiln {
namespace {

enum Stream : uint64_t { kExposure = 1, kVignetting, kPoses, kPatches };

float Signed(Random random) { return 2 * random.Uniform() - 1; }

uint8_t Expose(uint8_t value, double stops) {
  const double stored = value / 255.0;
  const double light =
      std::exp2(stops) *
      (stored < 0.04045 ? stored / 12.92 : std::pow((stored + 0.055) / 1.055, 2.4));
  const double result =
      light < 0.0031308 ? light * 12.92 : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
  return uint8_t(std::lround(std::min(result, 1.0) * 255));
}

void PasteOval(const Photo& from, Random random, Photo& photo) {
  constexpr float kDyeShare = 0.7F;
  const Vec3f dye = random.Fork(2).Uniform3() * 255;
  const int width = std::min(photo.width, from.width) / 6;
  const int height = std::min(photo.height, from.height) * 2 / 5;
  const auto corner = [&](const Photo& within, Random place) {
    const Vec3f share = place.Uniform3();
    return Vec2<int>{int(share.x * float(within.width - width)),
                     int(share.y * float(within.height - height))};
  };
  const Vec2<int> source = corner(from, random.Fork(0)), target = corner(photo, random.Fork(1));
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      if (Square(2.0 * x / width - 1) + Square(2.0 * y / height - 1) > 1) continue;
      const uint8_t* texture = &from.rgb[3 * (size_t(source.y + y) * from.width + source.x + x)];
      uint8_t* rgb = &photo.rgb[3 * (size_t(target.y + y) * photo.width + target.x + x)];
      for (int c = 0; c < 3; ++c) rgb[c] = uint8_t(std::lerp(float(texture[c]), dye[c], kDyeShare));
    }
  }
}

}  // namespace

void VaryExposure(Scene& scene, double stops) {
  const auto vary = [&](size_t view) {
    const Random random = Random(kExposure).Fork(view);
    std::vector<uint8_t>& rgb = scene.train[view].photo.rgb;
    for (int c = 0; c < 3; ++c) {
      const double gain = stops * (Signed(random.Fork(3)) + Signed(random.Fork(c)) / 5);
      std::array<uint8_t, 256> table{};
      for (int value = 0; value < 256; ++value) table[value] = Expose(value, gain);
      for (size_t i = c; i < rgb.size(); i += 3) rgb[i] = table[rgb[i]];
    }
  };
  ParallelFor(scene.train.size(), vary, 1);
}

void VaryVignetting(Scene& scene, double stops) {
  const auto vary = [&](size_t view) {
    Photo& photo = scene.train[view].photo;
    const double corner = stops * Signed(Random(kVignetting).Fork(view));
    for (size_t i = 0; i < photo.rgb.size(); ++i) {
      const auto [y, x] = std::div(int(i / 3), photo.width);
      const double reach =
          2 * (Square((x + 0.5) / photo.width - 0.5) + Square((y + 0.5) / photo.height - 0.5));
      photo.rgb[i] = Expose(photo.rgb[i], corner * reach);
    }
  };
  ParallelFor(scene.train.size(), vary, 1);
}

void DisturbPoses(Capture& capture, double degrees) {
  const double per_axis = degrees * std::numbers::pi / 180 / std::numbers::sqrt3;
  for (PosedPhoto& photo : capture.photos()) {
    if (capture.InputOf(photo).held_out) continue;
    const Vec3d turn = Random(kPoses).Fork(photo.id).Normal3().As<double>() * per_axis;
    const Mat3d rotation = PoseChange<double>{.turn = turn}.Rotation();
    photo.rotation = rotation * photo.rotation;
    photo.translation = rotation * photo.translation;
  }
}

void PastePatches(Scene& scene) {
  const size_t count = scene.train.size();
  for (size_t view = 0; view < count; view += 3) {
    for (int patch = 0; patch < 3; ++patch) {
      const Random random = Random(kPatches).Fork(view).Fork(patch);
      const size_t other = (view + 1 + random.Bits() % (count - 1)) % count;
      PasteOval(scene.train[other].photo, random, scene.train[view].photo);
    }
  }
}

}  // namespace splatkiln
