#include "common/parallel_copy.h"

#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cstring>

#include "common/parallel.h"

namespace splatkiln {

void ParallelCopy(const void* from, size_t bytes, void* to) {
  constexpr int kMostCores = 6;
  constexpr size_t kGrain = 256 << 10;
  thread_local tbb::task_arena arena(
      std::clamp(tbb::info::default_concurrency() / 3, 1, kMostCores));
  arena.execute([&] {
    ParallelRanges(bytes, kGrain, [&](size_t begin, size_t end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  });
}

}  // namespace splatkiln
