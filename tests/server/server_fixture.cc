#include "tests/server/server_fixture.h"

#include <cstdlib>

#include "proto/messages.h"

namespace splatkiln {

std::string NewStoreLocation(const TestFolder& folder) {
  if (std::getenv("TEST_STORE") == nullptr) return folder / "jobs.db";
  static TestPostgres postgres;
  return postgres.NewDatabase();
}

ServerTest::ServerTest()
    : location_(NewStoreLocation(folder_)),
      storage_(Must(Storage::Open(output_, folder_ / "data", /*max_upload_bytes=*/100))),
      store_(Must(Store::Open(location_, [](const JobChange& /*change*/) {}))) {
  PutFile(folder_ / "data/scene/photo", "pixels");
  Pass(parts_.policy.lease_time * 2);
}

v1::JobSpec ServerTest::Spec(int priority) {
  v1::JobSpec spec;
  (*spec.mutable_inputs())["scene"].set_path("scene");
  spec.set_priority(priority);
  return spec;
}

v1::JobIds ServerTest::Ids(const Words& ids) {
  v1::JobIds message;
  message.mutable_ids()->Add(ids.begin(), ids.end());
  return message;
}

std::string ServerTest::Submit(const v1::JobSpec& spec, const std::string& owner) {
  v1::SubmitJobsRequest request;
  *request.add_jobs() = spec;
  return Must(jobs_.Submit({CallerRole::kClient, owner}, request)).jobs(0).id();
}

v1::SynchronizeRequest ServerTest::Request(const std::string& worker) {
  v1::SynchronizeRequest request;
  request.mutable_worker()->set_id(worker);
  request.mutable_worker()->set_name(worker);
  request.mutable_worker()->set_backend("cpu");
  request.mutable_worker()->add_kinds(v1::JobSpec::RECONSTRUCT);
  return request;
}

v1::SynchronizeResponse ServerTest::Sync(const v1::SynchronizeRequest& request) {
  return Must(scheduler_.Synchronize(request, /*others_idle=*/false)).response;
}

std::string ServerTest::Take(const std::string& worker) {
  const v1::SynchronizeResponse response = Tell(worker, {}, /*wants_job=*/true);
  return response.start().empty() ? "" : response.start(0).lease().job_id();
}

v1::Report ServerTest::ReportOn(const std::string& id, v1::Progress::Stage stage) {
  v1::Report report;
  report.mutable_lease()->set_job_id(id);
  report.mutable_lease()->set_attempt(Get(id).attempt());
  report.mutable_progress()->set_stage(stage);
  return report;
}

v1::SynchronizeResponse ServerTest::Tell(const std::string& worker,
                                         const std::vector<v1::Report>& reports, bool wants_job) {
  v1::SynchronizeRequest request = Request(worker);
  request.mutable_reports()->Add(reports.begin(), reports.end());
  request.set_wants_job(wants_job);
  return Sync(request);
}

void ServerTest::Succeed(const std::string& worker, const std::string& id) {
  v1::Report report = ReportOn(id);
  PutFile(output_ / AttemptResultFolder(id, report.lease().attempt()) / "model.ply", worker);
  report.mutable_outcome()->set_kind(v1::Outcome::SUCCEEDED);
  Tell(worker, {report});
}

void ServerTest::Fail(const std::string& worker, const std::string& id, const absl::Status& error) {
  v1::Report report = ReportOn(id);
  report.mutable_outcome()->set_kind(v1::Outcome::FAILED);
  report.mutable_outcome()->set_device_fault(absl::IsInternal(error));
  *report.mutable_outcome()->mutable_error() = ToProto(error);
  Tell(worker, {report});
}

void ServerTest::Pass(absl::Duration time) {
  for (const absl::Time end = now_ + time; now_ < end;) {
    now_ = std::min(end, now_ + absl::Seconds(5));
    Must(scheduler_.Tick());
  }
}

}  // namespace splatkiln
