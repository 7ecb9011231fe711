#include "common/sync_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "common/child_process.h"
#include "common/files.h"
#include "common/status_macros.h"

namespace splatkiln {

absl::Status SyncFiles(const std::vector<std::filesystem::path>& paths) {
  // syncfs waits for the disk only once, but also for whatever other programs have written.
  constexpr size_t kMaxOneByOne = 500;
  if (paths.size() <= kMaxOneByOne) {
    for (const std::filesystem::path& path : paths) RETURN_IF_ERROR(SyncFile(path));
    return absl::OkStatus();
  }
  const Descriptor file(open(paths[0].c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() >= 0 && syncfs(file.get()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, paths[0].string() + ": cannot sync its file system");
}

}  // namespace splatkiln
