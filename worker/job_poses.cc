#include "worker/job_poses.h"

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "core/backend/backend.h"
#include "core/capture/sources/prepared_cache.h"
#include "core/model/cameras.h"
#include "core/posing/stored_poses.h"
#include "proto/result_files.h"
#include "worker/extended_result.h"
#include "worker/scene_input.h"

namespace splatkiln {
namespace {

void ShowProgress(Job& job, absl::Time start, std::string_view activity, double done) {
  constexpr int kSteps = 1000;
  v1::Progress progress;
  progress.set_activity(std::string(activity));
  progress.set_step(int(kSteps * done));
  progress.set_total_steps(kSteps);
  progress.set_steps_per_second(float(kSteps * done / absl::ToDoubleSeconds(absl::Now() - start)));
  job.SetProgress(progress, 0);
}

absl::StatusOr<posing::PosedCapture> FindPoses(Job& job, const PreparedCapture& prepared,
                                               const posing::EarlierPoses* earlier) {
  JobPosing posing(job);
  posing.options.earlier = earlier;
  return posing::PoseCapture(CaptureFiles(prepared.root), *prepared.bare, posing.options,
                             posing.watch);
}

}  // namespace

JobPosing::JobPosing(Job& job)
    : watch([&job] { return job.stop_requested(); },
            [&job, start = absl::Now()](std::string_view activity, double done) {
              ShowProgress(job, start, activity, done);
            }) {
  options.open_device = [&]() -> absl::StatusOr<FeatureDevice*> {
    ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
    ASSIGN_OR_RETURN(device_,
                     backend->OpenFeatures(size_t(job.spec().options().memory_limit_mib()) << 20));
    return device_.get();
  };
  options.close_device = [&] {
    device_.reset();
    job.ReleaseDevice(v1::Progress::PREPARING);
  };
  options.reserve_memory = [&](uint64_t bytes) { return job.ReserveMemory(bytes); };
}

absl::Status FoundPoses::WriteInto(const fs::path& folder) {
  ASSIGN_OR_RETURN(const NamedFiles made, files.get());
  return WriteFiles(folder, made);
}

void SetPosingMetrics(Job& job, const posing::Summary& summary) {
  job.SetMetric("photos", summary.photos);
  job.SetMetric("posed", summary.posed);
  job.SetMetric("points", double(summary.points));
}

absl::StatusOr<Capture> PoseJobPhotos(Job& job, const PreparedCapture& prepared,
                                      FoundPoses& found) {
  const absl::Time start = absl::Now();
  const BarePhotos& bare = *prepared.bare;
  const PrepareOptions cache = PrepareOptionsOf(job);
  std::vector<fs::path> inputs = bare.photos;
  inputs.insert(inputs.end(), bare.masks.begin(), bare.masks.end());
  ASSIGN_OR_RETURN(const std::string content,
                   ContentKey(CaptureFiles(prepared.root), bare.folder, inputs, cache));
  ASSIGN_OR_RETURN(const std::optional<ExtendedResult> extended, ReadExtendedResult(job, bare));
  const std::string key =
      absl::StrCat("poses-", SPLATKILN_VERSION, "-", content, extended ? extended->key : "");
  const std::optional<fs::path> entry = FindEntry(key, cache);
  ASSIGN_OR_RETURN(posing::PosedCapture posed,
                   entry ? posing::RestorePoses(*entry, bare)
                         : FindPoses(job, prepared, extended ? &extended->poses : nullptr));

  posed.capture.format = "photos, posed by splatkiln";
  found.summary = posed.summary;
  found.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  job.Info(posing::Headline(found.summary) + (entry ? ", in an earlier job" : ""));
  for (const std::string& warning : posing::Warnings(found.summary)) job.Warn(warning);
  SetPosingMetrics(job, found.summary);
  found.files = std::async(
      std::launch::async,
      [=, &job, model = posed.capture.reconstruction,
       summary = found.summary]() -> absl::StatusOr<NamedFiles> {
        ASSIGN_OR_RETURN(NamedFiles files, posing::ResultFiles(model, summary));
        const absl::Status cached =
            FindOrMake(key, cache,
                       [&](const fs::path& folder) -> absl::StatusOr<std::vector<std::string>> {
                         RETURN_IF_ERROR(WriteFiles(folder, files));
                         RETURN_IF_ERROR(WriteFiles(folder, posing::CacheFiles(model, summary)));
                         return std::vector<std::string>();
                       })
                .status();
        if (!cached.ok()) job.Info(absl::StrCat("the poses are not cached: ", cached.message()));
        return files;
      });
  return std::move(posed.capture);
}

absl::StatusOr<std::optional<Capture>> ReadPosesOfJobModel(Job& job) {
  ASSIGN_OR_RETURN(const InputPath model, job.Input("model"));
  fs::path result = IsFolder(model.path) ? model.path : model.path.parent_path();
  if (const fs::path cameras = FindCameras(model.path); !cameras.empty())
    result = cameras.parent_path();  // Above a snapshot.
  const fs::path poses = PosesOfResultIn(result);
  if (poses.empty()) return std::nullopt;
  return posing::PosesOfResult(CaptureFiles(model.root), result, poses);
}

absl::StatusOr<Capture> PoseForJobModel(Job& job, const PreparedCapture& prepared) {
  ASSIGN_OR_RETURN(std::optional<Capture> own, ReadPosesOfJobModel(job));
  if (own && posing::FindPhotosOf(*prepared.bare, *own)) return *std::move(own);
  job.Warn(
      "The model has no sparse/0 beside it, so the photos were posed for it. That gives its frame "
      "only if it was trained on just these photos. Otherwise give its result's folder.");
  FoundPoses found;
  return PoseJobPhotos(job, prepared, found);
}

}  // namespace splatkiln
