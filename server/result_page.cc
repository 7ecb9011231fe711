#include "server/result_page.h"

#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/held_folder.h"
#include "common/html.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "common/streamed_model.h"
#include "common/telemetry/logging.h"
#include "proto/messages.h"
#include "proto/result_files.h"
#include "server/urls.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// Twice what making a page takes, which leaves the server the other half of its memory.
constexpr double kBytesPerGaussian = 2000, kBytesPerStreamedGaussian = 1000;

double GaussiansOf(const v1::Job& job) {
  const auto gaussians = job.metrics().find("gaussians");
  return gaussians == job.metrics().end() ? 0 : gaussians->second;
}

bool IsLarge(const v1::Job& job) { return GaussiansOf(job) > kMostGaussiansInPage; }

// By the client, in a process of its own: the server neither reads models nor may die of one.
absl::Status WriteViewer(const v1::Job& job, const fs::path& model, const fs::path& page) {
  if (GaussiansOf(job) * (IsLarge(job) ? kBytesPerStreamedGaussian : kBytesPerGaussian) >
      static_cast<double>(HostMemoryLimit())) {
    return absl::ResourceExhaustedError("the model is too large for the server's memory");
  }
  ASSIGN_OR_RETURN(Pipe errors, Pipe::Open());
  ASSIGN_OR_RETURN(
      const auto child,
      ChildProcess::Start({.command = {"nice", SiblingProgram("splatkiln"), "convert", model, page},
                           .error = errors.write_end.get()}));
  errors.write_end = Descriptor();
  const std::string said = ReadToEnd(errors.read_end.get());
  const int code = child->Wait();
  if (code == 0) return absl::OkStatus();
  return absl::UnknownError(
      absl::StrFormat("%s (exit code %d)", absl::StripAsciiWhitespace(said), code));
}

absl::Status WriteList(const v1::Job& job, const fs::path& result, const fs::path& page) {
  ASSIGN_OR_RETURN(const auto files, FilesBelow(result));
  std::string html = absl::StrFormat(
      "<!doctype html>\n<meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n"
      "<title>%s</title>\n<ul>\n",
      EscapeHtml(job.spec().name()));
  for (const fs::path& file : files) {
    absl::StrAppendFormat(&html, "<li><a href=\"%s\">%s</a> (%.2f MB)\n", EncodePath(file),
                          EscapeHtml(file), static_cast<double>(SizeOrZero(result / file)) / 1e6);
  }
  return WriteFileAtomically(page, {html, "</ul>\n"});
}

}  // namespace

fs::path PagesFolder() { return InternalFolder() / "pages"; }

std::optional<fs::path> LevelsOf(const Storage& storage, const v1::Job& job) {
  for (const fs::path& folder : {fs::path(job.output()), PagesFolder() / job.id()}) {
    const auto page =
        ResolveWithin(storage.output_dir() / folder, fs::path(kLodFolder) / kLodPageName);
    if (page.ok()) return page->parent_path();
  }
  return std::nullopt;
}

absl::StatusOr<fs::path> PageOf(const Storage& storage, const v1::Job& job) {
  const fs::path result = storage.output_dir() / job.output();
  if (const std::optional<fs::path> levels = LevelsOf(storage, job)) return *levels / kLodPageName;
  if (Exists(result / "model.html")) return ResolveWithin(result, "model.html");
  fs::path page = storage.output_dir() / PagesFolder() / job.id() / "page.html";
  if (Exists(page)) return page;

  static std::mutex one_at_a_time;
  const std::unique_lock lock(one_at_a_time, std::try_to_lock);
  if (!lock) return absl::UnavailableError("a page is being made");
  RETURN_IF_ERROR(MakeFolders(page.parent_path()));
  ASSIGN_OR_RETURN(const auto work, HeldFolder::Make(page.parent_path() / "making-"));
  // The names give the title.
  const fs::path made = work->path() / (job.spec().name() + ".html");
  const fs::path levels = work->path() / job.spec().name();
  const fs::path model = OfferedFile(job.spec().kind(), "model", result);
  if (const absl::Status written =
          model.empty()
              ? absl::OkStatus()
              : WriteViewer(job, result / model, IsLarge(job) ? levels / kLodMetaName : made);
      !written.ok()) {
    Log(LogLevel::kWarning, absl::StrFormat("its link shows no viewer: %s", written.message()),
        job.id());
  }
  if (Exists(levels / kLodPageName)) {
    RETURN_IF_ERROR(Rename(levels, page.replace_filename(kLodFolder)));
    return page / kLodPageName;
  }
  if (!Exists(made)) RETURN_IF_ERROR(WriteList(job, result, made));
  RETURN_IF_ERROR(Rename(made, page));
  return page;
}

}  // namespace splatkiln
