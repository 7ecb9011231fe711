// The poses of a finished result, to which further photos are added.
#pragma once

#include "core/capture/sources/bare_photos.h"
#include "core/posing/lens_guess.h"
#include "core/posing/summary.h"

namespace splatkiln::posing {

struct EarlierPoses {
  // Without points. A photo's id is its index among the bare photos.
  Reconstruction posed;
  std::vector<std::string> missing;  // The result's photos that are not among those.
  std::optional<Georeference> georeference;
};

// The files that ReadEarlierPoses depends on. `result` is a result's folder, or the sparse/ in it.
std::vector<fs::path> FilesOfEarlierPoses(const fs::path& result);

// Photos are known by their names, and may since have moved into one subfolder.
absl::StatusOr<EarlierPoses> ReadEarlierPoses(const CaptureFiles& files, const fs::path& result,
                                              const BarePhotos& bare);

// Gives the earlier photos their poses and lenses in `guess`, and starts the other photos of their
// cameras from those lenses. Moves keypoints to make up for what the mapper's lenses lack.
absl::Status HoldEarlierPoses(const Reconstruction& earlier, absl::Span<const PhotoInput> inputs,
                              LensGuess& guess, MatchedPhotos& matched);

// Puts their very lenses and poses back into what was found.
void RestoreEarlierPoses(const Reconstruction& earlier, Reconstruction& found);

}  // namespace splatkiln::posing
