// From bare photos to a capture. docs/posing.md describes the stages.
#pragma once

#include "core/capture/sources/bare_photos.h"
#include "core/posing/photo_features.h"
#include "core/posing/summary.h"

namespace splatkiln::posing {

struct EarlierPoses;

struct PosingOptions {
  OpenDevice open_device;
  std::function<void()> close_device;  // The rest runs on the host. May be empty, as may the next.
  // Told how many bytes posing will take, before any photo is decoded. It may wait for room.
  std::function<absl::Status(uint64_t)> reserve_memory;
  // If set, these keep their poses, and so the frame, and the other photos are added to them.
  const EarlierPoses* earlier = nullptr;
};

struct PosedCapture {
  Capture capture;  // With tracks, and with the decoded photos if they fit in memory easily.
  Summary summary;
};

// Returns whether there is room to keep the decoded photos too. The inputs need their sizes.
absl::StatusOr<bool> ReserveForPosing(const CaptureFiles& files, const Capture& capture,
                                      const PosingOptions& options);

// The same photos give the same poses on one kind of device, on any number of threads.
// INVALID_ARGUMENT, with the cause, for photos that cannot be posed.
absl::StatusOr<PosedCapture> PoseCapture(const CaptureFiles& files, const BarePhotos& bare,
                                         const PosingOptions& options, Watch& watch);

}  // namespace splatkiln::posing
