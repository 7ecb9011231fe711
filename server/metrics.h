// The server's Prometheus metrics. docs/metrics.md lists them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace prometheus {
class Collectable;
}

namespace splatkiln {

class Store;

// Every label's values come from a fixed set, never from a user.
class ServerMetrics {
 public:
  ServerMetrics();
  ~ServerMetrics();

  void JobsSubmitted(int count);
  void JobEnded(const std::string& outcome);
  void JobRequeued(const std::string& reason);
  void PhaseEnded(const std::string& phase, absl::Duration duration);
  void CallEnded(const std::string& method, absl::StatusCode code, absl::Duration duration);

  // The counters above, and gauges that read `store` at each scrape.
  std::vector<std::shared_ptr<prometheus::Collectable>> Sources(Store& store) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace splatkiln
