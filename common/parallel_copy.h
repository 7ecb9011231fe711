#pragma once

#include <cstddef>

namespace splatkiln {

// memcpy on a few cores. More would gain little, and would spin while they wait for the next call.
void ParallelCopy(const void* from, size_t bytes, void* to);

}  // namespace splatkiln
