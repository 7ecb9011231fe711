#include <unistd.h>

#include <array>
#include <climits>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/child_process.h"
#include "common/memory_limit.h"
#include "common/program/stop_signal.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "common/telemetry/logging.h"
#include "common/telemetry/metrics_endpoint.h"
#include "core/backend/device_memory.h"
#include "worker/worker.h"

namespace splatkiln {
namespace {

constexpr int kFirstMetricsPort = 7430;

struct Settings {
  ConnectionOptions connection;
  std::string backend = "auto";
  int device = 0;
  std::string name;
  std::string output_dir;
  std::string data_root;
  std::string cache_dir;
  std::string metrics_listen;
  int max_jobs = 3;
  int host_memory_mib = 0;
  int gpu_memory_mib = 0;
  absl::Duration checkpoint_interval = absl::Minutes(2);
  bool await_stdin = false;
  bool unconfined = false;
};

void AddFlags(const Command& command, Settings& settings) {
  command.Add({.names = "--backend",
               .help = "auto takes CUDA where a card is usable",
               .choices = {"auto", "cuda", "cpu"}},
              &settings.backend);
  command.Add({"--device", "Which card", "N"}, &settings.device, 0);
  command.Add({"--name", "The worker's name (default: HOST/DEVICE)", "NAME"}, &settings.name);
  command.Add({"--output-dir", "Where the server's output directory is mounted here", "DIR"},
              &settings.output_dir);
  command.Add({"--data-root", "Where the server's data root is mounted here", "DIR"},
              &settings.data_root);
  command.Add({"--cache-dir",
               "Unpacked archives and found poses (default: in the output directory)", "DIR"},
              &settings.cache_dir);
  command.Add(
      {"--metrics-listen",
       "Where /metrics is served, or off (default: 127.0.0.1, port 7430 plus --device)", "ADDRESS"},
      &settings.metrics_listen);
  command.Add({"--max-jobs", "Jobs held at once: one computes while others load and publish", "N"},
              &settings.max_jobs, 1);
  command.Add({"--host-memory-mib",
               "Plan on this much host memory (default: the machine's or control group's)", "N"},
              &settings.host_memory_mib, 0);
  command.Add(
      {"--gpu-memory-mib",
       "All jobs together use at most this much of the card (default: 7/8 of what is free)", "N"},
      &settings.gpu_memory_mib, 0);
  command.Add({"--checkpoint-interval", "Training time between checkpoints"},
              &settings.checkpoint_interval);
  command.Add({"--await-stdin", "Open the device at once, but dial only when standard input ends"},
              &settings.await_stdin);
  command.Add({"--unconfined", "Let inputs lead to any file. Only for a service with one user"},
              &settings.unconfined);
  AddLogFlags(command);
  AddConnectionFlags(command, &settings.connection);
}

std::string DefaultName(int device) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat(host.data(), "/", device);
}

absl::Status Work(const Settings& settings, const JobKinds& kinds) {
  const auto absolute = [](const std::string& path) {
    return path.empty() ? std::filesystem::path() : std::filesystem::absolute(path);
  };
  const WorkerSettings worker_settings = {
      .name = ValidUtf8(settings.name.empty() ? DefaultName(settings.device) : settings.name),
      .max_jobs = settings.max_jobs,
      .environment = {absolute(settings.output_dir), absolute(settings.data_root),
                      absolute(settings.cache_dir), settings.checkpoint_interval,
                      settings.unconfined}};
  if (settings.host_memory_mib > 0) LimitHostMemory(uint64_t(settings.host_memory_mib) << 20);
  if (settings.gpu_memory_mib > 0)
    DeviceMemory::OfProcess().Limit(size_t(settings.gpu_memory_mib) << 20);
  // Threads use these until the process ends.
  static Device device(settings.backend, settings.device);
  static WorkerMetrics metrics;
  static Worker worker(worker_settings, kinds, device, metrics);
  std::thread([] {
    device.Open();
    worker.Poke();
  }).detach();
  OnStopSignal([signalled = false](int signal) mutable {
    if (std::exchange(signalled, true)) ExitNow(128 + signal);
    Log(LogLevel::kInfo, "draining; a second signal ends the worker at once");
    worker.Drain();
  });

  const bool default_port = settings.metrics_listen.empty();
  const auto exposer =
      ServeMetrics(default_port ? absl::StrCat("127.0.0.1:", kFirstMetricsPort + settings.device)
                                : settings.metrics_listen,
                   {metrics.source()});
  if (!default_port) RETURN_IF_ERROR(exposer.status());
  if (!exposer.ok()) Log(LogLevel::kWarning, std::string(exposer.status().message()));

  ASSIGN_OR_RETURN(Connection connection, Connection::Open(settings.connection));
  if (settings.await_stdin) ReadToEnd(STDIN_FILENO);
  const absl::Status status = worker.Run(connection);
  Log(status.ok() ? LogLevel::kInfo : LogLevel::kError,
      status.ok() ? "drained" : std::string(status.message()));
  ExitNow(status.ok() ? 0 : 1);
}

}  // namespace

void WorkerMain(int argc, char** argv, const JobKinds& kinds) {
  HoldStopSignals();
  // CUDA starts sooner with fewer queues than its eight. Training needs one, and one for photos.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", /*replace=*/0);
  Settings settings;
  const Command command("splatkiln-worker", "Runs a splatkiln server's jobs on one device.",
                        /*flags_from_environment=*/true);
  AddFlags(command, settings);
  command.OnRun([&] { return Work(settings, kinds); });
  ExitNow(command.Main(argc, argv));
}

}  // namespace splatkiln
