#include <vector>

#include "cuda/mesh/fuser.cuh"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {
namespace {

constexpr size_t kBlocksPerPass = 4096;

// Owns:  a thread owns one node and loops over the views, so there are no atomics, and two blocks
//        get the same bits for a node that they share.
// Bound: arithmetic. A warp's nodes are neighbours, so their pixels come from the cache.
__global__ void FuseKernel(const __grid_constant__ FusionRule rule,
                           const DepthView* __restrict__ views, int view_count,
                           const BlockIndex* __restrict__ blocks, uint32_t node_count,
                           Distance* __restrict__ distances) {
  AwaitPreviousKernel();
  const uint32_t i = ThreadIndex();
  if (i >= node_count) return;
  Tally tally(rule, NodeOf(blocks[i / kBlockNodes], int(i % kBlockNodes)));
  for (int view = 0; view < view_count; ++view) tally.Add(views[view]);
  distances[i] = tally.Result(rule);
}

class CudaFuser final : public Fuser {
 public:
  CudaFuser(int device, const Queue& queue) : device_(device), queue_(queue) {}

  absl::Status Load(absl::Span<const DepthView> views) override {
    CUDA_TRY(cudaSetDevice(device_));
    ASSIGN_OR_RETURN(stream_, MakeStream());
    queue_.stream = stream_.get();
    const auto area = [&](size_t i) {
      return size_t(views[i].camera.width) * views[i].camera.height;
    };
    std::vector<DepthPixel*> pixels(views.size());
    RETURN_IF_ERROR(Carve(budget_, memory_, [&](Carver& carver) {
      for (size_t i = 0; i < views.size(); ++i) carver.Take(pixels[i], area(i));
      carver.Take(views_, views.size());
      carver.Take(blocks_, kBlocksPerPass);
      carver.Take(distances_, kBlocksPerPass * kBlockNodes);
    }));
    std::vector<DepthView> placed;
    for (size_t i = 0; i < views.size(); ++i) {
      RETURN_IF_ERROR(Copy(queue_.stream, views[i].pixels, area(i), pixels[i]));
      placed.push_back({views[i].camera, pixels[i]});
    }
    view_count_ = int(views.size());
    RETURN_IF_ERROR(Copy(queue_.stream, placed.data(), placed.size(), views_));
    return Finish(queue_.stream);
  }

  absl::Status Fuse(const FusionRule& rule, absl::Span<const BlockIndex> blocks,
                    BlockDistances* distances) override {
    CUDA_TRY(cudaSetDevice(device_));
    for (size_t first = 0; first < blocks.size(); first += kBlocksPerPass) {
      const size_t count = Min(blocks.size() - first, kBlocksPerPass);
      const size_t nodes = count * kBlockNodes;
      RETURN_IF_ERROR(Copy(queue_.stream, &blocks[first], count, blocks_));
      queue_.LaunchEach(FuseKernel, nodes, rule, views_, view_count_, blocks_, uint32_t(nodes),
                        distances_);
      RETURN_IF_ERROR(Fetch(queue_.stream, distances_, nodes, distances[first].data()));
    }
    return absl::OkStatus();
  }

 private:
  const int device_;
  Stream stream_;
  Queue queue_;
  MemoryBudget budget_ = {.limit = SIZE_MAX};  // The caller bounds the depth maps.
  Buffer memory_;
  DepthView* views_ = nullptr;
  int view_count_ = 0;
  BlockIndex* blocks_ = nullptr;
  Distance* distances_ = nullptr;
};

}  // namespace

std::unique_ptr<Fuser> MakeFuser(int device, const Queue& queue) {
  return std::make_unique<CudaFuser>(device, queue);
}

}  // namespace splatkiln::gpu
