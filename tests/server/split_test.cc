// Jobs that wait for their parts.
#include "common/files.h"
#include "proto/messages.h"
#include "server/janitor.h"
#include "tests/server/server_fixture.h"

namespace splatkiln {
namespace {

using absl::Seconds;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

class SplitTest : public ServerTest {
 protected:
  // What an idle worker is given.
  v1::Assignment Next(const std::string& worker) {
    const v1::SynchronizeResponse response = Tell(worker, {}, /*wants_job=*/true);
    return response.start().empty() ? v1::Assignment() : response.start(0);
  }

  static v1::Report On(const v1::Assignment& work, v1::Outcome::Kind outcome = {}) {
    v1::Report report;
    *report.mutable_lease() = work.lease();
    if (outcome != v1::Outcome::KIND_UNSPECIFIED) report.mutable_outcome()->set_kind(outcome);
    return report;
  }

  static v1::Report Failure(const v1::Assignment& work) {
    v1::Report report = On(work, v1::Outcome::FAILED);
    *report.mutable_outcome()->mutable_error() = ToProto(absl::ResourceExhaustedError("too big"));
    return report;
  }

  // Has the next job split into parts of 100 steps, and returns its id.
  std::string SplitNext(int parts) {
    const v1::Assignment work = Next("planner");
    v1::Report report = On(work, v1::Outcome::SPLIT);
    report.mutable_outcome()->mutable_part_steps()->Resize(parts, 100);
    Tell("planner", {report});
    return work.lease().job_id();
  }

  std::string SubmitAndSplit(int parts, const v1::JobSpec& spec = Spec()) {
    Submit(spec);
    return SplitNext(parts);
  }

  void FinishNext() { Tell("finisher", {On(Next("finisher"), v1::Outcome::SUCCEEDED)}); }

  int64_t Number(const std::string& query) {
    int64_t number = 0;
    Must(Must(Database::Open(location_))->Read([&](Sql& sql) {
      number = sql.Number(query);
      return absl::OkStatus();
    }));
    return number;
  }

  void ExpectNoPartIsLeft() {
    EXPECT_EQ(Number("SELECT COUNT(*) FROM jobs"), Must(jobs_.List(admin_, {})).jobs_size());
    EXPECT_EQ(Number("SELECT COUNT(*) FROM tallies WHERE jobs <> 0"), 0);
  }
};

TEST_F(SplitTest, TheOwnerSeesOneJobFromTheSplitToItsResult) {
  parts_.policy.notifies = true;
  v1::JobSpec spec = Spec();
  (*spec.mutable_labels())["site"] = "north";
  const std::string id = SubmitAndSplit(2, spec);
  const v1::Assignment first = Next("a"), second = Next("b");
  EXPECT_EQ(second.split().part(), 1);
  EXPECT_EQ(second.split().origin().job_id(), id);
  EXPECT_EQ(second.inputs().at("scene").path(), "scene");
  EXPECT_FALSE(Next("c").has_lease());

  v1::ListJobsRequest by_label;
  *by_label.mutable_labels() = spec.labels();
  EXPECT_THAT(Must(jobs_.List(ann_, by_label)).jobs(), SizeIs(1));
  EXPECT_THAT(Must(jobs_.List(admin_, {})).jobs(), SizeIs(1));
  EXPECT_EQ(CodeOf(jobs_.Cancel(admin_, Ids({first.lease().job_id()}))),
            absl::StatusCode::kNotFound);

  v1::Report report = On(first);
  report.mutable_progress()->set_stage(v1::Progress::COMPUTING);
  report.mutable_progress()->set_step(30);
  report.mutable_progress()->set_gaussians(7);
  v1::LogLine& line = *report.add_log();
  line.set_level(v1::LogLine::WARNING);
  line.set_text("murky");
  Tell("a", {report});
  Tell("b", {On(second, v1::Outcome::SUCCEEDED)});
  const v1::Job job = Get(id);
  EXPECT_EQ(job.state(), v1::Job::RUNNING);
  EXPECT_EQ(job.progress().activity(), "training 2 blocks (1 done, 1 running)");
  EXPECT_EQ(std::pair(job.progress().step(), job.progress().total_steps()), std::pair(130, 200));
  EXPECT_THAT(job.warnings(), ElementsAre("murky"));

  Tell("a", {On(first, v1::Outcome::SUCCEEDED)});
  const v1::Assignment merge = Next("c");
  EXPECT_EQ(merge.lease().job_id(), id);
  EXPECT_FALSE(merge.split().has_part());
  ASSERT_THAT(merge.split().results(), SizeIs(2));
  EXPECT_EQ(ToJson(merge.split().results(1)), ToJson(second.lease()));
  const std::filesystem::path work = output_ / WorkFolder(first.lease().job_id());
  PutFile(work / "checkpoint", "");
  Succeed("c", id);
  EXPECT_EQ(Get(id).state(), v1::Job::SUCCEEDED);

  v1::ListEventsRequest events;
  events.set_id(id);
  Words log;
  const v1::EventList list = Must(jobs_.Events(ann_, events));
  for (const v1::Event& event : list.events()) log.push_back(event.log().text());
  EXPECT_THAT(log, Contains("block 1 of 2: murky"));
  EXPECT_EQ(Number("SELECT COUNT(*) FROM notices"), 1);
  ExpectNoPartIsLeft();
  Must(Janitor(parts_).Sweep());
  EXPECT_FALSE(Exists(work));
}

TEST_F(SplitTest, PartsCountAsTheirOwnersJobsAndAWaitingJobAsNone) {
  SubmitAndSplit(5);
  for (int i = 0; i < 5; ++i) Submit(Spec(), "bob");
  Words owners;
  for (const char* worker : {"a", "b", "c", "d"}) owners.push_back(Next(worker).owner());
  EXPECT_THAT(owners, ElementsAre("bob", "ann", "bob", "ann"));
}

TEST_F(SplitTest, BegunWorkGoesBeforeOtherJobsOfItsPriority) {
  const std::string id = Submit();
  const std::string later = Submit();
  SplitNext(1);
  const std::string urgent = Submit(Spec(1));
  EXPECT_EQ(Take("a"), urgent);
  FinishNext();
  EXPECT_EQ((Words{Take("b"), Take("c")}), (Words{id, later}));
}

TEST_F(SplitTest, ADeadWorkerCostsOnlyItsPartAndWaitingIsNotBeingStuck) {
  parts_.policy.progress_timeout = Seconds(40);
  const std::string id = SubmitAndSplit(2);
  FinishNext();
  const v1::Assignment lost = Next("doomed");
  Pass(Seconds(100));
  EXPECT_EQ(Get(id).state(), v1::Job::RUNNING);
  const v1::Assignment again = Next("new");
  EXPECT_EQ(again.lease().job_id(), lost.lease().job_id());
  EXPECT_EQ(again.lease().attempt(), 2);
  Tell("doomed", {On(lost, v1::Outcome::SUCCEEDED)});
  EXPECT_FALSE(Next("idle").has_lease());
  Tell("new", {On(again, v1::Outcome::SUCCEEDED)});
  EXPECT_EQ(Next("idle").split().results(1).attempt(), 2);
}

TEST_F(SplitTest, ACancelEndsAllPartsAndARetryRunsOnlyTheUnfinished) {
  const std::string id = SubmitAndSplit(3);
  FinishNext();
  const v1::Assignment running = Next("a");
  EXPECT_EQ(Must(jobs_.Cancel(ann_, Ids({id}))).jobs(0).state(), v1::Job::CANCELLED);
  ExpectNoPartIsLeft();
  EXPECT_THAT(Tell("a", {On(running)}).forget(), SizeIs(1));

  Must(jobs_.Retry(ann_, Ids({id})));
  const v1::Assignment again = Next("b");
  EXPECT_EQ(again.lease().job_id(), running.lease().job_id());
  EXPECT_EQ(again.lease().attempt(), 2);  // So that it finds the first one's checkpoints.
  EXPECT_EQ(Next("c").split().part(), 2);
  EXPECT_FALSE(Next("d").has_lease());
}

TEST_F(SplitTest, APartThatFailsFailsTheJobAndEndsTheOthersOnItsWorker) {
  const std::string id = SubmitAndSplit(3);
  const v1::Assignment first = Next("a");
  const v1::Assignment second = Tell("a", {On(first)}, /*wants_job=*/true).start(0);
  Tell("a", {Failure(first), Failure(second)});
  EXPECT_EQ(Get(id).state(), v1::Job::FAILED);
  EXPECT_THAT(Get(id).error().message(), testing::MatchesRegex("block [12] of 3: too big"));
  ExpectNoPartIsLeft();
}

TEST_F(SplitTest, TheDeadlineIsTheWholeJobs) {
  v1::JobSpec spec = Spec();
  spec.mutable_deadline()->set_seconds(10);
  const std::string id = SubmitAndSplit(2, spec);
  Next("a");
  Pass(Seconds(10));
  EXPECT_TRUE(absl::IsDeadlineExceeded(FromProto(Get(id).error())));
  ExpectNoPartIsLeft();
}

TEST_F(SplitTest, AJobThatKeepsSplittingFails) {
  parts_.policy.max_attempts = 1;
  const std::string id = SubmitAndSplit(1);
  for (const v1::Job::State state : {v1::Job::RUNNING, v1::Job::FAILED}) {
    FinishNext();
    SplitNext(1);
    EXPECT_EQ(Get(id).state(), state);
  }
  EXPECT_THAT(Get(id).error().message(), HasSubstr("lost or out of date"));
  ExpectNoPartIsLeft();
}

}  // namespace
}  // namespace splatkiln
