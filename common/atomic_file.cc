#include "common/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/atomic_stream.h"
#include "common/status_macros.h"

namespace splatkiln {

absl::Status StreamFileAtomically(const std::filesystem::path& path,
                                  absl::FunctionRef<absl::Status(AppendToFile)> fill) {
  const auto failure = [&] {
    return absl::ErrnoToStatus(errno, absl::StrCat(path.string(), ": cannot write the file"));
  };
  constexpr size_t kStemBytes = 200;  // A name may have 255.
  const std::string partial =
      path.parent_path() /
      absl::StrCat(path.filename().string().substr(0, kStemBytes), ".partial-", gettid());
  std::FILE* file = std::fopen(partial.c_str(), "wbe");
  if (file == nullptr) return failure();
  const absl::Cleanup discard = [&] {
    std::fclose(file);
    std::remove(partial.c_str());
  };
  RETURN_IF_ERROR(fill([&](std::string_view part) {
    constexpr size_t kLarge = 4 << 20;
    if (std::fwrite(part.data(), 1, part.size(), file) != part.size()) return failure();
    if (part.size() >= kLarge) sync_file_range(fileno(file), 0, 0, SYNC_FILE_RANGE_WRITE);
    return absl::OkStatus();
  }));
  if (std::fflush(file) != 0 || fsync(fileno(file)) != 0) return failure();
  if (std::rename(partial.c_str(), path.c_str()) != 0) return failure();
  return SyncFolder(std::filesystem::absolute(path).parent_path());
}

absl::Status WriteFileAtomically(const std::filesystem::path& path,
                                 const std::vector<std::string_view>& parts) {
  return StreamFileAtomically(path, [&](AppendToFile append) -> absl::Status {
    for (const std::string_view part : parts) RETURN_IF_ERROR(append(part));
    return absl::OkStatus();
  });
}

absl::Status SyncFolder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup release = [&] {
    if (descriptor >= 0) close(descriptor);
  };
  if (descriptor < 0 || fsync(descriptor) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat(folder.string(), ": cannot sync the folder"));
  }
  return absl::OkStatus();
}

}  // namespace splatkiln
