#pragma once

#include <memory>

#include "core/backend/fuser.h"
#include "cuda/runtime/launch.cuh"

namespace splatkiln::gpu {

std::unique_ptr<Fuser> MakeFuser(int device, const Queue& queue);

}  // namespace splatkiln::gpu
