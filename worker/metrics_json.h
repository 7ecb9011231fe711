#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "core/posing/summary.h"
#include "core/results/evaluate/evaluation.h"
#include "core/train/checkpoint_file.h"

namespace splatkiln {

using PhaseSeconds = std::vector<std::pair<std::string, double>>;

// Splits a job's time into phases that follow one another.
class PhaseTimer {
 public:
  // Ends a phase, and returns its seconds. It may have had `earlier` ones in other attempts.
  double Lap(std::string name, double earlier = 0) {
    const absl::Time start = std::exchange(last_, absl::Now());
    return Add(std::move(name), earlier + absl::ToDoubleSeconds(last_ - start));
  }
  // Counts seconds that were timed elsewhere, and returns the phase's sum.
  double Add(std::string name, double seconds) {
    auto phase = std::ranges::find(phases_, name, &PhaseSeconds::value_type::first);
    if (phase == phases_.end()) phase = phases_.emplace(phase, std::move(name), 0);
    return phase->second += seconds;
  }
  // Counts so much of the phase that is running as a phase of its own.
  void Deduct(std::string name, double seconds) {
    Add(std::move(name), seconds);
    last_ += absl::Seconds(seconds);
  }
  double SecondsInPhase() const { return absl::ToDoubleSeconds(absl::Now() - last_); }
  const PhaseSeconds& phases() const { return phases_; }

 private:
  absl::Time last_ = absl::Now();
  PhaseSeconds phases_;
};

struct JobMetrics {
  Evaluation evaluation;  // Without views, the scores are left out.
  std::vector<ScoreAtStep> tests;
  size_t gaussians = 0;
  size_t triangles = 0;  // Of the mesh, if there is one.
  int steps = 0;
  int resumed_from_step = 0;
  std::optional<posing::Summary> posing;
  PhaseTimer seconds;
  std::string backend;
  std::string device;
  size_t peak_memory_bytes = 0;
  std::vector<std::string> warnings;
};

absl::Status WriteMetricsJson(const JobMetrics& metrics, const std::filesystem::path& path);

}  // namespace splatkiln
