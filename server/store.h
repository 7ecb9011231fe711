// The job store: all of the server's queries. schema.cc has its tables.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/database.h"
#include "splatkiln/store/record.pb.h"

namespace splatkiln {

using store::JobRecord;

constexpr int kStoreVersion = 4;

// Whether a worker may take a job now. These numbers are stored.
enum class Availability { kNone = 0, kReady = 1, kPrefetched = 2 };

struct JobChange {
  std::string id;
  Availability availability;
  int64_t sequence;
};

// How many of an owner's jobs with the same needs are in a state.
struct Tally {
  std::string owner;
  std::string needs;
  v1::Job::State state;
  int64_t jobs;
  int64_t last_served;  // Of the owner; it grows with time.
};

// A job's end, of which --notify-url has yet to hear.
struct Notice {
  v1::Job job;
  int64_t tries;
};

inline bool IsPart(const JobRecord& record) { return record.split().has_part(); }
bool WaitsForParts(const JobRecord& record);

// Among jobs of one priority, the highest goes first: work that was begun is ended before more is.
// These numbers are stored.
enum class Urgency { kWhole = 0, kPart = 1, kAfterParts = 2 };
Urgency UrgencyOf(const JobRecord& record);

// What a job needs and what a worker offers, as text that the store can group by. A job that
// waits for its parts needs nothing, and is in no tally.
std::string NeedsOf(const JobRecord& record);
std::string OffersOf(const v1::SynchronizeRequest& request);
bool Satisfies(const std::string& offers, const std::string& needs);
bool AnySatisfies(const std::vector<std::string>& offers, const std::string& needs);

// The store as one read or one transaction sees it.
class Tables {
 public:
  explicit Tables(Sql& sql) : sql_(sql) {}

  // After a failure every answer is empty. Look before acting on one outside the store.
  const absl::Status& status() const { return sql_.status(); }

  std::optional<JobRecord> Find(const std::string& id);
  // Reads it again if an edit of another job may have changed it. False if that removed it.
  bool Refresh(JobRecord& record);
  std::vector<JobRecord> OfRequest(const std::string& owner, const std::string& request_id);
  std::vector<JobRecord> HeldBy(const std::string& worker_id);
  // Newest first, among the jobs numbered below `before`. Leaves out parts, and reads no paging
  // from the filter.
  std::vector<JobRecord> List(const v1::ListJobsRequest& filter, int64_t before, int limit);
  // The job of the highest priority, and among those the most urgent, and then the oldest.
  std::optional<JobRecord> Next(const Tally& queue, Availability availability);
  std::optional<JobRecord> FirstQueued();
  // Some of the jobs that are sealed, or whose deadline, back-off or progress timeout has come.
  std::vector<JobRecord> Due(absl::Time now);
  std::vector<JobRecord> DueAfter(absl::Time time);
  // Some of the jobs that ended before `time` and that no unfinished job reads.
  std::vector<JobRecord> EndedBefore(absl::Time time);
  std::vector<JobChange> ChangesAfter(int64_t sequence);
  int64_t LastSequence();

  // Adds or replaces the job, and gives it the next sequence.
  void Save(JobRecord& record);
  void Delete(const JobRecord& record);
  // Whether an unfinished job reads this folder of the output directory.
  bool InUse(const std::string& folder);

  std::vector<Tally> ActiveTallies();  // Of queued and running jobs.
  int64_t QueuedJobsOf(const std::string& owner);
  void MarkServed(const JobRecord& record);

  // Counts the event in `record`, which the caller saves afterwards.
  void Append(JobRecord& record, const v1::Event& event);
  std::vector<v1::Event> Events(const JobRecord& record, v1::ListEventsRequest::Series series,
                                int64_t offset, int limit);

  void SaveWorker(const v1::Worker& worker, const std::string& offers, absl::Time expiry);
  void DeleteWorker(const std::string& id);
  std::vector<v1::Worker> Workers();
  std::vector<std::string> ExpiredWorkers(absl::Time now);
  void LimitExpiries(absl::Time latest);
  std::vector<std::string> DistinctOffers();
  void AddFault(const std::string& worker_name, const std::string& job_id, absl::Time expiry);
  int64_t FaultedJobs(const std::string& worker_name, absl::Time now);

  // Counts the upload in `folder` against its owner, once, and returns the owner's total.
  int64_t AddUpload(const std::string& owner, const std::string& folder, int64_t bytes);
  int64_t DeleteUpload(const std::string& folder);  // Returns the bytes that it counted for.
  std::vector<std::string> UploadFolders();
  std::vector<std::string> UploadFoldersOf(const std::string& owner);

  void AddNotice(const v1::Job& job);
  // The one that has been due longest. One that is due after `horizon` counts as due, since only a
  // clock that went back can have put it there.
  std::optional<Notice> DueNotice(absl::Time now, absl::Time horizon);
  void PostponeNotice(const Notice& notice, absl::Time due);  // Counts a try.
  void DeleteNotice(const Notice& notice);

  // Effects outside the store wait for the commit, and are dropped if there is none.
  void AfterCommit(std::function<void()> effect) { effects_.push_back(std::move(effect)); }

 private:
  friend class Store;

  std::vector<JobRecord> Select(const std::string& clauses, const Parameters& parameters);
  void Count(const std::string& owner, const std::string& needs, int64_t state, int64_t change);

  Sql& sql_;
  std::vector<JobChange> changes_;
  std::vector<std::function<void()>> effects_;
};

// Safe to share between threads, and to open from several servers.
class Store {
 public:
  using Body = absl::FunctionRef<absl::Status(Tables&)>;
  using Listener = std::function<void(const JobChange&)>;

  // Creates the tables if there are none. FAILED_PRECONDITION: a later release wrote them.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& location,
                                                     Listener listener);

  // As Database's. The listener hears of each saved job before Write returns.
  absl::Status Read(Body body);
  absl::Status Write(Body body);

  // Tells the listener what any server has changed since the last call. For one thread only.
  absl::Status PollChanges();

 private:
  std::unique_ptr<Database> database_;
  Listener listener_;
  int64_t polled_sequence_ = 0;
};

}  // namespace splatkiln
