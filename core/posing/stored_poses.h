// Found poses as files: for a result's folder, and for the cache.
#pragma once

#include "core/capture/writers/pose_files.h"
#include "core/model/edits.h"
#include "core/posing/pose_capture.h"

namespace splatkiln::posing {

// sparse/0, and georeference.json if there is one.
absl::StatusOr<NamedFiles> ResultFiles(const Reconstruction& found, const Summary& summary);

// What RestorePoses needs beside those.
NamedFiles CacheFiles(const Reconstruction& found, const Summary& summary);

// What PoseCapture gave for `bare`, from a folder with both sets of files.
absl::StatusOr<PosedCapture> RestorePoses(const fs::path& folder, const BarePhotos& bare);

// The poses that a result in `folder` has, if it has any.
absl::StatusOr<std::optional<Capture>> PosesOfResult(const CaptureFiles& files,
                                                     const fs::path& folder,
                                                     const fs::path& model = "sparse/0");

// Gives the capture's photos those files of `bare` that have their names. False if none has.
bool FindPhotosOf(const BarePhotos& bare, Capture& capture);

// Takes the poses in a result's folder, if it has any, to where the job has placed its model.
// PosesOfResult takes them back.
absl::Status MovePosesOfResult(const fs::path& folder, const splatkiln::Similarity& placement);

}  // namespace splatkiln::posing
