#pragma once

#include <vector>

#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/runtime.cuh"

namespace splatkiln::gpu {

// Rounds an image to three bytes a pixel in `scratch`, and fetches it. Both have room for that.
absl::Status FetchAsBytes(const Queue& queue, const float4* image, Buffer& scratch,
                          std::vector<uint8_t>& rgb);

}  // namespace splatkiln::gpu
