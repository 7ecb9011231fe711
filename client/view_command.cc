#include "client/view_command.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/client.h"
#include "client/display.h"
#include "client/local_model.h"
#include "client/page_server.h"
#include "client/private_service.h"
#include "client/run_job.h"
#include "client/transfer.h"
#include "common/files.h"
#include "common/html.h"
#include "common/status_macros.h"
#include "core/model/levels/merge.h"
#include "core/results/export/export.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJobPrefix = "job:";

struct ViewFlags {
  CommonFlags common;
  std::string model, cameras;
  int port = 0;
};

using ShowPage = absl::FunctionRef<absl::Status(Page)>;

absl::Status ShowStored(const fs::path& file, ShowPage show) {
  ASSIGN_OR_RETURN(std::string html, ReadWholeFile(file));
  if (file.filename() != kLodPageName) return show({std::move(html)});
  return show({std::move(html), fs::absolute(file).parent_path()});
}

absl::Status ShowWhole(Model model, const Presentation& presentation, ShowPage show) {
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(std::string html, MakeViewerPage(std::move(model), presentation, warnings));
  PrintWarnings(warnings);
  return show({std::move(html)});
}

// The levels of a large model that has none go into `scratch`, and a sketch is shown meanwhile.
absl::Status ShowModel(const fs::path& path, const fs::path& cameras, const std::string& title,
                       const fs::path& scratch, ShowPage show) {
  if (path.extension() == ".html") return ShowStored(path, show);
  const fs::path levels = NamesLevels(path) ? path.parent_path() : path;
  for (const fs::path& made :
       {levels / kLodPageName, path / kLodFolder / kLodPageName, path / "model.html"}) {
    if (cameras.empty() && Exists(made)) return ShowStored(made, show);
  }
  ASSIGN_OR_RETURN(LocalModel local, ReadLocalModel(path, cameras));
  const Presentation presentation = {title, TrainedOn(local.cameras)};
  if (local.model.size() <= kMostGaussiansInPage)
    return ShowWhole(std::move(local.model), presentation, show);
  RETURN_IF_ERROR(ShowWhole(Sketched(local.model, kMostGaussiansInPage / 2), presentation, show));
  absl::FPrintF(stderr,
                "It shows a coarse copy while levels of detail are made. --export lod saves this "
                "wait.\n");
  RETURN_IF_ERROR(ExportLevels(local.model, presentation, scratch / kLodFolder));
  RETURN_IF_ERROR(ShowStored(scratch / kLodFolder / kLodPageName, show));
  absl::FPrintF(stderr, "Reload the page for full detail.\n");
  return absl::OkStatus();
}

// It reloads itself, until the model's page has taken its place.
Page ProgressPage(const v1::Job& job, const std::string& preview) {
  const std::string picture =
      preview.empty()
          ? ""
          : absl::StrCat(R"(<img alt="The model so far" style="max-width: 100%" )",
                         R"(src="data:image/jpeg;base64,)", absl::Base64Escape(preview), "\">");
  return {absl::StrCat(
      R"(<!doctype html><meta http-equiv="refresh" content="1">)",
      R"(<meta name="viewport" content="width=device-width"><title>)",
      EscapeHtml(job.spec().name()),
      R"(</title><body style="background: #111; color: #ccc; font: 1rem system-ui; text-align: center"><p>)",
      EscapeHtml(Describe(job)), "</p>", picture)};
}

// Says whether the job has a file of that name or, if it ends in a slash, any in that folder.
absl::StatusOr<bool> FetchFile(Client& client, const std::string& id, const std::string& name,
                               const fs::path& folder) {
  ASSIGN_OR_RETURN(const v1::FileList list, client.Files(id));
  bool found = false;
  for (const v1::File& file : list.files()) {
    if (name.ends_with('/') ? !file.path().starts_with(name) : file.path() != name) continue;
    if (!IsPlainRelativePath(file.path())) continue;
    const fs::path target = folder / file.path();
    RemoveTree(target);
    RETURN_IF_ERROR(MakeFolders(target.parent_path()));
    RETURN_IF_ERROR(client.Download(id, file, target));
    found = true;
  }
  return found;
}

// Shows the job's progress until it has ended, and then its model.
absl::Status Follow(Client& client, v1::Job job, const ViewFlags& flags, const fs::path& folder,
                    ShowPage show) {
  std::string preview;
  while (!HasEnded(job)) {
    // A preview that is replaced during its download is only one that is missed.
    if (FetchFile(client, job.id(), "preview.jpg", folder).value_or(false)) {
      ASSIGN_OR_RETURN(preview, ReadWholeFile(folder / "preview.jpg"));
    }
    RETURN_IF_ERROR(show(ProgressPage(job, preview)));
    ASSIGN_OR_RETURN(job, client.Wait(job.id(), absl::Now() + absl::Seconds(1)));
  }
  RETURN_IF_ERROR(StatusOf(job));
  RETURN_IF_ERROR(FetchFile(client, job.id(), "cameras.json", folder).status());
  for (const char* name : {"lod/", "model.html", "model.ply"}) {
    ASSIGN_OR_RETURN(const bool fetched, FetchFile(client, job.id(), name, folder));
    if (!fetched) continue;
    return ShowModel(folder / name, flags.cameras, job.spec().name(), folder, show);
  }
  return absl::NotFoundError(absl::StrCat("job ", job.id(), " made no model to view."));
}

absl::StatusOr<std::unique_ptr<PageServer>> Announce(const ViewFlags& flags, Page page) {
  ASSIGN_OR_RETURN(auto server, PageServer::Start(flags.port, std::move(page)));
  PrintLine(flags.common.json ? absl::StrCat(R"({"url":")", server->url(), "\"}") : server->url());
  absl::FPrintF(stderr, "Open that in a browser. Ctrl-C stops serving it.\n");
  return server;
}

absl::Status View(const ViewFlags& flags) {
  std::error_code error;
  ASSIGN_OR_RETURN(const auto scratch,
                   ScratchFolder::Make(fs::temp_directory_path(error) / "splatkiln-"));
  std::unique_ptr<PageServer> server;
  const auto show = [&](Page page) -> absl::Status {
    if (server == nullptr) {
      ASSIGN_OR_RETURN(server, Announce(flags, std::move(page)));
    } else {
      server->Replace(std::move(page));
    }
    return absl::OkStatus();
  };
  if (flags.model.starts_with(kJobPrefix) && !Exists(flags.model)) {
    ASSIGN_OR_RETURN(const auto client, Client::Connect(flags.common.connection));
    ASSIGN_OR_RETURN(const v1::Job job, client->Get(flags.model.substr(kJobPrefix.size())));
    RETURN_IF_ERROR(show(ProgressPage(job, "")));
    RETURN_IF_ERROR(Follow(*client, job, flags, scratch->path(), show));
  } else {
    RETURN_IF_ERROR(
        ShowModel(flags.model, flags.cameras, DefaultJobName(flags.model), scratch->path(), show));
  }
  while (true) pause();  // Ctrl-C ends the program.
}

}  // namespace

void AddViewCommand(const Command& program) {
  const auto flags = std::make_shared<ViewFlags>();
  const Command command = program.AddCommand("view", "Show a model in a browser");
  command.Add(
      {"MODEL",
       "A model's file in any format, a result's folder, or job:ID, which may still be running", "",
       true},
      &flags->model);
  command.Add({"--cameras", "The model's cameras.json (default: the one beside it)", "FILE"},
              &flags->cameras);
  command.Add({"--port", "The port on 127.0.0.1; 0 for any free one", "N"}, &flags->port, 0);
  AddCommonFlags(command, &flags->common);
  command.OnRun([flags] { return View(*flags); });
}

}  // namespace splatkiln
