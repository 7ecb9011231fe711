#include "server/scheduler.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "proto/messages.h"
#include "server/job_editor.h"

namespace splatkiln {
namespace {

constexpr int kFaultedJobsToQuarantine = 3;
constexpr absl::Duration kMinReportInterval = absl::Milliseconds(200);
// Spreads the reports of a large fleet, so that it makes about 500 a second at most.
constexpr absl::Duration kReportIntervalPerJob = absl::Milliseconds(2);

v1::Lease LeaseOf(const JobRecord& record) {
  v1::Lease lease;
  lease.set_job_id(record.job().id());
  lease.set_attempt(record.job().attempt());
  return lease;
}

void Assign(const JobRecord& record, v1::SynchronizeResponse& response) {
  v1::Assignment* assignment = response.add_start();
  *assignment->mutable_lease() = LeaseOf(record);
  *assignment->mutable_spec() = record.job().spec();
  *assignment->mutable_inputs() = record.inputs();
  assignment->set_owner(record.job().owner());
  if (record.has_split()) *assignment->mutable_split() = SplitOf(record);
}

// The owner with the fewest running jobs goes first, and among equals the one served longest ago.
// An owner's own jobs go by priority, then by urgency, then by age.
std::optional<JobRecord> PickFairly(Tables& tables, const std::vector<Tally>& tallies,
                                    const std::string& offers, Availability availability) {
  std::map<std::string, int64_t> running;
  for (const Tally& tally : tallies) {
    if (tally.state == v1::Job::RUNNING) running[tally.owner] += tally.jobs;
  }
  const v1::Job::State state =
      availability == Availability::kReady ? v1::Job::QUEUED : v1::Job::RUNNING;
  std::optional<JobRecord> best;
  std::tuple<int64_t, int64_t, int64_t, int, int64_t> best_rank;
  for (const Tally& tally : tallies) {
    if (tally.state != state || !Satisfies(offers, tally.needs)) continue;
    std::optional<JobRecord> next = tables.Next(tally, availability);
    if (!next) continue;
    const std::tuple rank(running[tally.owner], tally.last_served,
                          -int64_t{next->job().spec().priority()},
                          -static_cast<int>(UrgencyOf(*next)), next->number());
    if (!best || rank < best_rank) {
      best = std::move(next);
      best_rank = rank;
    }
  }
  return best;
}

std::optional<JobRecord> PickFor(Tables& tables, const std::vector<Tally>& tallies,
                                 const std::string& offers, const std::vector<JobRecord>& held) {
  if (std::any_of(held.begin(), held.end(), std::mem_fn(&JobRecord::runs_alone))) return {};
  std::optional<JobRecord> next = PickFairly(tables, tallies, offers, Availability::kReady);
  // Taking nothing lets the worker run dry, and so be free for the job that runs alone.
  if (!held.empty()) return next && next->runs_alone() ? std::nullopt : next;
  return next ? next : PickFairly(tables, tallies, offers, Availability::kPrefetched);
}

// Applies the worker's reports, and returns the jobs that it still holds afterwards.
std::vector<JobRecord> TakeReports(const ServerParts& parts, Tables& tables,
                                   const v1::SynchronizeRequest& request,
                                   v1::SynchronizeResponse& response,
                                   std::vector<JobRecord>& sealed) {
  const auto reports_on = [](const v1::Report& report, const JobRecord& record) {
    return report.lease().job_id() == record.job().id() &&
           report.lease().attempt() == record.job().attempt();
  };
  std::vector<JobRecord> held;
  for (JobRecord& record : tables.HeldBy(request.worker().id())) {
    if (!tables.Refresh(record)) continue;
    const auto report = std::find_if(request.reports().begin(), request.reports().end(),
                                     [&](const auto& one) { return reports_on(one, record); });
    JobEditor editor(parts, tables, record);
    if (report != request.reports().end()) {
      editor.Apply(*report, request.worker());
    } else if (request.worker().draining() || record.job().cancel_requested()) {
      editor.HandBack("its worker never started it", "handed_back");
    } else {
      Assign(record, response);  // The answer that first carried it was lost.
    }
    if (record.sealed()) sealed.push_back(record);
    if (record.worker_id().empty()) continue;
    if (record.job().cancel_requested()) *response.add_stop() = LeaseOf(record);
    held.push_back(record);
  }
  for (const v1::Report& report : request.reports()) {
    if (std::none_of(held.begin(), held.end(),
                     [&](const JobRecord& record) { return reports_on(report, record); })) {
      *response.add_forget() = report.lease();
    }
  }
  return held;
}

// Such an attempt may be stuck, with the worker's device in its hands.
bool RunsALostLease(const v1::SynchronizeRequest& request,
                    const v1::SynchronizeResponse& response) {
  // Every report with an outcome is answered by a forget too.
  return response.forget_size() > std::count_if(request.reports().begin(), request.reports().end(),
                                                std::mem_fn(&v1::Report::has_outcome));
}

absl::Duration ReportInterval(const std::vector<Tally>& tallies, absl::Duration lease_time) {
  int64_t running = 0;
  for (const Tally& tally : tallies) running += tally.state == v1::Job::RUNNING ? tally.jobs : 0;
  return std::min(std::max(kMinReportInterval, running * kReportIntervalPerJob), lease_time / 4);
}

}  // namespace

absl::StatusOr<Scheduler::Answer> Scheduler::Synchronize(const v1::SynchronizeRequest& request,
                                                         bool others_idle) {
  if (request.worker().id().empty() || request.worker().id().size() > 255) {
    return absl::InvalidArgumentError("a worker needs an id of 1 to 255 bytes");
  }
  Answer answer;
  v1::SynchronizeResponse& response = answer.response;
  *response.mutable_roots() = parts_.storage.roots();
  *response.mutable_lease_time() = ToProto(parts_.policy.lease_time);
  *response.mutable_keep_cache() = ToProto(parts_.policy.keep_leftovers);
  const std::string offers = OffersOf(request);
  std::vector<JobRecord> sealed;
  RETURN_IF_ERROR(parts_.store.Write([&](Tables& tables) {
    const absl::Time now = parts_.now();
    v1::Worker worker = request.worker();
    std::vector<JobRecord> held = TakeReports(parts_, tables, request, response, sealed);
    const std::vector<Tally> tallies = tables.ActiveTallies();
    *response.mutable_report_interval() =
        ToProto(ReportInterval(tallies, parts_.policy.lease_time));
    answer.quarantined = tables.FaultedJobs(worker.name(), now) >= kFaultedJobsToQuarantine;
    if (request.wants_job() && !answer.quarantined && (held.empty() || !others_idle) &&
        !RunsALostLease(request, response)) {
      if (std::optional<JobRecord> next = PickFor(tables, tallies, offers, held)) {
        JobEditor(parts_, tables, *next).Lease(worker);
        Assign(*next, response);
        held.push_back(*next);
      }
    }
    worker.set_jobs(static_cast<int>(held.size()));
    worker.set_quarantined(answer.quarantined);
    *worker.mutable_last_seen_time() = ToProto(now);
    if (worker.draining() && held.empty()) {
      tables.DeleteWorker(worker.id());
    } else {
      tables.SaveWorker(worker, offers, now + parts_.policy.lease_time);
    }
    return absl::OkStatus();
  }));
  // Tick finishes whatever fails here.
  for (const JobRecord& record : sealed) Publish(record).IgnoreError();
  return answer;
}

// Any server may run this any number of times, and die anywhere in it: the seal has fixed which
// attempt is published, and only one rename of its folder can succeed.
absl::Status Scheduler::Publish(const JobRecord& sealed) {
  const v1::Job& job = sealed.job();
  const std::filesystem::path& root = parts_.storage.output_dir();
  const std::string name = absl::StrCat(job.spec().name(), "-", job.id());
  const absl::Status moved =
      Rename(root / AttemptResultFolder(job.id(), job.attempt()), root / name);
  const bool in_place = Exists(root / name);
  RETURN_IF_ERROR(SyncFolder(root));
  return parts_.store.Write([&](Tables& tables) {
    std::optional<JobRecord> record = tables.Find(job.id());
    if (!record || !record->sealed() || record->job().attempt() != job.attempt()) {
      return absl::OkStatus();
    }
    JobEditor editor(parts_, tables, *record);
    if (in_place) {
      record->mutable_job()->set_output(name);
      editor.End(v1::Job::SUCCEEDED);
    } else {
      editor.End(v1::Job::FAILED,
                 {moved.code(), absl::StrCat(moved.message(), ". Does ", job.worker(),
                                             " share the server's output directory?")});
    }
    return absl::OkStatus();
  });
}

void Scheduler::ExpireWorker(Tables& tables, const std::string& worker_id) {
  std::vector<JobRecord> held = tables.HeldBy(worker_id);
  for (JobRecord& record : held) {
    if (!tables.Refresh(record)) continue;
    const std::string why =
        absl::StrCat("the worker ", record.job().worker(), " died or fell silent while ",
                     NameOf(record.job().progress().stage()));
    JobEditor editor(parts_, tables, record);
    if (held.size() == 1) {
      editor.Charge(absl::AbortedError(why), "worker_lost");
    } else {
      record.set_runs_alone(true);
      editor.HandBack(why, "worker_lost");
    }
  }
  tables.DeleteWorker(worker_id);
}

void Scheduler::HandleDue(Tables& tables, JobRecord& record, bool may_blame_workers) {
  const int64_t now = absl::ToUnixMicros(parts_.now());
  const auto has_come = [&](int64_t time) { return time != 0 && time <= now; };
  JobEditor editor(parts_, tables, record);
  if (has_come(record.deadline())) {
    editor.End(v1::Job::FAILED,
               absl::DeadlineExceededError(
                   absl::StrCat("the job did not end within its deadline of ",
                                absl::FormatDuration(FromProto(record.job().spec().deadline())))));
  } else if (has_come(record.not_before())) {
    record.clear_not_before();
    tables.Save(record);
  } else if (has_come(record.stuck_time()) && may_blame_workers) {
    editor.Charge(
        absl::AbortedError(absl::StrCat("the job made no progress for ",
                                        absl::FormatDuration(parts_.policy.progress_timeout),
                                        " on ", record.job().worker())),
        "stuck");
  }
}

absl::Status Scheduler::FollowClock() {
  const absl::Time now = parts_.now();
  if (now < clock_) {
    grace_end_ = now + parts_.policy.lease_time;
    RETURN_IF_ERROR(parts_.store.Write([&](Tables& tables) {
      tables.LimitExpiries(grace_end_);
      for (JobRecord& record : tables.DueAfter(now)) {
        if (tables.Refresh(record)) JobEditor(parts_, tables, record).LimitTimers();
      }
      return absl::OkStatus();
    }));
  }
  clock_ = now;
  return absl::OkStatus();
}

absl::Status Scheduler::Tick() {
  RETURN_IF_ERROR(FollowClock());
  bool anything_due = false;
  RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
    anything_due =
        !tables.ExpiredWorkers(parts_.now()).empty() || !tables.Due(parts_.now()).empty();
    return absl::OkStatus();
  }));
  // Read once: a freeze after this line must not make workers look late.
  const absl::Time now = parts_.now();
  if (now - last_tick_ > parts_.policy.lease_time / 2) grace_end_ = now + parts_.policy.lease_time;
  last_tick_ = now;
  if (!anything_due) return absl::OkStatus();

  const bool may_blame_workers = now >= grace_end_;
  std::vector<JobRecord> sealed;
  // If this write fails, so have the workers' renewals: the next tick then grants them grace.
  last_tick_ = absl::InfinitePast();
  RETURN_IF_ERROR(parts_.store.Write([&](Tables& tables) {
    if (may_blame_workers) {
      for (const std::string& id : tables.ExpiredWorkers(now)) ExpireWorker(tables, id);
    }
    for (JobRecord& record : tables.Due(now)) {
      if (!tables.Refresh(record) || HasEnded(record.job())) continue;
      record.sealed() ? sealed.push_back(record) : HandleDue(tables, record, may_blame_workers);
    }
    return absl::OkStatus();
  }));
  last_tick_ = now;
  for (const JobRecord& record : sealed) RETURN_IF_ERROR(Publish(record));
  return absl::OkStatus();
}

}  // namespace splatkiln
