// One attempt at a job, as the function of its kind sees it.
//
// To add a kind: declare it in jobs.proto, and write a file in kinds/ with a function
// `absl::Status MyKind(Job& job)` and its KindRegistration. The function loads its inputs, holds
// the device no longer than it must, and writes whole, synced files into result_folder(), which the
// server then publishes. If it returns UNAVAILABLE, ABORTED or INTERNAL the job is tried again;
// INTERNAL while it holds the device also ends the worker. CANCELLED hands the job back. Any other
// error fails the job.
//
// A function may also call SplitInto and succeed. It is then run for each part, on any worker, and
// once more for the job itself when they are done.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "splatkiln/v1/worker.pb.h"
#include "worker/device.h"

namespace splatkiln {

class HostMemory;
class Job;
using JobFunction = std::function<absl::Status(Job&)>;
using JobKinds = std::map<v1::JobSpec::Kind, JobFunction>;

struct JobEnvironment {
  std::filesystem::path output_dir;
  std::filesystem::path data_root;
  std::filesystem::path cache_dir;
  absl::Duration checkpoint_interval;
  bool unconfined = false;  // The worker serves the one user whose files it can read.
};

struct InputPath {
  std::filesystem::path path;
  std::filesystem::path root;  // Nothing in the input may lead out of it. Empty: no bound.
};

// Safe to use from several threads, but for the calls on memory and the device.
class Job {
 public:
  // `on_news` is called when there is something that the server should hear at once.
  Job(v1::Assignment assignment, JobEnvironment environment, Device& device, HostMemory& memory,
      std::function<void()> on_news);

  const v1::Lease& lease() const { return assignment_.lease(); }
  const v1::JobSpec& spec() const { return assignment_.spec(); }
  const std::string& owner() const { return assignment_.owner(); }
  const JobEnvironment& environment() const { return environment_; }
  std::filesystem::path result_folder() const;

  // Has the job wait for parts that train so many steps each. They can read result_folder(), which
  // is not published.
  void SplitInto(const std::vector<int>& part_steps);
  // Null unless this is a part, or a job whose parts are done.
  const v1::Split* split() const {
    return assignment_.has_split() ? &assignment_.split() : nullptr;
  }
  std::filesystem::path ResultFolderOf(const v1::Lease& attempt) const;

  bool HasInput(const std::string& role) const { return assignment_.inputs().contains(role); }
  absl::StatusOr<InputPath> Input(const std::string& role) const;

  // Waits until the worker has room for the job to hold this many bytes, in place of any that it
  // reserved before. A job that has to wait lends the device to the others meanwhile.
  absl::Status ReserveMemory(uint64_t bytes);

  // The device, while another job may hold it: for a few megabytes and a moment's work.
  absl::StatusOr<Backend*> ShareDevice();
  // Waits for the device, and begins the stage COMPUTING, unless this job holds it already.
  absl::StatusOr<Backend*> AcquireDevice();
  // Begins the `next` stage. Free what lives on the device first, unless it is small.
  void ReleaseDevice(v1::Progress::Stage next = v1::Progress::PUBLISHING);

  // Progress must change now and then, or the server takes the attempt for stuck.
  void SetActivity(const std::string& activity, int step = 0, int total_steps = 0);
  // Keeps the stage.
  void SetProgress(v1::Progress progress, size_t peak_memory_bytes);
  void Info(const std::string& text) { AddLine(v1::LogLine::INFO, text); }
  void Warn(const std::string& text) { AddLine(v1::LogLine::WARNING, text); }
  std::vector<std::string> warnings() const;
  // A headline figure of the result, for Job.metrics.
  void SetMetric(const std::string& name, double value);

  // Once true, return CANCELLED soon.
  bool stop_requested() const { return stop_requested_; }
  absl::Status CheckStop() const;
  // Whether another attempt will follow this stop, so that a checkpoint is worth its time.
  bool will_resume() const { return will_resume_; }

  // The worker's side.
  void Run(const JobFunction& function);
  void RequestStop(bool will_resume);
  v1::Report MakeReport() const;
  void Acknowledge(const v1::Report& sent);
  size_t peak_memory_bytes() const { return peak_memory_bytes_; }

 private:
  void SetStage(v1::Progress::Stage stage, const std::string& activity = "");
  void AddLine(v1::LogLine::Level level, const std::string& text);
  absl::Status RunGuarded(const JobFunction& function);

  const v1::Assignment assignment_;
  const JobEnvironment environment_;
  Device& device_;
  HostMemory& memory_;
  const std::function<void()> on_news_;
  bool holds_device_ = false;
  uint64_t reserved_bytes_ = 0;
  std::atomic<bool> stop_requested_ = false;
  std::atomic<bool> will_resume_ = false;
  std::atomic<size_t> peak_memory_bytes_ = 0;

  mutable std::mutex mutex_;
  v1::Report report_;
  v1::Outcome outcome_;
  std::vector<std::string> warnings_;
};

}  // namespace splatkiln
