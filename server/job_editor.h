// A job's states, and every way between them.
//
//   QUEUED --lease--> RUNNING --sealed, then renamed into place--> SUCCEEDED
//      ^                 |
//      '-- hand back, ---+--> FAILED or CANCELLED
//          or retry
//
// An attempt may also split its job. The job then stays RUNNING without a lease, while its parts go
// through these states as jobs of their own. When the last succeeds it is QUEUED again, and when
// one fails it fails. A part exists only until it or its job ends, and only workers know of it.
#pragma once

#include <string>
#include <vector>

#include "server/parts.h"

namespace splatkiln {

// For the job's assignment.
v1::Split SplitOf(const JobRecord& record);

// Changes one job within a transaction. Each of its state changes ends by saving the job.
// A part's changes reach its job, and a job's end its parts, so records of either that were read
// earlier are stale afterwards.
class JobEditor {
 public:
  JobEditor(const ServerParts& parts, Tables& tables, JobRecord& record)
      : parts_(parts), tables_(tables), record_(record), job_(*record.mutable_job()) {}

  // For a new job, or one that its owner retries: gives it a fresh deadline and count of failures.
  void Enqueue();
  void Lease(const v1::Worker& worker);
  void Apply(const v1::Report& report, const v1::Worker& worker);
  void End(v1::Job::State state, const absl::Status& error = absl::OkStatus());
  // Ends the attempt at no cost to the job.
  void HandBack(const std::string& why, const std::string& reason_label);
  // Ends the attempt, and the job too if that was its last.
  void Charge(const absl::Status& error, const std::string& reason_label);
  // After the clock went back: no timer has longer to run than when it was started.
  void LimitTimers();

 private:
  void Save();
  absl::Duration Backoff() const;
  // Keeps the job for workers that have `program`. False, with no change, if none is connected.
  bool RequireProgram(const std::string& program);
  void Note(v1::LogLine::Level level, const std::string& text);
  void AddEvent(v1::Event event);
  void AddWarning(const std::string& text);
  void Sample();
  bool TakeLog(const v1::Report& report);
  bool TakeProgress(const v1::Progress& progress);
  void EndStage();
  void ReleaseLease();

  // In split_jobs.cc.
  void Split(const v1::Outcome& outcome);
  bool LacksParts() const;
  void WaitForParts();
  void DropParts();
  void TellWhole();
  void HearFrom(const JobRecord& source, const std::vector<v1::LogLine>& lines);

  const ServerParts& parts_;
  Tables& tables_;
  JobRecord& record_;
  v1::Job& job_;
  const absl::Time now_ = parts_.now();
  std::vector<v1::LogLine> lines_;  // Of a part, for its job's log.
};

}  // namespace splatkiln
