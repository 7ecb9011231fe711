#include <future>
#include <set>

#include "absl/strings/str_replace.h"
#include "common/files.h"
#include "common/program/sha256.h"
#include "proto/messages.h"
#include "server/janitor.h"
#include "server/links.h"
#include "tests/server/server_fixture.h"

namespace splatkiln {
namespace {

using Code = absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class JobsTest : public ServerTest {
 protected:
  static v1::SubmitJobsRequest Batch(const std::vector<v1::JobSpec>& specs, const std::string& id) {
    v1::SubmitJobsRequest request;
    request.mutable_jobs()->Add(specs.begin(), specs.end());
    request.set_request_id(id);
    return request;
  }
  static Words IdsOf(const v1::JobList& list) {
    Words ids;
    for (const v1::Job& job : list.jobs()) ids.push_back(job.id());
    return ids;
  }
  std::string SubmitAndSucceed() {
    std::string id = Submit();
    Succeed("w", Take("w"));
    return id;
  }
};

TEST_F(JobsTest, ARequestIdBelongsToOneOwnerAndOneBody) {
  const auto request = Batch({Spec(1), Spec(2)}, "r");
  const Words first = IdsOf(Must(jobs_.Submit(ann_, request)));
  EXPECT_NE(IdsOf(Must(jobs_.Submit(bob_, request))), first);
  EXPECT_EQ(CodeOf(jobs_.Submit(ann_, Batch({Spec(1)}, "r"))), Code::kAlreadyExists);
  RemoveTree(folder_ / "data/scene");
  EXPECT_EQ(IdsOf(Must(jobs_.Submit(ann_, request))), first);
}

TEST_F(JobsTest, ConcurrentSubmitsShareCommitsButNotFailures) {
  v1::JobSpec bad = Spec();
  (*bad.mutable_inputs())["model"].set_job("missing");
  std::vector<std::future<std::set<std::string>>> clients;
  clients.reserve(8);
  for (int i = 0; i < 8; ++i) {
    clients.push_back(std::async(std::launch::async, [&] {
      std::set<std::string> ids;
      for (int n = 0; n < 20; ++n) {
        EXPECT_EQ(CodeOf(jobs_.Submit(ann_, Batch({Spec(), bad}, ""))), Code::kNotFound);
        ids.insert(Must(jobs_.Submit(ann_, Batch({Spec()}, std::to_string(n)))).jobs(0).id());
      }
      return ids;
    }));
  }
  std::set<std::set<std::string>> answers;
  for (auto& client : clients) answers.insert(client.get());
  EXPECT_EQ(answers.size(), 1);
  EXPECT_EQ(Must(jobs_.List(ann_, {})).jobs_size(), 20);
}

TEST_F(JobsTest, BadSpecsAreRefused) {
  const std::vector<std::function<void(v1::JobSpec&)>> faults = {
      [](auto& spec) { spec.set_name("../up"); },
      [](auto& spec) { spec.set_name(".splatkiln"); },
      [](auto& spec) { spec.set_name(std::string(101, 'a')); },
      [](auto& spec) { spec.clear_inputs(); },
      [](auto& spec) { (*spec.mutable_inputs())["modle"].set_path("scene"); },
      [](auto& spec) { spec.set_kind(v1::JobSpec::EVALUATE); },
      [](auto& spec) { spec.mutable_render()->set_orbit(true); },
      [](auto& spec) {
        spec.set_kind(v1::JobSpec::POSE);
        spec.mutable_options()->set_iterations(5);
      },
      [](auto& spec) { (*spec.mutable_labels())["key"] = "two\nlines"; },
      [](auto& spec) { spec.mutable_deadline()->set_seconds(-1); },
      [](auto& spec) { spec.mutable_options()->set_preset("best"); },
      [](auto& spec) { spec.mutable_options()->set_percent_dense(0.1); },
      [](auto& spec) { spec.mutable_options()->set_opacity_lr(NAN); }};
  for (const auto& fault : faults) {
    v1::JobSpec spec = Spec();
    fault(spec);
    EXPECT_EQ(CodeOf(jobs_.Submit(ann_, Batch({Spec(), spec}, ""))), Code::kInvalidArgument)
        << ToJson(spec);
  }
  EXPECT_THAT(Must(jobs_.List(admin_, {})).jobs(), IsEmpty());
}

TEST_F(JobsTest, AFullQueueRefusesOnlyItsOwner) {
  parts_.policy.max_queued_jobs = 1;
  Submit();
  EXPECT_EQ(CodeOf(jobs_.Submit(ann_, Batch({Spec()}, ""))), Code::kResourceExhausted);
  Take("w");
  Submit(Spec(), "bob");
  Submit();
}

TEST_F(JobsTest, AnOwnersUploadsAreBoundedUntilTheyExpire) {
  const auto start = [&](const Caller& caller, const std::string& name) {
    v1::StartUploadRequest request;
    v1::File& file = *request.add_files();
    file.set_path(name);
    file.set_size(60);
    file.set_sha256(Sha256::Of(name));
    return CodeOf(jobs_.StartUpload(caller, request));
  };
  parts_.policy.max_owner_uploads_gb = 100e-9;
  EXPECT_EQ(start(ann_, "first"), Code::kOk);
  EXPECT_EQ(start(ann_, "second"), Code::kResourceExhausted);
  EXPECT_EQ(FolderEntries(output_ / UploadsFolder()).size(), 1);
  EXPECT_EQ(start(ann_, "first"), Code::kOk);
  EXPECT_EQ(start(bob_, "second"), Code::kOk);
  Must(Janitor(parts_).Sweep());
  EXPECT_EQ(start(ann_, "second"), Code::kResourceExhausted);
  now_ += parts_.policy.keep_leftovers;
  Must(Janitor(parts_).Sweep());
  EXPECT_EQ(start(ann_, "second"), Code::kOk);
}

TEST_F(JobsTest, UploadsThatNoJobNeedsMakeRoomOldestFirst) {
  std::map<char, std::string> ids;
  const auto upload = [&](char letter, int size = 40) {
    v1::UploadChunk chunk;
    chunk.set_data(std::string(size, letter));
    v1::StartUploadRequest request;
    v1::File& file = *request.add_files();
    file.set_path("photo");
    file.set_size(size);
    file.set_sha256(Sha256::Of(chunk.data()));
    const absl::StatusOr<v1::Upload> started = jobs_.StartUpload(ann_, request);
    if (!started.ok()) return false;
    chunk.set_upload_id(ids[letter] = started->id());
    bool sent = false;
    Must(storage_.WriteUpload("ann", [&](v1::UploadChunk* next) {
      *next = chunk;
      return !std::exchange(sent, true);
    }));
    return true;
  };
  const auto submit = [&](char letter) {
    v1::JobSpec spec;
    (*spec.mutable_inputs())["scene"].set_upload(ids[letter]);
    return Submit(spec);
  };
  const auto folder = [&](char letter) { return output_ / UploadFolder("ann", ids[letter]); };
  const auto kept = [&] {
    std::string letters;
    for (const auto& [letter, id] : ids) letters.append(Exists(folder(letter)) ? 1 : 0, letter);
    return letters;
  };
  parts_.policy.max_owner_uploads_gb = 100e-9;
  ASSERT_TRUE(upload('a') && upload('b'));
  const Words jobs = {submit('a'), submit('b')};
  EXPECT_FALSE(upload('c'));
  Must(jobs_.Cancel(ann_, Ids({jobs[0]})));
  EXPECT_FALSE(upload('c', 70));
  EXPECT_EQ(kept(), "ab");

  Must(jobs_.Cancel(ann_, Ids({jobs[1]})));
  std::filesystem::last_write_time(
      folder('b'), std::filesystem::last_write_time(folder('a')) - std::chrono::seconds(1));
  EXPECT_TRUE(upload('c'));
  EXPECT_EQ(kept(), "ac");

  // Both now wait for their jobs, though not for ever.
  EXPECT_TRUE(upload('a'));
  EXPECT_FALSE(upload('d'));
  now_ += absl::Hours(2);
  EXPECT_TRUE(upload('d', 90));
  EXPECT_EQ(kept(), "d");
}

TEST_F(JobsTest, AnotherOwnersJobDoesNotExist) {
  const std::string id = SubmitAndSucceed();
  v1::ListEventsRequest events;
  events.set_id(id);
  v1::JobSpec further = Spec();
  (*further.mutable_inputs())["model"].set_job(id);
  for (const Code code :
       {CodeOf(jobs_.Get(bob_, id)), CodeOf(jobs_.Events(bob_, events)),
        CodeOf(jobs_.ResultFolder(bob_, id)), CodeOf(jobs_.Cancel(bob_, Ids({id}))),
        CodeOf(jobs_.Retry(bob_, Ids({id}))), CodeOf(jobs_.Delete(bob_, Ids({id}))),
        CodeOf(jobs_.Submit(bob_, Batch({further}, "")))}) {
    EXPECT_EQ(code, Code::kNotFound);
  }
  v1::ListJobsRequest list;
  list.set_owner("ann");
  EXPECT_EQ(CodeOf(jobs_.List(bob_, list)), Code::kPermissionDenied);
  EXPECT_THAT(IdsOf(Must(jobs_.List(admin_, list))), ElementsAre(id));
}

TEST_F(JobsTest, PagesHoldStillWhileJobsArriveAndFiltersCombine) {
  Words ids;
  for (int i = 0; i < 6; ++i) {
    v1::JobSpec spec = Spec();
    (*spec.mutable_labels())["even"] = i % 2 == 0 ? "yes" : "no";
    (*spec.mutable_labels())["half"] = i < 3 ? "'; --" : "";
    ids.push_back(Submit(spec));
  }
  v1::ListJobsRequest request;
  request.set_page_size(3);
  request.set_page_token(Must(jobs_.List(ann_, request)).next_page_token());
  Submit();
  const v1::JobList last = Must(jobs_.List(ann_, request));
  EXPECT_THAT(IdsOf(last), ElementsAre(ids[2], ids[1], ids[0]));
  EXPECT_EQ(last.next_page_token(), "");
  request.set_page_token("no token");
  EXPECT_EQ(CodeOf(jobs_.List(ann_, request)), Code::kInvalidArgument);

  request.Clear();
  (*request.mutable_labels())["even"] = "yes";
  (*request.mutable_labels())["half"] = "'; --";
  EXPECT_THAT(IdsOf(Must(jobs_.List(ann_, request))), ElementsAre(ids[2], ids[0]));
  Must(jobs_.Cancel(ann_, Ids({ids[0], ids[1]})));
  request.set_state(v1::Job::CANCELLED);
  EXPECT_THAT(IdsOf(Must(jobs_.List(ann_, request))), ElementsAre(ids[0]));
}

TEST_F(JobsTest, DeleteIsAllOrNothingAndSparesInputsInUse) {
  const std::string source = SubmitAndSucceed();
  const std::string other = SubmitAndSucceed();
  v1::JobSpec further = Spec();
  (*further.mutable_inputs())["model"].set_job(source);
  const std::string reader = Submit(further);
  EXPECT_EQ(CodeOf(jobs_.Delete(ann_, Ids({reader}))), Code::kFailedPrecondition);
  EXPECT_EQ(CodeOf(jobs_.Delete(ann_, Ids({other, source}))), Code::kFailedPrecondition);
  EXPECT_TRUE(Exists(output_ / Get(other).output()));

  Must(jobs_.Cancel(ann_, Ids({reader})));
  Must(jobs_.Delete(ann_, Ids({other, source, reader})));
  EXPECT_THAT(FolderEntries(output_), ElementsAre(output_ / InternalFolder()));
}

TEST_F(JobsTest, AJobStandsOnlyForWhatItsKindOffers) {
  v1::JobSpec spec;
  (*spec.mutable_inputs())["scene"].set_job(SubmitAndSucceed());
  EXPECT_THAT(jobs_.Submit(ann_, Batch({spec}, "")).status().ToString(), HasSubstr("has no scene"));
}

TEST_F(JobsTest, ASweepFinishesADeleteThatACrashCutShort) {
  const std::string id = SubmitAndSucceed();
  Must(storage_.MoveToTrash({Get(id).output()}));
  Must(Janitor(parts_).Sweep());
  EXPECT_THAT(FolderEntries(output_ / TrashFolder()), IsEmpty());
  Must(jobs_.Delete(ann_, Ids({id})));
}

TEST_F(JobsTest, ADeleteThatCannotRemoveTheFilesSaysSoAndKeepsTheJob) {
  const std::string id = SubmitAndSucceed();
  RemoveTree(output_ / TrashFolder());
  PutFile(output_ / TrashFolder(), "in the way");
  EXPECT_THAT(jobs_.Delete(ann_, Ids({id})).status().ToString(), HasSubstr("nothing was deleted"));
  EXPECT_TRUE(Exists(output_ / Get(id).output() / "model.ply"));
}

TEST_F(JobsTest, ADeleteFreesSpaceAlthoughTheStoreCannotBeWritten) {
  const std::string id = SubmitAndSucceed();
  Must(Must(Database::Open(location_))->Write([](Sql& sql) {
    sql("DROP TABLE events");
    return absl::OkStatus();
  }));
  EXPECT_THAT(jobs_.Delete(ann_, Ids({id})).status().ToString(), HasSubstr("still listed"));
  EXPECT_FALSE(Exists(output_ / Get(id).output()));
  EXPECT_THAT(FolderEntries(output_ / TrashFolder()), IsEmpty());
}

TEST_F(JobsTest, ALinkOpensItsFinishedJobUntilItExpires) {
  Links links(parts_);
  const v1::Job job = Get(SubmitAndSucceed());
  v1::ShareJobRequest request;
  request.mutable_lifetime()->set_seconds(60);
  EXPECT_THAT(links.Make(job, request).status().ToString(), HasSubstr("--http-listen"));
  links.SetBase("B");
  EXPECT_EQ(CodeOf(links.Make(Get(Submit()), request)), Code::kFailedPrecondition);
  const std::string path = Must(links.Make(job, request)).url().substr(1) + "a/b";
  now_ += absl::Seconds(60);
  EXPECT_EQ(Must(links.Open(path)).job.id(), job.id());
  EXPECT_EQ(Must(links.Open(path)).file, "a/b");
  now_ += absl::Seconds(1);
  EXPECT_EQ(CodeOf(links.Open(path)), Code::kNotFound);
}

TEST(SqliteStore, RefusesEverythingOnceItsFilesAreRemoved) {
  for (const char* name : {"jobs.db", "jobs.db-wal"}) {
    const TestFolder folder;
    const auto store = Must(Store::Open(folder / "jobs.db", {}));
    Must(store->PollChanges());
    RemoveTree(folder / name);
    EXPECT_EQ(store->PollChanges().code(), Code::kDataLoss);
    EXPECT_EQ(store->Write([](Tables&) { return absl::OkStatus(); }).code(), Code::kDataLoss);
  }
}

TEST_F(JobsTest, LeftoversExpireButResultsOnlyOnRequest) {
  const std::string done = SubmitAndSucceed();
  const std::string failed = Submit();
  PutFile(output_ / AttemptFolder(failed, 1) / "step.checkpoint", "");
  Fail("w", Take("w"), absl::InvalidArgumentError("broken"));
  Words uploads;
  for (const char* name : {"used", "unused"}) {
    v1::StartUploadRequest files;
    files.add_files()->set_path(name);
    files.mutable_files(0)->set_sha256(Sha256::Of(""));
    uploads.push_back(Must(storage_.StartUpload("ann", files)).id());
    int chunks = 0;
    Must(storage_.WriteUpload("ann", [&](v1::UploadChunk* chunk) {
      chunk->set_upload_id(uploads.back());
      return chunks++ == 0;
    }));
  }
  v1::JobSpec spec;
  (*spec.mutable_inputs())["scene"].set_upload(uploads[0]);
  Submit(spec);

  Must(Janitor(parts_).Sweep());
  EXPECT_FALSE(Exists(output_ / WorkFolder(done)));
  EXPECT_TRUE(Exists(output_ / WorkFolder(failed)));
  EXPECT_EQ(FolderEntries(output_ / UploadsFolder()).size(), 2);

  now_ += absl::Hours(1000);
  Must(Janitor(parts_).Sweep());
  EXPECT_FALSE(Exists(output_ / WorkFolder(failed)));
  EXPECT_EQ(FolderEntries(output_ / UploadsFolder()).size(), 1);
  EXPECT_TRUE(storage_.Resolve("ann", spec.inputs().at("scene")).ok());
  const std::filesystem::path result = output_ / Get(done).output();
  EXPECT_TRUE(Exists(result));

  parts_.policy.keep_results = absl::Hours(999);
  Must(Janitor(parts_).Sweep());
  EXPECT_FALSE(Exists(result));
  EXPECT_EQ(Must(jobs_.List(ann_, {})).jobs_size(), 1);
}

TEST_F(JobsTest, ANewerStoreIsRefused) {
  Must(Must(Database::Open(location_))->Write([](Sql& sql) {
    sql("UPDATE meta SET version = version + 1");
    return absl::OkStatus();
  }));
  EXPECT_THAT(std::string(Store::Open(location_, {}).status().message()),
              HasSubstr("Run the newer splatkiln-server"));
}

// Every release must open the stores of those before it. Never change a fixture; add one.
using StoreFixture = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Versions, StoreFixture, testing::Range(1, kStoreVersion + 1));

TEST_P(StoreFixture, OpensAndWorks) {
  const std::string dump = FIXTURES "/store_v" + std::to_string(GetParam()) + ".sql";
  const TestFolder folder;
  const std::string location = NewStoreLocation(folder);
  const bool postgres = location.starts_with("postgresql:");
  const auto raw = Must(postgres ? OpenPostgres(location) : OpenSqlite(location));
  for (const std::string& statement : Lines(Must(ReadWholeFile(dump)))) {
    if (statement.starts_with("PRAGMA")) continue;
    Must(raw->Run(postgres ? absl::StrReplaceAll(statement, {{",X'", ",'\\x"}}) : statement, {}));
  }
  const auto store = Must(Store::Open(location, [](const JobChange& /*change*/) {}));
  const Storage storage = Must(Storage::Open(folder / "output", "", 0));
  ServerMetrics metrics;
  const ServerParts parts{{}, *store, storage, metrics, absl::Now};

  v1::ListJobsRequest request;
  (*request.mutable_labels())["site"] = "north";
  const v1::JobList list = Must(Jobs(parts).List({CallerRole::kClient, "local"}, request));
  ASSERT_EQ(list.jobs_size(), 2);
  EXPECT_EQ(list.jobs(1).state(), v1::Job::SUCCEEDED);
  EXPECT_GT(list.jobs(1).metrics().at("gaussians"), 0);

  v1::SynchronizeRequest hello;
  hello.mutable_worker()->set_id("w");
  hello.mutable_worker()->add_kinds(v1::JobSpec::RECONSTRUCT);
  hello.set_wants_job(true);
  const auto answer = Must(Scheduler(parts).Synchronize(hello, false));
  ASSERT_EQ(answer.response.start_size(), 1);
  EXPECT_EQ(answer.response.start(0).spec().options().iterations(), 77);
  Must(Janitor(parts).Sweep());
}

}  // namespace
}  // namespace splatkiln
