#pragma once

#include <memory>

#include "core/train/backend.h"

namespace splatkiln {

// Works on every core. The same input gives the same bits, whatever the number of threads.
std::unique_ptr<Backend> OpenCpuBackend();

}  // namespace splatkiln
