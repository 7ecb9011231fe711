#include "core/math/loss.h"
#include "cuda/train/byte_download.cuh"

namespace splatkiln::gpu {
namespace {

__global__ void RoundKernel(uint32_t pixels, const float4* image, uint8_t* rgb) {
  AwaitPreviousKernel();
  const size_t pixel = ThreadIndex();
  if (pixel >= pixels) return;
  const auto color = BitCast<Vec3f>(image[pixel]);
#pragma unroll
  for (int c = 0; c < 3; ++c) rgb[3 * pixel + c] = uint8_t(std::rint(255 * RoundToByte(color[c])));
}

}  // namespace

absl::Status FetchAsBytes(const Queue& queue, const float4* image, Buffer& scratch,
                          std::vector<uint8_t>& rgb) {
  const auto pixels = uint32_t(rgb.size() / 3);
  queue.LaunchEach(RoundKernel, pixels, pixels, image, scratch.data<uint8_t>());
  return Fetch(queue.stream, scratch.data<uint8_t>(), rgb.size(), rgb.data());
}

}  // namespace splatkiln::gpu
