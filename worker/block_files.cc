#include "worker/block_files.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/atomic_file.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/json.h"
#include "core/posing/stored_poses.h"
#include "worker/given_poses.h"

namespace splatkiln {
namespace {

constexpr const char* kTrained = "trained";
constexpr const char* kWarnings = "warnings";
constexpr const char* kPeakMemory = "peak-memory";
constexpr const char* kBlocks = "blocks.json";
constexpr const char* kPhotos = "photos";
constexpr const char* kPreparing = "preparing.json";
constexpr const char* kPoses = "poses";  // A folder of the files that the job's result will have.
constexpr const char* kPosing = "posing.json";

// No name or message holds a NUL.
absl::Status WriteList(const std::vector<std::string>& list, const fs::path& path) {
  return WriteFileAtomically(path, {absl::StrJoin(list, std::string(1, '\0'))});
}

absl::StatusOr<std::vector<std::string>> ReadList(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path));
  return std::vector<std::string>(absl::StrSplit(text, '\0', absl::SkipEmpty()));
}

absl::StatusOr<PhaseSeconds> ReadPhases(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::string json, ReadWholeFile(path));
  return ReadJson(json, "a stage's times", "Retry the job.",
                  [](const Json& parsed) -> absl::StatusOr<PhaseSeconds> {
                    return parsed.get<PhaseSeconds>();
                  });
}

absl::StatusOr<NamedFiles> ReadFilesBelow(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> names, FilesBelow(folder));
  NamedFiles files;
  for (const fs::path& name : names) {
    ASSIGN_OR_RETURN(files[name], ReadWholeFile(folder / name));
  }
  return files;
}

}  // namespace

absl::Status WriteStageResult(const StageResult& result, const fs::path& folder) {
  RETURN_IF_ERROR(WriteList(result.warnings, folder / kWarnings));
  RETURN_IF_ERROR(
      WriteFileAtomically(folder / kPeakMemory, {absl::StrCat(result.peak_memory_bytes)}));
  return WriteCheckpoint(result.trained, folder / kTrained);
}

absl::StatusOr<StageResult> ReadStageResult(const fs::path& folder) {
  StageResult result;
  ASSIGN_OR_RETURN(result.warnings, ReadList(folder / kWarnings));
  ASSIGN_OR_RETURN(const std::string peak, ReadWholeFile(folder / kPeakMemory));
  if (!absl::SimpleAtoi(peak, &result.peak_memory_bytes))
    return absl::DataLossError("a stage's figures are damaged");
  ASSIGN_OR_RETURN(result.trained, ReadCheckpoint(folder / kTrained));
  return result;
}

absl::Status WriteBlockPlan(const BlockPlan& plan, FoundPoses& poses, const fs::path& folder) {
  if (poses.files.valid()) RETURN_IF_ERROR(poses.WriteInto(folder / kPoses));
  if (poses)
    RETURN_IF_ERROR(WriteFileAtomically(folder / kPosing, {posing::ToJson(poses.summary)}));
  RETURN_IF_ERROR(WriteList(plan.photos, folder / kPhotos));
  RETURN_IF_ERROR(WriteFileAtomically(folder / kBlocks, {EncodeBlocks(plan.blocks)}));
  RETURN_IF_ERROR(WriteFileAtomically(folder / kPreparing, {JsonText(plan.preparing)}));
  return WriteStageResult(plan.coarse, folder);
}

absl::StatusOr<BlockPlan> ReadBlockPlan(const fs::path& folder) {
  BlockPlan plan;
  ASSIGN_OR_RETURN(plan.coarse, ReadStageResult(folder));
  ASSIGN_OR_RETURN(plan.photos, ReadList(folder / kPhotos));
  ASSIGN_OR_RETURN(const std::string json, ReadWholeFile(folder / kBlocks));
  ASSIGN_OR_RETURN(plan.blocks, DecodeBlocks(json));
  ASSIGN_OR_RETURN(plan.preparing, ReadPhases(folder / kPreparing));
  return plan;
}

absl::StatusOr<Scene> LoadPlannedScene(const fs::path& folder, const PreparedCapture& capture,
                                       const LoadOptions& options) {
  ASSIGN_OR_RETURN(std::optional<Capture> own,
                   posing::PosesOfResult(CaptureFiles(), folder / kPoses));
  if (capture.bare) {
    if (own && posing::FindPhotosOf(*capture.bare, *own))
      return SceneOfCapture(*std::move(own), options);
    return absl::NotFoundError("the poses that were found are not of these photos");
  }
  if (!own) return LoadScene(capture.path, options);
  ASSIGN_OR_RETURN(Capture adjusted, ReadWithPosesOf(*own, capture, options));
  return SceneOfCapture(std::move(adjusted), options);
}

absl::StatusOr<FoundPoses> ReadPlannedPoses(const fs::path& folder) {
  FoundPoses poses;
  if (Exists(folder / kPoses))
    poses.files = std::async(std::launch::deferred, ReadFilesBelow, folder / kPoses);
  if (Exists(folder / kPosing)) {
    ASSIGN_OR_RETURN(const std::string json, ReadWholeFile(folder / kPosing));
    ASSIGN_OR_RETURN(poses.summary, posing::ParseSummary(json));
  }
  return poses;
}

}  // namespace splatkiln
