#include "core/cpu/mesh/fuser.h"

#include <vector>

#include "common/cpu_kernel.h"
#include "common/parallel.h"

namespace splatkiln::cpu {
namespace {

// False only if no part of the ball is in the picture.
bool MayFrame(const Pinhole<float>& camera, Vec3f center, float radius) {
  const Vec3f p = camera.ToCamera(center);
  for (const Vec3f inward :
       {Vec3f{camera.fx, 0, camera.cx}, Vec3f{-camera.fx, 0, float(camera.width) - camera.cx},
        Vec3f{0, camera.fy, camera.cy}, Vec3f{0, -camera.fy, float(camera.height) - camera.cy}}) {
    if (Dot(inward, p) < -radius * Length(inward)) return false;
  }
  return true;
}

CPU_KERNEL void FuseBlock(const FusionRule& rule, absl::Span<const DepthView> views,
                          BlockIndex block, BlockDistances& distances) {
  std::array<Tally, kBlockNodes> tallies;
  for (int i = 0; i < kBlockNodes; ++i) tallies[i] = Tally(rule, NodeOf(block, i));
  const Vec3f center = tallies[kBlockNodes / 2].point();
  float radius = 0;
  for (const Tally& tally : tallies) radius = Max(radius, 1.01F * Length(tally.point() - center));
  for (const DepthView& view : views) {
    if (!MayFrame(view.camera, center, radius)) continue;
    for (Tally& tally : tallies) tally.Add(view);
  }
  for (int i = 0; i < kBlockNodes; ++i) distances[i] = tallies[i].Result(rule);
}

class CpuFuser final : public Fuser {
 public:
  absl::Status Load(absl::Span<const DepthView> views) override {
    views_.assign(views.begin(), views.end());
    return absl::OkStatus();
  }

  absl::Status Fuse(const FusionRule& rule, absl::Span<const BlockIndex> blocks,
                    BlockDistances* distances) override {
    ParallelFor(
        blocks.size(), [&](size_t i) { FuseBlock(rule, views_, blocks[i], distances[i]); }, 4);
    return absl::OkStatus();
  }

 private:
  std::vector<DepthView> views_;
};

}  // namespace

std::unique_ptr<Fuser> MakeFuser() { return std::make_unique<CpuFuser>(); }

}  // namespace splatkiln::cpu
