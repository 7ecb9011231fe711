#include "server/schema.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "server/store.h"

namespace splatkiln {
namespace {

// A job is its record; the other columns of `jobs` derive from that, for the indexes. Times are
// microseconds since 1970, and 0 is none. A query repeats its partial index's condition.
constexpr std::array kSchema = {
    R"(CREATE TABLE jobs (
         number BIGINT PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
         request_id TEXT NOT NULL, needs TEXT NOT NULL, priority BIGINT NOT NULL,
         state BIGINT NOT NULL, availability BIGINT NOT NULL, worker TEXT NOT NULL,
         due BIGINT NOT NULL, ended BIGINT NOT NULL, sequence BIGINT NOT NULL,
         record BYTEA NOT NULL))",
    "CREATE INDEX jobs_by_owner ON jobs (owner, number)",
    "CREATE INDEX jobs_by_state ON jobs (state, number)",
    "CREATE INDEX jobs_by_owner_and_state ON jobs (owner, state, number)",
    "CREATE INDEX jobs_by_sequence ON jobs (sequence)",
    "CREATE INDEX jobs_by_request ON jobs (request_id, owner, number) WHERE request_id <> ''",
    "CREATE INDEX jobs_by_worker ON jobs (worker) WHERE worker <> ''",
    "CREATE INDEX jobs_by_due ON jobs (due) WHERE due > 0",
    "CREATE INDEX jobs_by_end ON jobs (ended) WHERE ended > 0",
    R"(CREATE INDEX jobs_to_take ON jobs (availability, owner, needs, priority DESC, number)
       WHERE availability > 0)",
    "CREATE TABLE labels (key TEXT, value TEXT, job BIGINT, PRIMARY KEY (key, value, job))",
    "CREATE TABLE uses (folder TEXT, job BIGINT, PRIMARY KEY (folder, job))",
    R"(CREATE TABLE events (job BIGINT, series BIGINT, position BIGINT, event BYTEA NOT NULL,
                            PRIMARY KEY (job, series, position)))",
    R"(CREATE TABLE tallies (state BIGINT, owner TEXT, needs TEXT, jobs BIGINT NOT NULL,
                             PRIMARY KEY (state, owner, needs)))",
    "CREATE TABLE owners (name TEXT PRIMARY KEY, last_served BIGINT NOT NULL)",
    R"(CREATE TABLE workers (id TEXT PRIMARY KEY, offers TEXT NOT NULL, expiry BIGINT NOT NULL,
                             worker BYTEA NOT NULL))",
    "CREATE INDEX workers_by_offers ON workers (offers)",
    "CREATE TABLE faults (worker_name TEXT NOT NULL, job TEXT NOT NULL, expiry BIGINT NOT NULL)",
};

constexpr std::array kAddedInVersion2 = {
    "CREATE TABLE uploads (folder TEXT PRIMARY KEY, owner TEXT NOT NULL, bytes BIGINT NOT NULL)",
    "CREATE INDEX uploads_by_owner ON uploads (owner, bytes)",
};

constexpr std::array kAddedInVersion3 = {
    R"(CREATE TABLE notices (sequence BIGINT PRIMARY KEY, due BIGINT NOT NULL,
                             tries BIGINT NOT NULL, job BYTEA NOT NULL))",
    "CREATE INDEX notices_by_due ON notices (due, sequence)",
};

constexpr std::array kAddedInVersion4 = {
    "ALTER TABLE jobs ADD COLUMN urgency BIGINT NOT NULL DEFAULT 0",
    "DROP INDEX jobs_to_take",
    R"(CREATE INDEX jobs_to_take
       ON jobs (availability, owner, needs, priority DESC, urgency DESC, number)
       WHERE availability > 0)",
};

// No worker offers it any more, so a job that asked for it would wait for ever.
void ForgetColmap(Sql& sql) {
  Tables tables(sql);
  for (const auto& row : sql("SELECT id FROM jobs WHERE needs LIKE '% colmap%'")) {
    std::optional<JobRecord> record = tables.Find(row[0].bytes);
    if (!record) continue;
    auto& programs = *record->mutable_programs();
    programs.erase(std::remove(programs.begin(), programs.end(), "colmap"), programs.end());
    tables.Save(*record);
  }
}

}  // namespace

absl::Status UpgradeSchema(Sql& sql) {
  sql("CREATE TABLE IF NOT EXISTS meta (version BIGINT NOT NULL, sequence BIGINT NOT NULL)");
  const int64_t version = sql.Number("SELECT version FROM meta");
  if (version > kStoreVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the job store has format version ", version, ", and this release reads up to version ",
        kStoreVersion, ". Run the newer splatkiln-server that wrote it."));
  }
  if (version == 0) {
    for (const char* statement : kSchema) sql(statement);
    sql("INSERT INTO meta VALUES (1, 0)");
  }
  if (version < 2) {
    for (const char* statement : kAddedInVersion2) sql(statement);
    sql("UPDATE meta SET version = 2");
  }
  if (version < 3) {
    for (const char* statement : kAddedInVersion3) sql(statement);
    sql("UPDATE meta SET version = 3");
  }
  if (version < 4) {
    for (const char* statement : kAddedInVersion4) sql(statement);
    sql("UPDATE meta SET version = 4");
  }
  if (version < 3) ForgetColmap(sql);  // Saving a job takes today's tables.
  return absl::OkStatus();
}

}  // namespace splatkiln
