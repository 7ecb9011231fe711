#include "client/private_service.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// From a service's folder to its output, so that a run with another -o finds what a killed one
// left.
constexpr const char* kOutputLink = "output";

fs::path PathIn(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

// Settings meant for a shared service, such as its store or tokens, must not reach this one.
std::vector<std::string> ChildEnvironment() {
  std::vector<std::string> variables;
  const fs::path cache = PathIn("XDG_CACHE_HOME"), home = PathIn("HOME");
  if (std::getenv("SPLATKILN_CACHE_DIR") == nullptr && !(cache.empty() && home.empty())) {
    const fs::path folder = cache.empty() ? home / ".cache" : cache;
    variables.push_back("SPLATKILN_CACHE_DIR=" + (folder / "splatkiln").string());
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const auto is = [&](const char* name) { return absl::StartsWith(*variable, name); };
    if (!is("SPLATKILN_") || is("SPLATKILN_DEVICE=") || is("SPLATKILN_CACHE_DIR=") ||
        is("SPLATKILN_HOST_MEMORY_MIB=") || is("SPLATKILN_GPU_MEMORY_MIB=")) {
      variables.emplace_back(*variable);
    }
  }
  return variables;
}

absl::StatusOr<std::unique_ptr<ChildProcess>> StartProgram(const fs::path& folder,
                                                           ChildProcess::Options options) {
  const Descriptor log(
      open((folder / options.command[0]).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  options.command[0] = SiblingProgram(options.command[0]);
  options.command.emplace_back("--metrics-listen=off");
  options.environment = ChildEnvironment();
  options.error = log.get();
  auto child = ChildProcess::Start(options);
  if (absl::IsNotFound(child.status())) {
    return absl::NotFoundError(options.command[0] +
                               " is not installed. Install it, or name a server with --server.");
  }
  return child;
}

absl::Status Obituary(const fs::path& log, int exit_code) {
  constexpr ptrdiff_t kLines = 3;
  const std::vector<std::string> lines =
      absl::StrSplit(ReadWholeFile(log).value_or(""), '\n', absl::SkipEmpty());
  return absl::InternalError(absl::StrCat(
      log.filename().string(), " ended with code ", exit_code,
      exit_code == 128 + SIGKILL ? ", which often means that memory ran out" : "",
      ". Its log ends:\n",
      absl::StrJoin(lines.end() - std::min(kLines, std::ssize(lines)), lines.end(), "\n")));
}

void AbortWhenItEnds(const std::shared_ptr<ChildProcess>& program, const fs::path& log,
                     const std::shared_ptr<Client>& client) {
  std::thread([=] { client->Abort(Obituary(log, program->Wait())); }).detach();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ScratchFolder>> ScratchFolder::Make(const fs::path& prefix) {
  for (const auto& abandoned : HeldFolder::Abandoned(prefix)) {
    std::error_code no_link;
    const fs::path output = fs::read_symlink(abandoned->path() / kOutputLink, no_link);
    if (!no_link) HeldFolder::Abandoned(output).clear();
  }
  ASSIGN_OR_RETURN(auto folder, HeldFolder::Make(prefix));
  return std::make_unique<ScratchFolder>(std::move(folder));
}

ScratchFolder::ScratchFolder(std::unique_ptr<HeldFolder> folder)
    : folder_(std::move(folder)), on_interrupt_([this] { folder_->Remove(); }) {}

absl::StatusOr<std::unique_ptr<PrivateService>> PrivateService::Start(const fs::path& output_dir,
                                                                      const std::string& backend) {
  auto service = std::make_unique<PrivateService>();
  // Not TMPDIR: a socket's path has room for only 107 bytes.
  ASSIGN_OR_RETURN(service->folder_, ScratchFolder::Make("/tmp/splatkiln-"));
  const fs::path& folder = service->folder_->path();
  const std::string address = service->address();
  std::error_code ignored;
  fs::create_symlink(fs::absolute(output_dir, ignored), folder / kOutputLink, ignored);

  // The server closes this pipe once it listens. The worker starts first, as CUDA takes longest.
  ASSIGN_OR_RETURN(Pipe listening, Pipe::Open());
  ASSIGN_OR_RETURN(service->worker_,
                   StartProgram(folder, {.command = {"splatkiln-worker", "--server=" + address,
                                                     "--backend=" + backend, "--await-stdin",
                                                     "--checkpoint-interval=inf", "--unconfined"},
                                         .input = listening.read_end.get()}));
  ASSIGN_OR_RETURN(
      service->server_,
      StartProgram(folder, {.command = {"splatkiln-server", "--listen=" + address,
                                        "--output-dir=" + output_dir.string(), "--data-root=/",
                                        "--store=:memory:", "--max-attempts=1", "--lease-time=1h",
                                        "--progress-timeout=inf", "--keep-leftovers=30d"},
                            .output = listening.write_end.get()}));
  service->on_interrupt_.emplace([&programs = *service] {
    for (const auto& program : {programs.worker_, programs.server_}) {
      program->Signal(SIGKILL);
      program->Wait();
    }
  });
  listening.write_end = Descriptor();
  ReadToEnd(listening.read_end.get());
  if (!Exists(folder / "socket")) {
    return Obituary(folder / "splatkiln-server", service->server_->Wait());
  }

  ASSIGN_OR_RETURN(service->client_, Client::Connect({.server = address}));
  // Or the client would take the server's end for an outage, and say so.
  service->abort_on_interrupt_.emplace(
      [client = service->client_] { client->Abort(absl::CancelledError("interrupted")); });
  AbortWhenItEnds(service->server_, folder / "splatkiln-server", service->client_);
  AbortWhenItEnds(service->worker_, folder / "splatkiln-worker", service->client_);
  return service;
}

// Nothing waits for the worker: a CUDA context takes tenths of a second to go.
PrivateService::~PrivateService() {
  on_interrupt_.reset();
  for (const auto& program : {worker_, server_}) {
    if (program) program->Signal(SIGKILL);
  }
}

}  // namespace splatkiln
