#include "worker/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

namespace splatkiln {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;

struct WorkerMetrics::Series {
  Gauge& AddGauge(const std::string& name, const char* help,
                  const prometheus::Labels& labels = {}) const {
    return prometheus::BuildGauge().Name(kPrefix + name).Help(help).Register(*registry).Add(labels);
  }
  Family<Counter>& AddCounter(const std::string& name, const char* help) const {
    return prometheus::BuildCounter().Name(kPrefix + name).Help(help).Register(*registry);
  }

  static constexpr const char* kPrefix = "splatkiln_worker_";
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  Gauge& build = AddGauge("build_info", "The worker's version.", {{"version", SPLATKILN_VERSION}});
  Gauge& connected = AddGauge("connected", "Whether the worker reaches a server.");
  Gauge& jobs = AddGauge("jobs", "Jobs that the worker holds.");
  Gauge& steps_per_second = AddGauge("steps_per_second", "The speed of the job in training.");
  Gauge& loss = AddGauge("loss", "The loss of the job in training.");
  Gauge& gaussians = AddGauge("gaussians", "The size of the model in training.");
  Gauge& memory = AddGauge("device_memory_bytes", "The peak device memory of the job in training.");
  Counter& busy =
      AddCounter("device_busy_seconds_total", "Time that jobs held the device.").Add({});
  Family<Counter>& attempts = AddCounter("attempts_total", "Attempts that have ended here.");
};

WorkerMetrics::WorkerMetrics() : series_(std::make_unique<Series>()) {
  series_->build.Set(1);
  for (const char* outcome : {"succeeded", "failed", "handed_back", "split"}) {
    series_->attempts.Add({{"outcome", outcome}});
  }
}

WorkerMetrics::~WorkerMetrics() = default;

void WorkerMetrics::Update(const State& state) {
  series_->connected.Set(state.connected ? 1 : 0);
  series_->jobs.Set(state.jobs);
  series_->steps_per_second.Set(state.steps_per_second);
  series_->loss.Set(state.loss);
  series_->gaussians.Set(state.gaussians);
  series_->memory.Set(static_cast<double>(state.peak_memory_bytes));
  series_->busy.Increment(absl::ToDoubleSeconds(state.busy_time) - series_->busy.Value());
}

void WorkerMetrics::AttemptEnded(const std::string& outcome) {
  series_->attempts.Add({{"outcome", outcome}}).Increment();
}

std::shared_ptr<prometheus::Collectable> WorkerMetrics::source() const { return series_->registry; }

}  // namespace splatkiln
