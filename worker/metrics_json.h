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

// Splits a job's time into phases that follow one another.
class PhaseTimer {
 public:
  // Ends a phase, and returns its seconds. It may have had `earlier` ones in other attempts.
  double Lap(std::string name, double earlier = 0) {
    const absl::Time start = std::exchange(last_, absl::Now());
    auto phase = std::ranges::find(phases_, name, &decltype(phases_)::value_type::first);
    if (phase == phases_.end()) phase = phases_.emplace(phase, std::move(name), 0);
    return phase->second += earlier + absl::ToDoubleSeconds(last_ - start);
  }
  // Counts so much of the phase that is running as a phase of its own.
  void Deduct(std::string name, double seconds) {
    phases_.emplace_back(std::move(name), seconds);
    last_ += absl::Seconds(seconds);
  }
  double SecondsInPhase() const { return absl::ToDoubleSeconds(absl::Now() - last_); }
  const std::vector<std::pair<std::string, double>>& phases() const { return phases_; }

 private:
  absl::Time last_ = absl::Now();
  std::vector<std::pair<std::string, double>> phases_;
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
