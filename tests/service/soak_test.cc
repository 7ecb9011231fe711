// Real jobs while servers and workers are killed and frozen at random. SOAK_JOBS and SOAK_SEED set
// the length and the faults.
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <optional>
#include <random>

#include "absl/time/clock.h"
#include "common/files.h"
#include "core/model/formats/ply.h"
#include "server/database.h"
#include "tests/service/cluster.h"

namespace splatkiln {
namespace {

int Setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoi(text);
}

// The parameter says whether the store is PostgreSQL.
class SoakTest : public ClusterTest, public testing::WithParamInterface<bool> {
 protected:
  static bool IsSplit(size_t job) { return job % 3 == 0; }

  // Returns each job as it ended. A few are in flight at a time, so that submits meet faults too.
  std::vector<v1::Job> RunJobs(int count) {
    constexpr int kInFlight = 8;
    Words ids;
    std::vector<v1::Job> jobs;
    for (int i = 0; i < count + kInFlight; ++i) {
      v1::JobSpec spec = Spec("", 60);
      if (IsSplit(i)) spec.mutable_options()->set_blocks("3");
      if (i < count) ids.push_back(Submit(spec));
      if (i < kInFlight) continue;
      jobs.push_back(WaitUntilEnded(ids[i - kInFlight]));
      inodes_.push_back(InodeOf(jobs.back()));
    }
    return jobs;
  }

  ino_t InodeOf(const v1::Job& job) const {
    struct stat file {};
    stat((output() / job.output() / "model.ply").c_str(), &file);
    return file.st_ino;
  }

  std::vector<ino_t> inodes_;
};

INSTANTIATE_TEST_SUITE_P(Soak, SoakTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "Postgres" : "Sqlite"; });

TEST_P(SoakTest, EveryAcknowledgedJobIsPublishedExactlyOnce) {
  const int count = Setting("SOAK_JOBS", 30);
  std::mt19937 random(Setting("SOAK_SEED", 1));
  std::optional<TestPostgres> postgres;
  const std::string store =
      GetParam() ? postgres.emplace().NewDatabase() : (folder_ / "jobs.db").string();
  const auto start = [&](size_t slot) {
    return slot == 0 ? &StartServer({"--lease-time=1s", "--max-attempts=1000", "--store", store})
                     : &StartWorker({"--checkpoint-interval=20ms"});
  };
  std::vector<Process*> running = {start(0), start(1), start(2), start(3)};
  client();

  auto finishing = std::async(std::launch::async, [&] { return RunJobs(count); });
  int faults = 0;
  while (finishing.wait_for(std::chrono::milliseconds(100 + random() % 500)) !=
         std::future_status::ready) {
    const size_t slot = random() % running.size();
    if (random() % 3 == 0) {
      running[slot]->Signal(SIGSTOP);
      absl::SleepFor(absl::Milliseconds(random() % 1800));
      running[slot]->Signal(SIGCONT);
    } else {
      Kill(*running[slot]);
      running[slot] = start(slot);
    }
    ++faults;
  }
  const std::vector<v1::Job> jobs = finishing.get();

  Words folders;
  int attempts = 0;
  for (const v1::Job& job : jobs) {
    ASSERT_EQ(job.state(), v1::Job::SUCCEEDED) << LogOf(job.id());
    EXPECT_EQ(Get(job.id()).sequence(), job.sequence());
    EXPECT_EQ(InodeOf(job), inodes_[folders.size()]);
    const Words log = Lines(LogOf(job.id()));
    EXPECT_EQ(std::count(log.begin(), log.end(), "succeeded"), 1);
    EXPECT_EQ(Must(ReadPly(output() / job.output() / "model.ply")).size(),
              job.metrics().at("gaussians"));
    EXPECT_TRUE(Exists(output() / job.output() / "metrics.json"));
    EXPECT_EQ(job.metrics().contains("blocks"), IsSplit(folders.size()));
    folders.push_back(job.output());
    attempts += job.attempt();
  }
  std::sort(folders.begin(), folders.end());
  EXPECT_EQ(Published(), folders);
  EXPECT_EQ(Must(client().ListUpTo({}, INT32_MAX)).size(), count);
  Must(Must(Database::Open(store))->Read([&](Sql& sql) {
    EXPECT_EQ(sql.Number("SELECT COUNT(*) FROM jobs"), count);  // No block is left behind.
    EXPECT_EQ(sql.Number("SELECT COUNT(*) FROM tallies WHERE jobs <> 0"), 0);
    return absl::OkStatus();
  }));
  EXPECT_GT(faults, 0);
  std::cout << count << " jobs, " << attempts << " attempts, " << faults << " faults\n";
}

}  // namespace
}  // namespace splatkiln
