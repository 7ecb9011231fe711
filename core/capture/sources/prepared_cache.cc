#include "core/capture/sources/prepared_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/atomic_file.h"
#include "common/cancellable.h"
#include "common/files.h"
#include "common/held_folder.h"
#include "common/private_folders.h"
#include "common/program/sha256.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

// Raise the number when entries change, so that older ones are made again.
constexpr const char* kEntryPrefix = "prepared-2-";
constexpr const char* kAnyEntryPrefix = "prepared-";
constexpr const char* kWorkPrefix = "making-";
constexpr const char* kNotes = ".notes";

// Jobs that want the same entry at once each make it, and the first to finish wins. That repeats
// some work, but a job that is slow or frozen holds no other up.
absl::Status MakeEntry(const fs::path& cache, const fs::path& folder, FillEntry fill) {
  RETURN_IF_ERROR(MakeFolders(cache / kPrivateMark));
  ASSIGN_OR_RETURN(const auto work, HeldFolder::Make(cache / kWorkPrefix));
  const fs::path made = work->path() / "entry";
  RETURN_IF_ERROR(MakeFolders(made));
  ASSIGN_OR_RETURN(const std::vector<std::string> notes, fill(made));
  RETURN_IF_ERROR(WriteFileAtomically(made / kNotes, {absl::StrJoin(notes, "\n")}));
  const Descriptor disk(open(made.c_str(), O_RDONLY | O_CLOEXEC));
  if (syncfs(disk.get()) != 0) return absl::ErrnoToStatus(errno, "cannot write " + folder.string());
  const absl::Status moved = Rename(made, folder);
  return IsFolder(folder) ? absl::OkStatus() : moved;
}

// Where the entry is or would be. One that is there then counts as used.
fs::path AskFor(const std::string& key, const PrepareOptions& options) {
  std::error_code error;
  fs::path folder =
      fs::absolute(options.cache, error) / (kEntryPrefix + Sha256::Of(options.owner + '\0' + key));
  Touch(folder);
  return folder;
}

}  // namespace

absl::StatusOr<std::string> ContentKey(const CaptureFiles& files, const fs::path& base,
                                       const std::vector<fs::path>& inputs,
                                       const PrepareOptions& options) {
  std::vector<std::string> digests(inputs.size());
  const auto digest_input = [&](size_t i) -> absl::Status {
    if (inputs[i].empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const MappedFile file, files.Read(inputs[i]));
    // A video is one large file, which would keep to one core.
    constexpr size_t kChunkBytes = 32 << 20;
    std::vector<std::string> chunks(file.bytes().size() / kChunkBytes + 1);
    RETURN_IF_ERROR(ForEachInParallel(chunks.size(), options.cancelled, [&](size_t n) {
      chunks[n] = Sha256::Of(file.bytes().substr(n * kChunkBytes, kChunkBytes));
      return absl::OkStatus();
    }));
    digests[i] =
        Sha256::Of(inputs[i].lexically_relative(base).string() + '\0' + absl::StrJoin(chunks, ""));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachInParallel(inputs.size(), options.cancelled, digest_input));
  return Sha256::Of(absl::StrJoin(digests, ","));
}

std::optional<fs::path> FindEntry(const std::string& key, const PrepareOptions& options) {
  fs::path folder = AskFor(key, options);
  if (!IsFile(folder / kNotes)) return std::nullopt;
  return folder;
}

absl::StatusOr<CacheEntry> FindOrMake(const std::string& key, const PrepareOptions& options,
                                      FillEntry fill) {
  const fs::path folder = AskFor(key, options);
  if (!IsFolder(folder)) RETURN_IF_ERROR(MakeEntry(folder.parent_path(), folder, fill));
  ASSIGN_OR_RETURN(const std::string notes, ReadWholeFile(folder / kNotes));
  return CacheEntry{folder, absl::StrSplit(notes, '\n', absl::SkipEmpty())};
}

void SweepCache(const fs::path& cache, absl::Time unused_since) {
  HeldFolder::Abandoned(cache / kWorkPrefix).clear();
  for (const fs::path& entry : FolderEntries(cache)) {
    struct stat info {};
    if (!entry.filename().native().starts_with(kAnyEntryPrefix) ||
        lstat(entry.c_str(), &info) != 0 || absl::TimeFromTimespec(info.st_mtim) >= unused_since) {
      continue;
    }
    // Moved away first, so that a half-removed entry is never taken for a whole one. A full disk
    // has no room for that; there the notes go first, without which no job takes an entry.
    const auto bin = HeldFolder::Make(cache / kWorkPrefix);
    if (bin.ok() && Rename(entry, (*bin)->path() / "entry").ok()) continue;
    RemoveTree(entry / kNotes);
    RemoveTree(entry);
  }
}

}  // namespace splatkiln
