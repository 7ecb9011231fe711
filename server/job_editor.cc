#include "server/job_editor.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/telemetry/logging.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

constexpr int kMaxLogLines = 10'000;
constexpr int kMaxWarnings = 100;
constexpr int kMaxSamplesPerAttempt = 1000;
constexpr absl::Duration kMaxBackoff = absl::Minutes(10);
constexpr absl::Duration kFaultMemory = absl::Minutes(30);

// Whether the same job might succeed at another time or on another worker.
bool IsPassing(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsInternal(error) || absl::IsUnknown(error) ||
         absl::IsAborted(error) || absl::IsDeadlineExceeded(error);
}

}  // namespace

void JobEditor::Enqueue() {
  const bool is_new = !job_.has_submit_time();
  if (is_new) *job_.mutable_submit_time() = ToProto(now_);
  job_.set_state(v1::Job::QUEUED);
  job_.clear_end_time();
  job_.clear_error();
  job_.clear_cancel_requested();
  record_.clear_failures();
  record_.set_queued_time(absl::ToUnixMicros(now_));
  if (job_.spec().has_deadline()) {
    record_.set_deadline(absl::ToUnixMicros(now_ + FromProto(job_.spec().deadline())));
  }
  if (!is_new) Note(v1::LogLine::INFO, "queued again by request");
  LacksParts() ? WaitForParts() : Save();
}

void JobEditor::Lease(const v1::Worker& worker) {
  if (job_.state() == v1::Job::QUEUED) {
    tables_.AfterCommit(
        [&metrics = parts_.metrics, waited = now_ - absl::FromUnixMicros(record_.queued_time())] {
          metrics.PhaseEnded("queued", waited);
        });
  }
  ReleaseLease();
  job_.set_state(v1::Job::RUNNING);
  job_.set_attempt(job_.attempt() + 1);
  job_.set_worker(worker.name());
  *job_.mutable_start_time() = ToProto(now_);
  record_.set_worker_id(worker.id());
  record_.clear_worker_log_lines();
  record_.clear_sampled_step();
  job_.clear_progress();
  v1::Progress first;
  first.set_stage(v1::Progress::PREPARING);
  TakeProgress(first);
  Note(v1::LogLine::INFO, absl::StrCat("attempt ", job_.attempt(), " went to ", worker.name()));
  Save();
  tables_.MarkServed(record_);
}

void JobEditor::Apply(const v1::Report& report, const v1::Worker& worker) {
  const bool logged = TakeLog(report);
  const bool moved = report.has_progress() && TakeProgress(report.progress());
  const v1::Outcome& outcome = report.outcome();
  if (outcome.device_fault()) tables_.AddFault(worker.name(), job_.id(), now_ + kFaultMemory);
  switch (outcome.kind()) {
    case v1::Outcome::SUCCEEDED:
      // Only its own job reads a part's result, and that where it lies.
      if (IsPart(record_)) return End(v1::Job::SUCCEEDED);
      ReleaseLease();
      record_.set_sealed(true);
      *job_.mutable_metrics() = outcome.metrics();
      Save();
      break;
    case v1::Outcome::FAILED: {
      const absl::Status error = FromProto(outcome.error());
      if (RequireProgram(outcome.missing_program())) {
        HandBack(absl::StrCat(worker.name(), " lacks ", outcome.missing_program()), "handed_back");
      } else {
        IsPassing(error) ? Charge(error, "error") : End(v1::Job::FAILED, error);
      }
      break;
    }
    case v1::Outcome::HANDED_BACK:
      HandBack(absl::StrCat(worker.name(), " handed the job back"), "handed_back");
      break;
    case v1::Outcome::SPLIT:
      Split(outcome);
      break;
    default:
      if (logged || moved) Save();
  }
}

void JobEditor::End(v1::Job::State state, const absl::Status& error) {
  if (IsPart(record_)) tables_.Delete(record_);
  DropParts();
  ReleaseLease();
  record_.clear_sealed();
  record_.clear_not_before();
  job_.set_state(state);
  *job_.mutable_end_time() = ToProto(now_);
  job_.clear_error();
  if (error.ok()) {
    Note(v1::LogLine::INFO, NameOf(state));
  } else {
    *job_.mutable_error() = ToProto(error);
    Note(v1::LogLine::ERROR, absl::StrCat(NameOf(state), ": ", error.message()));
  }
  if (IsPart(record_)) return TellWhole();
  tables_.AfterCommit([&metrics = parts_.metrics, state] { metrics.JobEnded(NameOf(state)); });
  Save();
  if (parts_.policy.notifies) tables_.AddNotice(job_);
}

void JobEditor::HandBack(const std::string& why, const std::string& reason_label) {
  if (job_.cancel_requested()) return End(v1::Job::CANCELLED);
  ReleaseLease();
  job_.set_state(v1::Job::QUEUED);
  record_.set_queued_time(absl::ToUnixMicros(now_));
  Note(v1::LogLine::INFO, "queued again: " + why);
  tables_.AfterCommit(
      [&metrics = parts_.metrics, reason_label] { metrics.JobRequeued(reason_label); });
  Save();
}

void JobEditor::Charge(const absl::Status& error, const std::string& reason_label) {
  const int failures = record_.failures() + 1;
  record_.set_failures(failures);
  if (failures >= parts_.policy.max_attempts && !job_.cancel_requested()) {
    const std::string count = failures > 1 ? absl::StrCat(" (", failures, " attempts failed)") : "";
    return End(v1::Job::FAILED, {error.code(), absl::StrCat(error.message(), count)});
  }
  *job_.mutable_error() = ToProto(error);
  record_.set_not_before(absl::ToUnixMicros(now_ + Backoff()));
  HandBack(std::string(error.message()), reason_label);
}

void JobEditor::LimitTimers() {
  const auto limited = [&](int64_t time, absl::Duration longest) {
    return std::min(time, absl::ToUnixMicros(now_ + longest));
  };
  const int64_t not_before = limited(record_.not_before(), Backoff());
  const int64_t stuck_time = limited(record_.stuck_time(), parts_.policy.progress_timeout);
  const int64_t deadline = limited(record_.deadline(), FromProto(job_.spec().deadline()));
  if (not_before == record_.not_before() && stuck_time == record_.stuck_time() &&
      deadline == record_.deadline()) {
    return;
  }
  record_.set_not_before(not_before);
  record_.set_stuck_time(stuck_time);
  record_.set_deadline(deadline);
  Save();
}

void JobEditor::Save() {
  tables_.Save(record_);
  if (IsPart(record_)) TellWhole();
}

absl::Duration JobEditor::Backoff() const {
  return std::min(parts_.policy.retry_backoff * std::exp2(record_.failures() - 1), kMaxBackoff);
}

bool JobEditor::RequireProgram(const std::string& program) {
  // A second report of the same lack is from a worker that claims the program, and would loop.
  if (program.empty() || std::ranges::count(record_.programs(), program) > 0) return false;
  if (!AnySatisfies(tables_.DistinctOffers(), NeedsOf(record_) + " " + program)) return false;
  record_.add_programs(program);
  return true;
}

void JobEditor::Note(v1::LogLine::Level level, const std::string& text) {
  v1::Event event;
  event.mutable_log()->set_level(level);
  event.mutable_log()->set_text(text);
  AddEvent(std::move(event));
  tables_.AfterCommit([level, text, id = job_.id()] {
    Log(level == v1::LogLine::INFO ? LogLevel::kInfo : LogLevel::kWarning, text, id);
  });
}

void JobEditor::AddEvent(v1::Event event) {
  if (IsPart(record_)) {
    if (event.has_log()) lines_.push_back(event.log());
    return;
  }
  if (event.has_log() && record_.log_lines() >= kMaxLogLines) return;
  *event.mutable_time() = ToProto(now_);
  event.set_attempt(job_.attempt());
  tables_.Append(record_, event);
}

void JobEditor::AddWarning(const std::string& text) {
  if (job_.warnings_size() < kMaxWarnings && std::ranges::count(job_.warnings(), text) == 0)
    job_.add_warnings(text);
}

bool JobEditor::TakeLog(const v1::Report& report) {
  const int known = record_.worker_log_lines();
  int position = report.log_offset();
  for (const v1::LogLine& line : report.log()) {
    if (position++ < known) continue;
    record_.set_worker_log_lines(position);
    v1::Event event;
    *event.mutable_log() = line;
    AddEvent(std::move(event));
    if (line.level() == v1::LogLine::WARNING) AddWarning(line.text());
  }
  return record_.worker_log_lines() != known;
}

bool JobEditor::TakeProgress(const v1::Progress& progress) {
  using google::protobuf::util::MessageDifferencer;
  if (MessageDifferencer::Equals(progress, job_.progress())) return false;
  if (progress.stage() != job_.progress().stage()) {
    EndStage();
    record_.set_stage_time(absl::ToUnixMicros(now_));
  }
  *job_.mutable_progress() = progress;
  const bool waits_for_another = progress.stage() == v1::Progress::PREFETCHED;
  record_.set_stuck_time(
      waits_for_another ? 0 : absl::ToUnixMicros(now_ + parts_.policy.progress_timeout));
  Sample();
  return true;
}

void JobEditor::Sample() {
  const v1::Progress& progress = job_.progress();
  if (progress.gaussians() > 0 &&
      progress.step() - record_.sampled_step() > progress.total_steps() / kMaxSamplesPerAttempt) {
    record_.set_sampled_step(progress.step());
    v1::Event event;
    *event.mutable_sample() = progress;
    AddEvent(std::move(event));
  }
}

void JobEditor::EndStage() {
  if (record_.stage_time() == 0) return;
  tables_.AfterCommit([&metrics = parts_.metrics, stage = NameOf(job_.progress().stage()),
                       lasted = now_ - absl::FromUnixMicros(record_.stage_time())] {
    metrics.PhaseEnded(stage, lasted);
  });
  record_.clear_stage_time();
}

void JobEditor::ReleaseLease() {
  EndStage();
  record_.clear_worker_id();
  record_.clear_stuck_time();
}

}  // namespace splatkiln
