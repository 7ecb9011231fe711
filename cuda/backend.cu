#include "absl/strings/str_format.h"
#include "cuda/backend.h"
#include "cuda/mesh/fuser.cuh"
#include "cuda/posing/feature_device.cuh"
#include "cuda/train/session.cuh"

namespace splatkiln {
namespace {

// Loading this shows whether the card can run the build, and which of its targets it runs.
__global__ void ProbeKernel() {}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int device, std::string name, const gpu::Queue& queue, CudaProfile* profile)
      : device_(device), name_(std::move(name)), queue_(queue), profile_(profile) {}

  std::string name() const override { return "cuda"; }
  std::string device() const override { return name_; }
  absl::StatusOr<std::unique_ptr<Session>> Open(const Checkpoint& state,
                                                const SessionOptions& options) override {
    return gpu::OpenSession(device_, queue_, profile_, state, options);
  }
  absl::StatusOr<std::unique_ptr<FeatureDevice>> OpenFeatures(size_t memory_limit) override {
    return gpu::OpenFeatureDevice(device_, queue_, memory_limit);
  }
  std::unique_ptr<Fuser> OpenFuser() override { return gpu::MakeFuser(device_, queue_); }

 private:
  int device_;
  std::string name_;
  gpu::Queue queue_;
  CudaProfile* profile_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenCudaBackend(int device, CudaProfile* profile) {
  cudaDeviceProp card{};
  cudaFuncAttributes probe{};
  cudaError_t error = cudaSetDevice(device);
  if (error == cudaSuccess) error = cudaGetDeviceProperties(&card, device);
  if (error == cudaSuccess) error = cudaFuncGetAttributes(&probe, ProbeKernel);
  if (error == cudaErrorInsufficientDriver) {
    return absl::UnavailableError(
        absl::StrFormat("there is no NVIDIA driver for CUDA %d or later", CUDART_VERSION / 1000));
  }
  if (error != cudaSuccess) {
    return absl::UnavailableError(
        absl::StrFormat("GPU %d is not usable: %s", device, cudaGetErrorString(error)));
  }
  const gpu::Queue queue = {.multiprocessors = card.multiProcessorCount,
                            .overlaps_launches = probe.ptxVersion >= 90};
  return std::unique_ptr<Backend>(std::make_unique<CudaBackend>(device, card.name, queue, profile));
}

}  // namespace splatkiln
