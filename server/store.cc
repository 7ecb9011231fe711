#include "server/store.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "proto/job_options.h"
#include "proto/messages.h"
#include "server/schema.h"

namespace splatkiln {
namespace {

static_assert(v1::Job::QUEUED == 1 && v1::Job::RUNNING == 2 && int(Urgency::kPart) == 1,
              "the SQL spells these out");
constexpr const char* kUnfinishedReader =
    "SELECT reader.number FROM uses JOIN jobs reader ON reader.number = uses.job "
    "WHERE reader.state <= 2 AND uses.folder = $1 LIMIT 1";

Availability AvailabilityOf(const JobRecord& record) {
  const v1::Job& job = record.job();
  if (job.state() == v1::Job::QUEUED && record.not_before() == 0) return Availability::kReady;
  const bool prefetched = !record.worker_id().empty() && !job.cancel_requested() &&
                          job.progress().stage() == v1::Progress::PREFETCHED;
  return prefetched ? Availability::kPrefetched : Availability::kNone;
}

int64_t DueTime(const JobRecord& record) {
  if (HasEnded(record.job())) return 0;
  if (record.sealed()) return 1;
  int64_t due = 0;
  for (const int64_t time : {record.deadline(), record.not_before(), record.stuck_time()}) {
    if (time != 0 && (due == 0 || time < due)) due = time;
  }
  return due;
}

template <typename Message>
std::vector<Message> Parse(const Rows& rows) {
  std::vector<Message> messages(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) messages[i].ParseFromString(rows[i][0].bytes);
  return messages;
}

std::vector<std::string> Texts(const Rows& rows) {
  std::vector<std::string> texts;
  for (const auto& row : rows) texts.push_back(row[0].bytes);
  return texts;
}

std::optional<JobRecord> First(std::vector<JobRecord> records) {
  if (records.empty()) return std::nullopt;
  return std::move(records.front());
}

}  // namespace

bool WaitsForParts(const JobRecord& record) {
  return record.job().state() == v1::Job::RUNNING && record.worker_id().empty() && !record.sealed();
}

Urgency UrgencyOf(const JobRecord& record) {
  if (!record.has_split()) return Urgency::kWhole;
  return IsPart(record) ? Urgency::kPart : Urgency::kAfterParts;
}

std::string NeedsOf(const JobRecord& record) {
  if (WaitsForParts(record)) return "";
  const v1::JobSpec& spec = record.job().spec();
  std::string needs = absl::StrCat(NameOf(spec.kind()), " ", BackendOf(spec.options()));
  for (const std::string& program : record.programs()) absl::StrAppend(&needs, " ", program);
  return needs;
}

std::string OffersOf(const v1::SynchronizeRequest& request) {
  const v1::Worker& worker = request.worker();
  if (worker.draining()) return "";
  std::string offers = absl::StrCat(" auto ", worker.backend(), " ");
  for (const int kind : worker.kinds()) {
    absl::StrAppend(&offers, NameOf(static_cast<v1::JobSpec::Kind>(kind)), " ");
  }
  for (const std::string& program : request.programs()) absl::StrAppend(&offers, program, " ");
  return offers;
}

bool Satisfies(const std::string& offers, const std::string& needs) {
  const std::vector<std::string> words = absl::StrSplit(needs, ' ');
  return std::all_of(words.begin(), words.end(), [&](const std::string& word) {
    return absl::StrContains(offers, " " + word + " ");
  });
}

bool AnySatisfies(const std::vector<std::string>& offers, const std::string& needs) {
  return std::ranges::any_of(offers, [&](const std::string& one) { return Satisfies(one, needs); });
}

std::vector<JobRecord> Tables::Select(const std::string& clauses, const Parameters& parameters) {
  return Parse<JobRecord>(sql_("SELECT record FROM " + clauses, parameters));
}

std::optional<JobRecord> Tables::Find(const std::string& id) {
  return First(Select("jobs WHERE id = $1", {id}));
}

bool Tables::Refresh(JobRecord& record) {
  if (!record.has_split()) return true;
  std::optional<JobRecord> now = Find(record.job().id());
  if (!now) return false;
  record = *std::move(now);
  return true;
}

std::vector<JobRecord> Tables::OfRequest(const std::string& owner, const std::string& request_id) {
  return Select("jobs WHERE request_id <> '' AND request_id = $1 AND owner = $2 ORDER BY number",
                {request_id, owner});
}

std::vector<JobRecord> Tables::HeldBy(const std::string& worker_id) {
  return Select("jobs WHERE worker <> '' AND worker = $1", {worker_id});
}

std::vector<JobRecord> Tables::List(const v1::ListJobsRequest& filter, int64_t before, int limit) {
  Parameters parameters = {before, limit};
  const auto equals = [&](const char* column, const Parameters::value_type& value) {
    parameters.push_back(value);
    return absl::StrCat(" AND ", column, " = $", parameters.size());
  };
  // One label's index drives the query, where there is a label.
  const std::string order = filter.labels().empty() ? "number" : "driver.job";
  std::string query = filter.labels().empty()
                          ? "jobs WHERE number < $1"
                          : "labels driver CROSS JOIN jobs WHERE number = driver.job AND "
                            "driver.job < $1";
  query += " AND urgency <> 1";
  bool driving = true;
  for (const auto& [key, value] : filter.labels()) {
    if (!driving) query += " AND EXISTS (SELECT 1 FROM labels WHERE labels.job = number";
    query += equals(driving ? "driver.key" : "labels.key", key);
    query += equals(driving ? "driver.value" : "labels.value", value);
    if (!driving) query += ")";
    driving = false;
  }
  if (!filter.owner().empty()) query += equals("owner", filter.owner());
  if (filter.state() != v1::Job::STATE_UNSPECIFIED) query += equals("state", filter.state());
  return Select(absl::StrCat(query, " ORDER BY ", order, " DESC LIMIT $2"), parameters);
}

std::optional<JobRecord> Tables::Next(const Tally& queue, Availability availability) {
  return First(
      Select("jobs WHERE availability > 0 AND availability = $1 AND owner = $2 AND needs = $3 "
             "ORDER BY priority DESC, urgency DESC, number LIMIT 1",
             {static_cast<int64_t>(availability), queue.owner, queue.needs}));
}

std::optional<JobRecord> Tables::FirstQueued() {
  return First(Select("jobs WHERE state = 1 ORDER BY number LIMIT 1", {}));
}

std::vector<JobRecord> Tables::Due(absl::Time now) {
  return Select("jobs WHERE due > 0 AND due <= $1 ORDER BY due LIMIT 500",
                {absl::ToUnixMicros(now)});
}

std::vector<JobRecord> Tables::DueAfter(absl::Time time) {
  return Select("jobs WHERE due > 0 AND due > $1", {absl::ToUnixMicros(time)});
}

std::vector<JobRecord> Tables::EndedBefore(absl::Time time) {
  std::vector<JobRecord> records = Select(
      "jobs WHERE ended > 0 AND ended < $1 ORDER BY ended LIMIT 1000", {absl::ToUnixMicros(time)});
  std::erase_if(records, [&](const JobRecord& record) { return InUse(record.job().output()); });
  return records;
}

std::vector<JobChange> Tables::ChangesAfter(int64_t sequence) {
  std::vector<JobChange> changes;
  for (const auto& row :
       sql_("SELECT id, availability, sequence FROM jobs WHERE sequence > $1 ORDER BY sequence",
            {sequence})) {
    changes.push_back({row[0].bytes, static_cast<Availability>(row[1].number), row[2].number});
  }
  return changes;
}

int64_t Tables::LastSequence() { return sql_.Number("SELECT sequence FROM meta"); }

void Tables::Save(JobRecord& record) {
  v1::Job& job = *record.mutable_job();
  sql_("UPDATE meta SET sequence = sequence + 1");
  job.set_sequence(LastSequence());
  const bool is_new = record.number() == 0;
  if (is_new) record.set_number(job.sequence());
  const std::string needs = NeedsOf(record);
  const Rows old =
      is_new ? Rows() : sql_("SELECT needs, state FROM jobs WHERE number = $1", {record.number()});
  if (old.empty() || old[0][0].bytes != needs || old[0][1].number != job.state()) {
    if (!old.empty()) Count(job.owner(), old[0][0].bytes, old[0][1].number, -1);
    Count(job.owner(), needs, job.state(), 1);
  }

  const Availability availability = AvailabilityOf(record);
  const std::string bytes = record.SerializeAsString();
  Parameters columns = {record.number(),
                        job.state(),
                        static_cast<int64_t>(availability),
                        record.worker_id(),
                        DueTime(record),
                        absl::ToUnixMicros(FromProto(job.end_time())),
                        job.sequence(),
                        Blob{bytes},
                        needs,
                        static_cast<int64_t>(UrgencyOf(record))};
  if (is_new) {
    columns.insert(columns.end(),
                   {job.id(), job.owner(), record.request_id(), job.spec().priority()});
    sql_(
        "INSERT INTO jobs (number, state, availability, worker, due, ended, sequence, record, "
        "needs, urgency, id, owner, request_id, priority) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
        columns);
    for (const auto& [key, value] : job.spec().labels()) {
      sql_("INSERT INTO labels VALUES ($1, $2, $3)", {key, value, record.number()});
    }
    for (const auto& [role, input] : record.inputs()) {
      if (input.in_data_root()) continue;
      sql_("INSERT INTO uses VALUES ($1, $2) ON CONFLICT DO NOTHING",
           {input.folder(), record.number()});
    }
  } else {
    sql_(
        "UPDATE jobs SET state = $2, availability = $3, worker = $4, due = $5, ended = $6, "
        "sequence = $7, record = $8, needs = $9, urgency = $10 WHERE number = $1",
        columns);
  }
  changes_.push_back({job.id(), availability, job.sequence()});
}

void Tables::Delete(const JobRecord& record) {
  for (const auto& row :
       sql_("DELETE FROM jobs WHERE number = $1 RETURNING needs, state", {record.number()})) {
    Count(record.job().owner(), row[0].bytes, row[1].number, -1);
  }
  sql_("DELETE FROM events WHERE job = $1", {record.number()});
  for (const auto& [key, value] : record.job().spec().labels()) {
    sql_("DELETE FROM labels WHERE key = $1 AND value = $2 AND job = $3",
         {key, value, record.number()});
  }
  for (const auto& [role, input] : record.inputs()) {
    sql_("DELETE FROM uses WHERE folder = $1 AND job = $2", {input.folder(), record.number()});
  }
}

bool Tables::InUse(const std::string& folder) { return !sql_(kUnfinishedReader, {folder}).empty(); }

void Tables::Count(const std::string& owner, const std::string& needs, int64_t state,
                   int64_t change) {
  if (state > v1::Job::RUNNING || needs.empty()) return;
  sql_(
      "INSERT INTO tallies VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (state, owner, needs) DO UPDATE SET jobs = tallies.jobs + $4",
      {state, owner, needs, change});
}

std::vector<Tally> Tables::ActiveTallies() {
  std::vector<Tally> tallies;
  for (const auto& row : sql_("SELECT owner, needs, state, jobs, COALESCE(last_served, 0) "
                              "FROM tallies LEFT JOIN owners ON name = owner WHERE jobs > 0")) {
    tallies.push_back({row[0].bytes, row[1].bytes, static_cast<v1::Job::State>(row[2].number),
                       row[3].number, row[4].number});
  }
  return tallies;
}

int64_t Tables::QueuedJobsOf(const std::string& owner) {
  return sql_.Number("SELECT CAST(SUM(jobs) AS BIGINT) FROM tallies WHERE state = 1 AND owner = $1",
                     {owner});
}

void Tables::MarkServed(const JobRecord& record) {
  sql_("INSERT INTO owners VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET last_served = $2",
       {record.job().owner(), record.job().sequence()});
}

void Tables::Append(JobRecord& record, const v1::Event& event) {
  const bool is_log = event.has_log();
  const int position = is_log ? record.log_lines() : record.samples();
  sql_("INSERT INTO events VALUES ($1, $2, $3, $4)",
       {record.number(), is_log ? v1::ListEventsRequest::LOG : v1::ListEventsRequest::METRICS,
        position, Blob{event.SerializeAsString()}});
  is_log ? record.set_log_lines(position + 1) : record.set_samples(position + 1);
}

std::vector<v1::Event> Tables::Events(const JobRecord& record, v1::ListEventsRequest::Series series,
                                      int64_t offset, int limit) {
  return Parse<v1::Event>(
      sql_("SELECT event FROM events WHERE job = $1 AND series = $2 AND position >= $3 "
           "ORDER BY position LIMIT $4",
           {record.number(), series, offset, limit}));
}

void Tables::SaveWorker(const v1::Worker& worker, const std::string& offers, absl::Time expiry) {
  sql_(
      "INSERT INTO workers VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (id) DO UPDATE SET offers = $2, expiry = $3, worker = $4",
      {worker.id(), offers, absl::ToUnixMicros(expiry), Blob{worker.SerializeAsString()}});
}

void Tables::DeleteWorker(const std::string& id) {
  sql_("DELETE FROM workers WHERE id = $1", {id});
}

std::vector<v1::Worker> Tables::Workers() {
  return Parse<v1::Worker>(sql_("SELECT worker FROM workers ORDER BY id"));
}

std::vector<std::string> Tables::ExpiredWorkers(absl::Time now) {
  return Texts(sql_("SELECT id FROM workers WHERE expiry <= $1", {absl::ToUnixMicros(now)}));
}

void Tables::LimitExpiries(absl::Time latest) {
  sql_("UPDATE workers SET expiry = $1 WHERE expiry > $1", {absl::ToUnixMicros(latest)});
}

std::vector<std::string> Tables::DistinctOffers() {
  // Hops along the index: a fleet has hundreds of workers but only a few kinds of them.
  std::vector<std::string> distinct;
  while (true) {
    const Rows next = sql_("SELECT offers FROM workers WHERE offers > $1 ORDER BY offers LIMIT 1",
                           {distinct.empty() ? std::string() : distinct.back()});
    if (next.empty()) return distinct;
    distinct.push_back(next[0][0].bytes);
  }
}

void Tables::AddFault(const std::string& worker_name, const std::string& job_id,
                      absl::Time expiry) {
  sql_("DELETE FROM faults WHERE expiry < $1", {absl::ToUnixMicros(expiry - absl::Hours(24))});
  sql_("INSERT INTO faults VALUES ($1, $2, $3)", {worker_name, job_id, absl::ToUnixMicros(expiry)});
}

int64_t Tables::FaultedJobs(const std::string& worker_name, absl::Time now) {
  return sql_.Number(
      "SELECT COUNT(DISTINCT job) FROM faults WHERE worker_name = $1 AND expiry > $2",
      {worker_name, absl::ToUnixMicros(now)});
}

int64_t Tables::AddUpload(const std::string& owner, const std::string& folder, int64_t bytes) {
  sql_("INSERT INTO uploads VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", {folder, owner, bytes});
  return sql_.Number("SELECT CAST(SUM(bytes) AS BIGINT) FROM uploads WHERE owner = $1", {owner});
}

int64_t Tables::DeleteUpload(const std::string& folder) {
  return sql_.Number("DELETE FROM uploads WHERE folder = $1 RETURNING bytes", {folder});
}

std::vector<std::string> Tables::UploadFolders() {
  return Texts(sql_("SELECT folder FROM uploads"));
}

std::vector<std::string> Tables::UploadFoldersOf(const std::string& owner) {
  return Texts(sql_("SELECT folder FROM uploads WHERE owner = $1", {owner}));
}

void Tables::AddNotice(const v1::Job& job) {
  sql_("INSERT INTO notices VALUES ($1, 0, 0, $2)",
       {job.sequence(), Blob{job.SerializeAsString()}});
}

std::optional<Notice> Tables::DueNotice(absl::Time now, absl::Time horizon) {
  const Rows rows = sql_(
      "SELECT job, tries FROM notices WHERE due <= $1 OR due > $2 ORDER BY due, sequence LIMIT 1",
      {absl::ToUnixMicros(now), absl::ToUnixMicros(horizon)});
  if (rows.empty()) return std::nullopt;
  return Notice{Parse<v1::Job>(rows).front(), rows[0][1].number};
}

void Tables::PostponeNotice(const Notice& notice, absl::Time due) {
  sql_("UPDATE notices SET due = $2, tries = $3 WHERE sequence = $1",
       {notice.job.sequence(), absl::ToUnixMicros(due), notice.tries + 1});
}

void Tables::DeleteNotice(const Notice& notice) {
  sql_("DELETE FROM notices WHERE sequence = $1", {notice.job.sequence()});
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& location, Listener listener) {
  auto store = std::make_unique<Store>();
  store->listener_ = std::move(listener);
  ASSIGN_OR_RETURN(store->database_, Database::Open(location));
  RETURN_IF_ERROR(store->database_->Write([&](Sql& sql) {
    RETURN_IF_ERROR(UpgradeSchema(sql));
    store->polled_sequence_ = Tables(sql).LastSequence();
    return absl::OkStatus();
  }));
  return store;
}

absl::Status Store::Read(Body body) {
  return database_->Read([&](Sql& sql) {
    Tables tables(sql);
    return body(tables);
  });
}

absl::Status Store::Write(Body body) {
  std::optional<Tables> tables;
  RETURN_IF_ERROR(database_->Write([&](Sql& sql) { return body(tables.emplace(sql)); }));
  for (const JobChange& change : tables->changes_) listener_(change);
  for (const auto& effect : tables->effects_) effect();
  return absl::OkStatus();
}

absl::Status Store::PollChanges() {
  return Read([&](Tables& tables) {
    for (const JobChange& change : tables.ChangesAfter(polled_sequence_)) {
      listener_(change);
      polled_sequence_ = change.sequence;
    }
    return absl::OkStatus();
  });
}

}  // namespace splatkiln
