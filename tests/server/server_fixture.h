#pragma once

#include "absl/time/clock.h"
#include "server/jobs.h"
#include "server/scheduler.h"
#include "tests/service/support.h"

namespace splatkiln {

// SQLite, or PostgreSQL where TEST_STORE says so.
std::string NewStoreLocation(const TestFolder& folder);

// A server's parts without gRPC, on a clock that only the test moves.
class ServerTest : public testing::Test {
 protected:
  ServerTest();

  static v1::JobSpec Spec(int priority = 0);
  static v1::JobIds Ids(const Words& ids);
  std::string Submit(const v1::JobSpec& spec = Spec(), const std::string& owner = "ann");
  v1::Job Get(const std::string& id) { return Must(jobs_.Get(admin_, id)); }

  static v1::SynchronizeRequest Request(const std::string& worker);
  v1::SynchronizeResponse Sync(const v1::SynchronizeRequest& request);
  // The id of the job that an idle worker is given, or "".
  std::string Take(const std::string& worker);
  // A report on the job's latest attempt.
  v1::Report ReportOn(const std::string& id, v1::Progress::Stage stage = v1::Progress::COMPUTING);
  v1::SynchronizeResponse Tell(const std::string& worker, const std::vector<v1::Report>& reports,
                               bool wants_job = false);
  void Succeed(const std::string& worker, const std::string& id);
  void Fail(const std::string& worker, const std::string& id, const absl::Status& error);
  // Ticks every five seconds on the way.
  void Pass(absl::Duration time);

  TestFolder folder_;
  const std::filesystem::path output_ = folder_ / "data/output";
  const Caller admin_{CallerRole::kAdmin, "root"};
  const Caller ann_{CallerRole::kClient, "ann"};
  const Caller bob_{CallerRole::kClient, "bob"};
  absl::Time now_ = absl::Now();
  const std::string location_;
  const Storage storage_;
  const std::unique_ptr<Store> store_;
  ServerMetrics metrics_;
  ServerParts parts_{{}, *store_, storage_, metrics_, [this] { return now_; }};
  Jobs jobs_{parts_};
  Scheduler scheduler_{parts_};
};

}  // namespace splatkiln
