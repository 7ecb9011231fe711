// JobEditor's part in jobs that wait for others.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/messages.h"
#include "server/job_editor.h"

namespace splatkiln {
namespace {

// No client can name it, and its work folder lies within its job's, and so goes with that.
std::string PartId(const JobRecord& whole, int part) {
  return absl::StrCat(whole.job().id(), "/", whole.split().origin().attempt(), ".", part + 1);
}

v1::Progress ProgressOfParts(const JobRecord& whole) {
  v1::Progress sum;
  sum.set_stage(v1::Progress::COMPUTING);
  int done = 0, running = 0;
  int64_t steps = 0, total_steps = 0, gaussians = 0;
  double losses = 0;
  for (const store::Part& part : whole.parts()) {
    const v1::Progress& progress = part.progress();
    const int step = part.succeeded() ? part.steps() : std::min(progress.step(), part.steps());
    steps += step;
    total_steps += part.steps();
    gaussians += progress.gaussians();
    losses += double{progress.loss()} * step;
    sum.set_steps_per_second(sum.steps_per_second() + progress.steps_per_second());
    if (part.succeeded()) ++done;
    if (progress.stage() != v1::Progress::STAGE_UNSPECIFIED) ++running;
  }
  const auto capped = [](int64_t count) { return int(std::min<int64_t>(count, INT32_MAX)); };
  sum.set_activity(absl::StrFormat("training %d blocks (%d done, %d running)", whole.parts_size(),
                                   done, running));
  sum.set_step(capped(steps));
  sum.set_total_steps(capped(total_steps));
  sum.set_gaussians(capped(gaussians));
  sum.set_loss(static_cast<float>(losses / double(std::max<int64_t>(steps, 1))));
  return sum;
}

}  // namespace

v1::Split SplitOf(const JobRecord& record) {
  v1::Split split = record.split();
  for (int part = 0; part < record.parts_size(); ++part) {
    v1::Lease& result = *split.add_results();
    result.set_job_id(PartId(record, part));
    result.set_attempt(record.parts(part).attempt());
  }
  return split;
}

void JobEditor::Split(const v1::Outcome& outcome) {
  if (IsPart(record_) || outcome.part_steps().empty() || outcome.part_steps_size() > kMaxBatch) {
    return End(v1::Job::FAILED, absl::InternalError("the worker asked for an impossible split"));
  }
  // A job splits anew when its parts' results are lost or stale, which must not go on for ever.
  if (record_.has_split()) record_.set_failures(record_.failures() + 1);
  if (record_.failures() > parts_.policy.max_attempts) {
    return End(v1::Job::FAILED,
               absl::AbortedError("the blocks' results were lost or out of date each time. Leave "
                                  "the capture unchanged while the job runs, and check that all "
                                  "workers share the server's output directory."));
  }
  v1::Lease& origin = *record_.mutable_split()->mutable_origin();
  origin.set_job_id(job_.id());
  origin.set_attempt(job_.attempt());
  record_.clear_parts();
  for (const int steps : outcome.part_steps()) record_.add_parts()->set_steps(steps);
  if (job_.cancel_requested()) return End(v1::Job::CANCELLED);
  ReleaseLease();
  WaitForParts();
}

bool JobEditor::LacksParts() const {
  return !std::ranges::all_of(record_.parts(), &store::Part::succeeded);
}

void JobEditor::WaitForParts() {
  for (int index = 0; index < record_.parts_size(); ++index) {
    if (record_.parts(index).succeeded()) continue;
    JobRecord part;
    v1::Job& job = *part.mutable_job();
    job.set_id(PartId(record_, index));
    job.set_owner(job_.owner());
    job.set_attempt(record_.parts(index).attempt());
    *job.mutable_spec() = job_.spec();
    job.set_state(v1::Job::QUEUED);
    part.set_queued_time(absl::ToUnixMicros(now_));
    *part.mutable_inputs() = record_.inputs();
    *part.mutable_programs() = record_.programs();
    *part.mutable_split() = record_.split();
    part.mutable_split()->set_part(index);
    tables_.Save(part);
  }
  job_.set_state(v1::Job::RUNNING);
  job_.clear_error();
  *job_.mutable_progress() = ProgressOfParts(record_);
  record_.clear_sampled_step();
  Note(v1::LogLine::INFO, absl::StrCat("waiting for ", record_.parts_size(), " blocks"));
  Save();
}

// Their workers learn at their next call that the leases are over.
void JobEditor::DropParts() {
  for (int index = 0; index < record_.parts_size(); ++index) {
    store::Part& part = *record_.mutable_parts(index);
    part.mutable_progress()->clear_stage();
    part.mutable_progress()->clear_steps_per_second();
    if (const std::optional<JobRecord> job = tables_.Find(PartId(record_, index)))
      tables_.Delete(*job);
  }
}

void JobEditor::TellWhole() {
  std::optional<JobRecord> whole = tables_.Find(record_.split().origin().job_id());
  if (whole) JobEditor(parts_, tables_, *whole).HearFrom(record_, std::exchange(lines_, {}));
}

void JobEditor::HearFrom(const JobRecord& source, const std::vector<v1::LogLine>& lines) {
  const v1::Job& job = source.job();
  const int index = source.split().part();
  const std::string name = absl::StrFormat("block %d of %d: ", index + 1, record_.parts_size());
  for (const v1::LogLine& line : lines) {
    v1::Event event;
    *event.mutable_log() = line;
    event.mutable_log()->set_text(name + line.text());
    AddEvent(std::move(event));
  }
  for (const std::string& warning : job.warnings()) AddWarning(warning);

  store::Part& part = *record_.mutable_parts(index);
  part.set_attempt(job.attempt());
  part.set_succeeded(job.state() == v1::Job::SUCCEEDED);
  v1::Progress& progress = *part.mutable_progress();
  if (job.progress().gaussians() > 0) progress = job.progress();  // Else it is not training yet.
  progress.set_stage(source.worker_id().empty() ? v1::Progress::STAGE_UNSPECIFIED
                                                : job.progress().stage());
  if (progress.stage() != v1::Progress::COMPUTING) progress.clear_steps_per_second();
  *job_.mutable_progress() = ProgressOfParts(record_);
  Sample();

  if (job.state() == v1::Job::FAILED) {
    const absl::Status error = FromProto(job.error());
    return End(v1::Job::FAILED, {error.code(), absl::StrCat(name, error.message())});
  }
  if (!LacksParts()) {
    job_.set_state(v1::Job::QUEUED);
    record_.set_queued_time(absl::ToUnixMicros(now_));
    Note(v1::LogLine::INFO, "queued again: all blocks are done");
  }
  Save();
}

}  // namespace splatkiln
