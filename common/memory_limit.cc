#include "common/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

std::atomic<uint64_t> chosen_limit = UINT64_MAX;

// A container may mount its own group as the top, and then has none of the folders of `group`.
uint64_t LowestOnTheWayUp(const fs::path& mount, const fs::path& group, const char* file) {
  uint64_t lowest = UINT64_MAX;
  for (fs::path at = group.relative_path();; at = at.parent_path()) {
    // "max" is no number, and so no limit.
    if (uint64_t limit = 0; std::ifstream(mount / at / file) >> limit) {
      lowest = std::min(lowest, limit);
    }
    if (at.empty()) return lowest;
  }
}

}  // namespace

uint64_t HostMemoryLimit(const fs::path& root) {
  uint64_t limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const fs::path mount = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // ID:CONTROLLERS:PATH, where v2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    if (fields[1].empty()) {
      // Past memory.high a process lives on, but hardly moves.
      limit = std::min({limit, LowestOnTheWayUp(mount, fields[2], "memory.max"),
                        LowestOnTheWayUp(mount, fields[2], "memory.high")});
    } else if (absl::StrContains(fields[1], "memory")) {
      limit =
          std::min(limit, LowestOnTheWayUp(mount / "memory", fields[2], "memory.limit_in_bytes"));
    }
  }
  return std::min(limit, chosen_limit.load());
}

void LimitHostMemory(uint64_t bytes) { chosen_limit = bytes; }

}  // namespace splatkiln
