// A frame's depths and normals on their way to the host. The device lays them out as Frame does.
#pragma once

#include "core/backend/renderer.h"
#include "cuda/raster/surface.cuh"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

class DepthDownload {
 public:
  DepthDownload(const RenderOptions& options, Frame& frame) : frame_(frame) {
    const size_t pixels = size_t(frame.width) * frame.height;
    if (options.depth_and_alpha) frame.alpha = frame.depth = std::vector<float>(pixels);
    if (options.surface) frame.surface_depth.resize(pixels);
    if (options.normals) frame.normal.resize(pixels);
  }

  absl::Status Reserve(MemoryBudget& budget, Buffer& buffer) {
    return Carve(budget, buffer, [&](Carver& carver) {
      ForEachChannel([&](auto*& device, auto& host) { carver.Take(device, host.size()); });
    });
  }
  const DepthImages& images() const { return images_; }

  absl::Status Fetch(cudaStream_t stream) {
    absl::Status status;
    ForEachChannel([&](auto* device, auto& host) {
      status.Update(Copy(stream, device, host.size(), host.data()));
    });
    status.Update(Finish(stream));
    return status;
  }

 private:
  // Of those that are wanted.
  void ForEachChannel(const auto& visit) {
    if (!frame_.depth.empty()) {
      visit(images_.alpha, frame_.alpha);
      visit(images_.depth, frame_.depth);
    }
    if (!frame_.surface_depth.empty()) visit(images_.surface_depth, frame_.surface_depth);
    if (!frame_.normal.empty()) visit(images_.normal, frame_.normal);
  }

  Frame& frame_;
  DepthImages images_{};
};

}  // namespace splatkiln::gpu
