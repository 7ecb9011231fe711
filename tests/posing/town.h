// An endless town of textured blocks, photographed from known poses. Up is -y, the ground is y = 0,
// and streets run along each multiple of 4 in x and in z.
#pragma once

#include <filesystem>
#include <vector>

#include "core/capture/reconstruction.h"
#include "core/image/photo.h"
#include "core/posing/geometry/optics.h"

namespace splatkiln::posing {

struct Shot {
  Optics optics;
  Pose pose;
  Vec3d readout_turn{};  // Between the top row and the bottom one, as with a rolling shutter.
};

struct Town {
  double height = 2;  // Of the tallest block. 0 leaves a plane.
  double contrast = 1;
  uint64_t seed = 0;
  bool twin_walls = false;  // Each block's four walls look the same.
  bool turntable = false;   // Only the block at x = z = 2 stands, on a disc. The rest is clear.

  double Distance(Vec3d eye, Vec3d ray) const;  // To the first surface, along a unit vector.
  Photo Photograph(const Shot& shot) const;
  // As 0000.jpg and so on, into a folder that it makes.
  void WritePhotos(const std::vector<Shot>& shots, const std::filesystem::path& folder) const;
};

Optics PlainLens(int width = 320, int height = 240);
Pose Aimed(Vec3d eye, Vec3d target);

// Round the block at x = z = 2, over `turns` of a circle.
std::vector<Shot> Orbit(int photos, double turns, const Optics& optics = PlainLens());
// Up and down parallel lines, looking steeply down.
std::vector<Shot> Survey(int photos, const Optics& optics = PlainLens());

// The largest errors, once the found cameras' centres are fitted to the true ones.
struct PoseErrors {
  double degrees = 0;
  double distance = 0;  // In the town's units.
};
PoseErrors ErrorsOf(const std::vector<Pose>& found, const std::vector<Shot>& shots);
// A photo's name starts with its index in `shots`.
PoseErrors ErrorsOf(const Reconstruction& found, const std::vector<Shot>& shots);

}  // namespace splatkiln::posing
