// The worker's Prometheus metrics. docs/metrics.md lists them.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/time/time.h"

namespace prometheus {
class Collectable;
}

namespace splatkiln {

class WorkerMetrics {
 public:
  struct State {
    bool connected = false;
    int jobs = 0;
    absl::Duration busy_time;
    // Of the job that holds the device; all zero without one.
    double steps_per_second = 0;
    double loss = 0;
    int gaussians = 0;
    size_t peak_memory_bytes = 0;
  };

  WorkerMetrics();
  ~WorkerMetrics();

  void Update(const State& state);
  void AttemptEnded(const std::string& outcome);
  std::shared_ptr<prometheus::Collectable> source() const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace splatkiln
