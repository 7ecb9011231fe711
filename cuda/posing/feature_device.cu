#include <condition_variable>
#include <mutex>

#include "cuda/posing/feature_device.cuh"
#include "cuda/posing/matching.cuh"
#include "cuda/posing/scale_space.cuh"

namespace splatkiln::gpu {
namespace {

// Enough photos in flight to keep the card busy while the host ranks the blobs of some.
constexpr size_t kMaxWorkspaces = 6;

class CudaFeatureDevice final : public FeatureDevice {
 public:
  CudaFeatureDevice(int device, const Queue& queue, size_t memory)
      : device_(device), queue_(queue), memory_(memory) {
    const size_t count = Clamp<size_t>(memory / 2 / kLargestPyramidBytes, 1, kMaxWorkspaces);
    for (size_t i = 0; i < count; ++i) {
      workspaces_.push_back(std::make_unique<Workspace>());
      workspaces_.back()->budget.limit = memory / count;
      idle_.push_back(workspaces_.back().get());
    }
  }

  absl::StatusOr<std::unique_ptr<ScaleSpace>> Blur(const GreyPixels& photo) override {
    CUDA_TRY(cudaSetDevice(device_));
    return MakeScaleSpace(Borrow(), queue_, photo);
  }

  absl::StatusOr<std::vector<std::vector<Match>>> MatchPairs(
      absl::Span<const absl::Span<const RootSift>> photos, absl::Span<const PhotoPair> pairs,
      absl::FunctionRef<absl::Status(size_t)> on_progress) override {
    CUDA_TRY(cudaSetDevice(device_));
    size_t held = 0;
    for (const auto& workspace : workspaces_) held += workspace->budget.used;
    if (held > memory_ / 2) {  // Freeing takes a while, so only where memory is short.
      for (const auto& workspace : workspaces_) workspace->memory.Release();
    }
    return MatchOnDevice(queue_, memory_ / 2, photos, pairs, on_progress);
  }

 private:
  std::shared_ptr<Workspace> Borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return !idle_.empty(); });
    Workspace* const workspace = idle_.back();
    idle_.pop_back();
    return {workspace, [this](Workspace* used) {
              const std::lock_guard held(mutex_);
              idle_.push_back(used);
              returned_.notify_one();
            }};
  }

  const int device_;
  const Queue queue_;
  const size_t memory_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Workspace*> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FeatureDevice>> OpenFeatureDevice(int device, const Queue& queue,
                                                                 size_t memory_limit) {
  CUDA_TRY(cudaSetDevice(device));
  ASSIGN_OR_RETURN(const size_t memory, RoomOnCard(memory_limit));
  return std::unique_ptr<FeatureDevice>(std::make_unique<CudaFeatureDevice>(device, queue, memory));
}

}  // namespace splatkiln::gpu
