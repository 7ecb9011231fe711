#include "server/jobs.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/files.h"
#include "common/program/sha256.h"
#include "common/program/text.h"
#include "common/status_macros.h"
#include "proto/job_kinds.h"
#include "proto/job_options.h"
#include "proto/messages.h"
#include "proto/result_files.h"
#include "server/janitor.h"
#include "server/job_editor.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr int kIdLength = 12;
constexpr int kDefaultPageSize = 50;
constexpr size_t kMaxLabels = 32;
constexpr size_t kMaxSpecBytes = 16 << 10;
// An upload whose job has not come by then counts as abandoned.
constexpr absl::Duration kAwaitJobFor = absl::Hours(1);

absl::Status Require(bool condition, const std::string& rule) {
  return condition ? absl::OkStatus() : absl::InvalidArgumentError(rule);
}

bool IsShortLine(const std::string& text, size_t max_bytes) {
  return text.size() <= max_bytes && text == OneLine(text);
}

absl::Status CheckBatchSize(int size) {
  return Require(size >= 1 && size <= kMaxBatch,
                 absl::StrCat("a call takes 1 to ", kMaxBatch, " jobs, not ", size));
}

absl::Status CheckLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  RETURN_IF_ERROR(Require(labels.size() <= kMaxLabels, "a job has at most 32 labels"));
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(Require(!key.empty() && IsShortLine(key, 63) && IsShortLine(value, 255),
                            "a label is one line: a key of 1 to 63 bytes, a value of at most 255"));
  }
  return absl::OkStatus();
}

absl::Status CheckSpec(const v1::JobSpec& spec) {
  RETURN_IF_ERROR(Require(spec.ByteSizeLong() <= kMaxSpecBytes, "a job takes at most 16 KiB"));
  RETURN_IF_ERROR(CheckKind(spec));
  RETURN_IF_ERROR(
      Require(spec.name().empty() || spec.name() == JobNameFor(spec.name()),
              "a job's name is one line of at most 100 bytes, without slashes or a leading dot"));
  const absl::Duration deadline = FromProto(spec.deadline());
  RETURN_IF_ERROR(
      Require(!spec.has_deadline() || (deadline > absl::ZeroDuration() && deadline <= kMaxLifetime),
              "a deadline is above zero and at most ten years"));
  RETURN_IF_ERROR(CheckLabels(spec.labels()));
  RETURN_IF_ERROR(ValidateOptions(spec));
  const v1::JobOptions& options = spec.options();
  RETURN_IF_ERROR(Require(
      spec.kind() == v1::JobSpec::MESH || options.mesh() ||
          (!options.has_mesh_triangles() && options.mesh_formats().empty()),
      "--mesh-triangles and --mesh-formats have no effect alone. Add --mesh, or leave them out."));
  return ValidateJobOptions(options);
}

std::string DigestOf(const v1::SubmitJobsRequest& request) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&stream);
  }
  return Sha256::Of(bytes).substr(0, 32);
}

// Everything of a new job but the inputs that are other jobs, which need the store.
absl::StatusOr<JobRecord> Draft(const Storage& storage, const Caller& caller,
                                const v1::JobSpec& spec) {
  RETURN_IF_ERROR(CheckSpec(spec));
  JobRecord record;
  v1::Job& job = *record.mutable_job();
  job.set_id(RandomId(kIdLength));
  job.set_owner(caller.name);
  *job.mutable_spec() = spec;
  for (const auto& [role, input] : spec.inputs()) {
    RETURN_IF_ERROR(Require(input.source_case() != v1::Input::SOURCE_NOT_SET,
                            absl::StrCat("the input '", role, "' has no path, upload or job")));
    if (input.has_job()) continue;
    ASSIGN_OR_RETURN((*record.mutable_inputs())[role], storage.Resolve(caller.name, input));
  }
  if (spec.name().empty()) {
    const auto scene = record.inputs().find("scene");
    job.mutable_spec()->set_name(
        JobNameFor(scene == record.inputs().end() ? "" : scene->second.path()));
  }
  return record;
}

absl::StatusOr<JobRecord> FindVisible(Tables& tables, const Caller& caller, const std::string& id) {
  std::optional<JobRecord> record = IsShortLine(id, 64) ? tables.Find(id) : std::nullopt;
  if (!record || IsPart(*record) || !caller.MaySee(record->job().owner())) {
    return absl::NotFoundError(
        absl::StrCat("no job has the id '", ValidUtf8(OneLine(id.substr(0, 64))), "'"));
  }
  return *std::move(record);
}

absl::Status WrongState(const v1::Job& job, const std::string& consequence) {
  return absl::FailedPreconditionError(absl::StrCat("job ", job.id(),
                                                    HasEnded(job) ? " has ended as " : " is ",
                                                    NameOf(job.state()), ", so ", consequence));
}

absl::Status ResolveJobInputs(Tables& tables, const Storage& storage, const Caller& caller,
                              JobRecord& record) {
  for (const auto& [role, input] : record.job().spec().inputs()) {
    if (!input.has_job()) continue;
    ASSIGN_OR_RETURN(const JobRecord source, FindVisible(tables, caller, input.job()));
    if (source.job().state() != v1::Job::SUCCEEDED) {
      return WrongState(source.job(), "it has no " + role);
    }
    const v1::JobSpec::Kind kind = source.job().spec().kind();
    const fs::path file = OfferedFile(kind, role, storage.output_dir() / source.job().output());
    if (file.empty()) {
      return absl::FailedPreconditionError(absl::StrCat("the result of the ", NameOf(kind), " job ",
                                                        source.job().id(), " has no ", role));
    }
    v1::Location& location = (*record.mutable_inputs())[role];
    location.set_folder(source.job().output());
    location.set_path(file);
  }
  return absl::OkStatus();
}

// Turns records into what their owners see.
class Presenter {
 public:
  explicit Presenter(Tables& tables) : tables_(tables) {}

  v1::Job operator()(JobRecord record) {
    if (record.job().state() == v1::Job::QUEUED) {
      record.mutable_job()->set_wait_reason(WaitReason(record));
    }
    return std::move(*record.mutable_job());
  }

  v1::JobList operator()(std::vector<JobRecord> records) {
    v1::JobList list;
    for (JobRecord& record : records) *list.add_jobs() = (*this)(std::move(record));
    return list;
  }

 private:
  std::string WaitReason(const JobRecord& record) {
    if (record.not_before() != 0) {
      return "pausing before it tries again: " + record.job().error().message();
    }
    if (!offers_) offers_ = tables_.DistinctOffers();
    if (offers_->empty()) return "no worker is connected";
    const v1::JobSpec& spec = record.job().spec();
    if (AnySatisfies(*offers_, NeedsOf(record))) return "waiting for a worker to be free";
    std::string reason = absl::StrCat("no worker can ", NameOf(spec.kind()), " with the backend ",
                                      BackendOf(spec.options()));
    for (const std::string& program : record.programs()) absl::StrAppend(&reason, " and ", program);
    return reason;
  }

  Tables& tables_;
  std::optional<std::vector<std::string>> offers_;
};

}  // namespace

absl::StatusOr<v1::JobList> Jobs::Submit(const Caller& caller,
                                         const v1::SubmitJobsRequest& request) {
  RETURN_IF_ERROR(CheckBatchSize(request.jobs_size()));
  RETURN_IF_ERROR(Require(IsShortLine(request.request_id(), 128),
                          "a request id is one line of at most 128 bytes"));
  const std::string digest = DigestOf(request);
  // A repeat gets its first answer even if an input has gone since, so a refusal waits till then.
  absl::Status refusal;
  std::vector<JobRecord> records;
  for (const v1::JobSpec& spec : request.jobs()) {
    absl::StatusOr<JobRecord> record = Draft(parts_.storage, caller, spec);
    refusal = record.status();
    if (!refusal.ok()) break;
    record->set_request_id(request.request_id());
    record->set_request_digest(digest);
    records.push_back(*std::move(record));
  }

  v1::JobList list;
  RETURN_IF_ERROR(parts_.store.Write([&](Tables& tables) {
    std::vector<JobRecord> earlier = tables.OfRequest(caller.name, request.request_id());
    if (!earlier.empty()) {
      if (earlier.front().request_digest() != digest) {
        return absl::AlreadyExistsError(absl::StrCat("the request id '", request.request_id(),
                                                     "' was used for other jobs. Pick a new one."));
      }
      list = Presenter(tables)(std::move(earlier));
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(refusal);
    if (tables.QueuedJobsOf(caller.name) + request.jobs_size() > parts_.policy.max_queued_jobs) {
      return absl::ResourceExhaustedError(
          absl::StrCat("an owner may queue at most ", parts_.policy.max_queued_jobs,
                       " jobs. Wait for some to end, or cancel them."));
    }
    for (JobRecord& record : records) {
      RETURN_IF_ERROR(ResolveJobInputs(tables, parts_.storage, caller, record));
      JobEditor(parts_, tables, record).Enqueue();
    }
    tables.AfterCommit([&] { parts_.metrics.JobsSubmitted(request.jobs_size()); });
    list = Presenter(tables)(std::move(records));
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::Job> Jobs::Get(const Caller& caller, const std::string& id) {
  v1::Job job;
  RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
    ASSIGN_OR_RETURN(JobRecord record, FindVisible(tables, caller, id));
    job = Presenter(tables)(std::move(record));
    return absl::OkStatus();
  }));
  return job;
}

absl::StatusOr<v1::JobList> Jobs::List(const Caller& caller, v1::ListJobsRequest request) {
  if (!request.owner().empty() && !caller.MaySee(request.owner())) {
    return absl::PermissionDeniedError("only an admin lists another owner's jobs");
  }
  if (caller.role != CallerRole::kAdmin) request.set_owner(caller.name);
  RETURN_IF_ERROR(CheckLabels(request.labels()));
  RETURN_IF_ERROR(Require(request.page_size() >= 0, "the page size is negative"));
  int64_t before = INT64_MAX;
  RETURN_IF_ERROR(
      Require(request.page_token().empty() || absl::SimpleHexAtoi(request.page_token(), &before),
              "the page token is not one that ListJobs returned"));
  const int size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxBatch);
  v1::JobList list;
  RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
    std::vector<JobRecord> records = tables.List(request, before, size + 1);
    const bool more = std::ssize(records) > size;
    if (more) records.pop_back();
    const std::string token = more ? absl::StrCat(absl::Hex(records.back().number())) : "";
    list = Presenter(tables)(std::move(records));
    list.set_next_page_token(token);
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::EventList> Jobs::Events(const Caller& caller,
                                           const v1::ListEventsRequest& request) {
  v1::EventList list;
  RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
    ASSIGN_OR_RETURN(const JobRecord record, FindVisible(tables, caller, request.id()));
    for (v1::Event& event : tables.Events(record, request.series(), request.offset(), kMaxBatch)) {
      *list.add_events() = std::move(event);
    }
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::JobList> Jobs::ChangeEach(const Caller& caller, const v1::JobIds& ids,
                                             Change change) {
  RETURN_IF_ERROR(CheckBatchSize(ids.ids_size()));
  v1::JobList list;
  RETURN_IF_ERROR(parts_.store.Write([&](Tables& tables) {
    std::set<std::string> seen;
    Presenter present(tables);
    for (const std::string& id : ids.ids()) {
      if (!seen.insert(id).second) continue;
      ASSIGN_OR_RETURN(JobRecord record, FindVisible(tables, caller, id));
      RETURN_IF_ERROR(change(tables, record));
      *list.add_jobs() = present(std::move(record));
    }
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::JobList> Jobs::Cancel(const Caller& caller, const v1::JobIds& ids) {
  return ChangeEach(caller, ids, [&](Tables& tables, JobRecord& record) {
    if (record.job().state() == v1::Job::QUEUED || WaitsForParts(record)) {
      JobEditor(parts_, tables, record).End(v1::Job::CANCELLED);
    } else if (!record.worker_id().empty() && !record.job().cancel_requested()) {
      record.mutable_job()->set_cancel_requested(true);
      tables.Save(record);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::JobList> Jobs::Retry(const Caller& caller, const v1::JobIds& ids) {
  return ChangeEach(caller, ids, [&](Tables& tables, JobRecord& record) {
    if (record.job().state() == v1::Job::SUCCEEDED) {
      return WrongState(record.job(), "there is nothing to retry. Train it further with --from.");
    }
    if (HasEnded(record.job())) JobEditor(parts_, tables, record).Enqueue();
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::JobList> Jobs::Delete(const Caller& caller, const v1::JobIds& ids) {
  RETURN_IF_ERROR(CheckBatchSize(ids.ids_size()));
  v1::JobList list;
  RETURN_IF_ERROR(Janitor(parts_).Remove([&](Tables& tables, std::vector<JobRecord>& records) {
    std::set<std::string> seen;
    for (const std::string& id : ids.ids()) {
      if (!seen.insert(id).second) continue;
      ASSIGN_OR_RETURN(records.emplace_back(), FindVisible(tables, caller, id));
      const v1::Job& job = records.back().job();
      if (!HasEnded(job)) return WrongState(job, "it cannot be deleted. Cancel it first.");
      if (tables.InUse(job.output())) {
        return absl::FailedPreconditionError(absl::StrCat(
            "job ", job.id(), " is the input of a job that has not ended. Delete it afterwards."));
      }
    }
    list = Presenter(tables)(records);
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::WorkerList> Jobs::Workers() {
  v1::WorkerList list;
  RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
    for (v1::Worker& worker : tables.Workers()) *list.add_workers() = std::move(worker);
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<fs::path> Jobs::ResultFolder(const Caller& caller, const std::string& id) {
  ASSIGN_OR_RETURN(const v1::Job job, Get(caller, id));
  if (job.state() == v1::Job::SUCCEEDED) return fs::path(job.output());
  if (job.state() == v1::Job::RUNNING) return AttemptResultFolder(job.id(), job.attempt());
  return WrongState(job, "it has no files");
}

absl::StatusOr<v1::Upload> Jobs::StartUpload(const Caller& caller,
                                             const v1::StartUploadRequest& request) {
  ASSIGN_OR_RETURN(v1::Upload upload, parts_.storage.StartUpload(caller.name, request));
  if (request.validate_only() || upload.complete()) return upload;
  int64_t bytes = 0;
  for (const v1::File& file : request.files()) bytes += file.size();
  const fs::path folder = UploadFolder(caller.name, upload.id());
  absl::Status counted = CountUpload(caller.name, folder, bytes, {});
  if (absl::IsResourceExhausted(counted)) {
    std::vector<std::string> others;
    RETURN_IF_ERROR(parts_.store.Read([&](Tables& tables) {
      others = tables.UploadFoldersOf(caller.name);
      return absl::OkStatus();
    }));
    std::erase(others, folder);
    counted = CountUpload(caller.name, folder, bytes,
                          parts_.storage.SpareUploads(others, parts_.now() - kAwaitJobFor));
  }
  if (absl::IsResourceExhausted(counted)) parts_.storage.Discard(folder);
  RETURN_IF_ERROR(counted);
  return upload;
}

// Removes as many of the `spare` uploads as it takes to make room, or none if that is not enough.
absl::Status Jobs::CountUpload(const std::string& owner, const fs::path& folder, int64_t bytes,
                               const std::vector<fs::path>& spare) {
  return parts_.store.Write([&](Tables& tables) {
    int64_t total = tables.AddUpload(owner, folder, bytes);
    const double limit_gb = parts_.policy.max_owner_uploads_gb;
    const auto fits = [&] { return static_cast<double>(total) <= limit_gb * 1e9; };
    for (const fs::path& old : spare) {
      if (fits()) break;
      if (tables.InUse(old / kUploadedFiles)) continue;
      total -= tables.DeleteUpload(old);
      tables.AfterCommit([this, old] { parts_.storage.Discard(old); });
    }
    if (fits()) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrFormat(
        "this upload, those of your unfinished jobs and those sent for no job yet in the last %s "
        "pass the server's limit of %g GB for an owner. Let jobs end or cancel them, put the scene "
        "under the server's --data-root, or raise --max-owner-uploads-gb.",
        absl::FormatDuration(kAwaitJobFor), limit_gb));
  });
}

}  // namespace splatkiln
