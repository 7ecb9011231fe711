#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "absl/time/clock.h"
#include "proto/messages.h"
#include "server/store.h"

namespace splatkiln {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Registry;

class StoreGauges : public prometheus::Collectable {
 public:
  explicit StoreGauges(Store& store) : store_(store) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<Tally> tallies;
    std::vector<v1::Worker> workers;
    std::optional<JobRecord> first;
    const absl::Status status = store_.Read([&](Tables& tables) {
      tallies = tables.ActiveTallies();
      workers = tables.Workers();
      first = tables.FirstQueued();
      return absl::OkStatus();
    });

    Registry registry;
    const auto gauge = [&](const char* name, const char* help) -> Family<prometheus::Gauge>& {
      return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    };
    gauge("splatkiln_build_info", "The server's version.")
        .Add({{"version", SPLATKILN_VERSION}})
        .Set(1);
    gauge("splatkiln_store_up", "Whether the job store answers.").Add({}).Set(status.ok() ? 1 : 0);
    if (!status.ok()) return registry.Collect();

    auto& queued = gauge("splatkiln_queued_jobs", "Jobs that wait for a worker.").Add({});
    auto& running = gauge("splatkiln_running_jobs", "Jobs that a worker holds.").Add({});
    for (const Tally& tally : tallies) {
      (tally.state == v1::Job::QUEUED ? queued : running)
          .Increment(static_cast<double>(tally.jobs));
    }
    gauge("splatkiln_queue_age_seconds", "How long the earliest queued job has waited.")
        .Add({})
        .Set(first ? absl::ToDoubleSeconds(absl::Now() - absl::FromUnixMicros(first->queued_time()))
                   : 0);
    auto& by_state = gauge("splatkiln_workers", "Connected workers.");
    for (const char* state : {"idle", "busy", "draining", "quarantined"}) {
      by_state.Add({{"state", state}});
    }
    for (const v1::Worker& worker : workers) by_state.Add({{"state", StateOf(worker)}}).Increment();
    return registry.Collect();
  }

 private:
  Store& store_;
};

}  // namespace

struct ServerMetrics::Families {
  Family<Counter>& AddCounter(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  Family<Histogram>& AddHistogram(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<Registry> registry = std::make_shared<Registry>();
  Counter& submitted = AddCounter("splatkiln_jobs_submitted_total", "Jobs accepted.").Add({});
  Family<Counter>& ended = AddCounter("splatkiln_jobs_ended_total", "Jobs that have ended.");
  Family<Counter>& requeued =
      AddCounter("splatkiln_job_retries_total", "Attempts after which the job was queued again.");
  Family<Histogram>& phases =
      AddHistogram("splatkiln_job_phase_duration_seconds", "Time that jobs spent in each phase.");
  Family<Counter>& calls = AddCounter("splatkiln_rpc_requests_total", "gRPC calls answered.");
  Family<Histogram>& latency =
      AddHistogram("splatkiln_rpc_duration_seconds", "Time from a gRPC call's start to its end.");
};

ServerMetrics::ServerMetrics() : families_(std::make_unique<Families>()) {
  // A series that starts at zero lets rate() see its first event.
  for (const char* outcome : {"succeeded", "failed", "cancelled"}) {
    families_->ended.Add({{"outcome", outcome}});
  }
  for (const char* reason : {"error", "worker_lost", "stuck", "handed_back"}) {
    families_->requeued.Add({{"reason", reason}});
  }
}

ServerMetrics::~ServerMetrics() = default;

void ServerMetrics::JobsSubmitted(int count) { families_->submitted.Increment(count); }

void ServerMetrics::JobEnded(const std::string& outcome) {
  families_->ended.Add({{"outcome", outcome}}).Increment();
}

void ServerMetrics::JobRequeued(const std::string& reason) {
  families_->requeued.Add({{"reason", reason}}).Increment();
}

void ServerMetrics::PhaseEnded(const std::string& phase, absl::Duration duration) {
  const Histogram::BucketBoundaries seconds = {0.01, 0.1, 0.3, 1,   3,   10,
                                               30,   100, 300, 1e3, 3e3, 1e4};
  families_->phases.Add({{"phase", phase}}, seconds).Observe(absl::ToDoubleSeconds(duration));
}

void ServerMetrics::CallEnded(const std::string& method, absl::StatusCode code,
                              absl::Duration duration) {
  const Histogram::BucketBoundaries seconds = {1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.25, 1, 10};
  families_->calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
  families_->latency.Add({{"method", method}}, seconds).Observe(absl::ToDoubleSeconds(duration));
}

std::vector<std::shared_ptr<prometheus::Collectable>> ServerMetrics::Sources(Store& store) const {
  return {families_->registry, std::make_shared<StoreGauges>(store)};
}

}  // namespace splatkiln
