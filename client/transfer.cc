#include "client/transfer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/display.h"
#include "client/parcel.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/program/sha256.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "common/sync_files.h"
#include "proto/messages.h"
#include "proto/result_files.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr const char* kJobPrefix = "job:";

absl::Status RequireUtf8(const std::string& path) {
  if (path == ValidUtf8(path)) return absl::OkStatus();
  return absl::InvalidArgumentError(ValidUtf8(path) + ": the name is not UTF-8. Rename it.");
}

fs::path WithoutTrailingSlash(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// With the folders that this empties, unless the new result has them too.
absl::Status RemoveStaleFile(const fs::path& from, const fs::path& to, const fs::path& name) {
  if (unlink((to / name).c_str()) != 0 && errno != ENOENT) {
    return absl::ErrnoToStatus(errno, (to / name).string() + ": cannot remove the old result");
  }
  fs::path folder = name.parent_path();
  while (!Exists(from / folder) && rmdir((to / folder).c_str()) == 0) folder = folder.parent_path();
  return absl::OkStatus();
}

// A result may be written into its capture's folder, and must not replace the capture's own poses.
absl::Status SpareOwnPoses(v1::JobSpec::Kind kind, const fs::path& from, const fs::path& to) {
  if (kind == v1::JobSpec::POSE || !Exists(from / "sparse")) return absl::OkStatus();
  const std::vector<fs::path> earlier = EarlierResult(kind, to);
  const auto is_earlier = [&](const fs::path& file) {
    return std::ranges::count(earlier, "sparse" / file) > 0;
  };
  if (std::ranges::all_of(FilesBelow(to / "sparse").value_or(std::vector<fs::path>()),
                          is_earlier)) {
    return absl::OkStatus();
  }
  absl::FPrintF(stderr, "Warning: %s is no earlier result's, so the model's poses go to %s.\n",
                (to / "sparse").string(), (to / "model-sparse").string());
  RemoveTree(from / "model-sparse");  // From a fetch that was cut off.
  RETURN_IF_ERROR(Rename(from / "sparse", from / "model-sparse"));
  return WriteFileList(kind, from);
}

// An earlier result's poses make a capture only with photos, which are no part of that result.
bool MayHaveTrainedOn(const v1::Job& job, const fs::path& arriving, const fs::path& folder) {
  if (!Exists(folder / "sparse")) return false;
  std::set<fs::path> of_result;
  for (const fs::path& file : EarlierResult(job.spec().kind(), folder))
    of_result.insert(*file.begin());
  return job.spec().options().has_images() ||
         std::ranges::any_of(FolderEntries(folder), [&](const fs::path& entry) {
           const fs::path name = entry.filename();
           return !IsHidden(name) && !of_result.contains(name) && !Exists(arriving / name);
         });
}

absl::StatusOr<v1::Input> UploadInput(Client& client, const std::string& role,
                                      const fs::path& path) {
  ASSIGN_OR_RETURN(const Parcel parcel, ParcelOf(role, path));
  const fs::path& folder = parcel.folder;
  const std::vector<fs::path>& names = parcel.files;
  if (names.empty() || names.size() > kMaxUploadFiles) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: it holds %d files; an upload has 1 to %d", folder.string(),
                        names.size(), kMaxUploadFiles));
  }
  v1::StartUploadRequest manifest;
  for (const fs::path& name : names) {
    RETURN_IF_ERROR(RequireUtf8(name));
    v1::File* file = manifest.add_files();
    file->set_path(name);
    file->set_size(SizeOrZero(folder / name));
  }
  // Asked without checksums first, so that too large an upload is refused before it is all read.
  RETURN_IF_ERROR(client.CheckUpload(manifest));
  for (v1::File& file : *manifest.mutable_files()) {
    ASSIGN_OR_RETURN(*file.mutable_sha256(), Sha256::OfFile(folder / file.path()));
  }
  ProgressLine line;
  ASSIGN_OR_RETURN(
      const std::string id, client.Upload(folder, manifest, [&](auto sent, auto total) {
        line.Show(
            "uploading",
            absl::StrFormat("uploading %s: %.1f of %.1f MB", path.filename().string(),
                            static_cast<double>(sent) / 1e6, static_cast<double>(total) / 1e6),
            static_cast<double>(sent) / static_cast<double>(total));
      }));
  v1::Input input;
  input.set_upload(path == folder ? id : id + "/" + path.lexically_relative(folder).string());
  return input;
}

}  // namespace

absl::StatusOr<v1::Input> SendInput(Client& client, const std::string& role,
                                    const std::string& argument) {
  RETURN_IF_ERROR(RequireUtf8(argument));
  v1::Input input;
  struct stat file {};
  if (stat(argument.c_str(), &file) != 0) {
    if (errno != ENOENT) return absl::ErrnoToStatus(errno, argument);
    if (absl::StartsWith(argument, kJobPrefix)) {
      input.set_job(argument.substr(std::string_view(kJobPrefix).size()));
      return input;
    }
    input.set_path(WithoutTrailingSlash(argument));
    if (IsPlainRelativePath(input.path())) return input;
    return absl::NotFoundError(argument + ": no such file or folder");
  }
  ASSIGN_OR_RETURN(const fs::path path, ResolveInput(role, argument));
  if (stat(path.c_str(), &file) != 0) return absl::ErrnoToStatus(errno, path.string());
  RETURN_IF_ERROR(RequireUtf8(path));
  v1::LocateInputRequest request;
  request.set_path(path);
  request.set_inode(file.st_ino);
  request.set_modified_nanos(absl::ToUnixNanos(absl::TimeFromTimespec(file.st_mtim)));
  ASSIGN_OR_RETURN(input, client.Locate(request));
  return input.has_path() ? input : UploadInput(client, role, path);
}

std::string DefaultJobName(const std::string& argument) {
  std::error_code ignored;
  const fs::path path = WithoutTrailingSlash(fs::absolute(argument, ignored));
  if (!fs::is_regular_file(path, ignored)) return JobNameFor(path);
  return JobNameFor(path.extension() == ".json" ? path.parent_path() : path.stem());
}

absl::Status RefuseToOverwrite(const fs::path& path) {
  if (!Exists(path)) return absl::OkStatus();
  return absl::AlreadyExistsError(path.string() +
                                  " exists. Pick another place, or replace it with --force.");
}

absl::Status MoveResults(const v1::Job& job, const fs::path& from, const fs::path& to, bool force) {
  RETURN_IF_ERROR(SpareOwnPoses(job.spec().kind(), from, to));
  ASSIGN_OR_RETURN(const std::vector<fs::path> names, FilesBelow(from));
  for (const fs::path& name : names) {
    if (!force) RETURN_IF_ERROR(RefuseToOverwrite(to / name));
    RETURN_IF_ERROR(MakeFolders((to / name).parent_path()));
  }
  if (force && job.state() == v1::Job::SUCCEEDED) {
    const bool keeps_poses = !Exists(from / "sparse") && MayHaveTrainedOn(job, from, to) &&
                             !ResultDisowns(job.spec().kind(), to, "sparse/0/images.bin");
    for (const fs::path& old : EarlierResult(job.spec().kind(), to)) {
      const bool is_of_poses = *old.begin() == "sparse" || old == "georeference.json";
      if (std::ranges::binary_search(names, old) || (is_of_poses && keeps_poses)) continue;
      RETURN_IF_ERROR(RemoveStaleFile(from, to, old));
    }
  }
  // An earlier model's offset would misplace this one, even if it is all that is left of that.
  if (force && Exists(from / "model.ply")) RemoveTree(to / "offset.json");
  for (const fs::path& name : names) RETURN_IF_ERROR(Rename(from / name, to / name));
  return SyncFolder(to);
}

absl::Status FetchResults(Client& client, const v1::Job& job, const fs::path& folder, bool force) {
  ASSIGN_OR_RETURN(const v1::FileList list, client.Files(job.id()));
  const fs::path staging = folder / JobNameFor(job.id()).insert(0, ".fetching-");
  for (const v1::File& file : list.files()) {
    if (!IsPlainRelativePath(file.path())) {
      return absl::DataLossError("the server named a file outside the job's folder");
    }
    const bool may_go_elsewhere = file.path().starts_with("sparse/");
    if (!force && !may_go_elsewhere) RETURN_IF_ERROR(RefuseToOverwrite(folder / file.path()));
  }
  RETURN_IF_ERROR(MakeFolders(staging));
  std::vector<fs::path> staged;
  for (const v1::File& file : list.files()) {
    const fs::path& path = staged.emplace_back(staging / file.path());
    RETURN_IF_ERROR(MakeFolders(path.parent_path()));
    RETURN_IF_ERROR(client.Download(job.id(), file, path));
  }
  RETURN_IF_ERROR(SyncFiles(staged));
  RETURN_IF_ERROR(MoveResults(job, staging, folder, force));
  RemoveTree(staging);
  return absl::OkStatus();
}

}  // namespace splatkiln
