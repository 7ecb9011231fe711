// From photo files to features, decoding each photo once.
#pragma once

#include "core/capture/capture.h"
#include "core/image/exif.h"
#include "core/posing/features/features.h"
#include "core/posing/features/watch.h"

namespace splatkiln::posing {

// Gives the device, once the work that needs none is done.
using OpenDevice = std::function<absl::StatusOr<FeatureDevice*>()>;

// Sets each input's size, from the header of its file.
absl::StatusOr<std::vector<ExifTags>> ReadHeaders(const CaptureFiles& files, const Watch& watch,
                                                  std::vector<PhotoInput>& inputs);

// At most what keeping the decoded photos takes.
uint64_t BytesToKeep(absl::Span<const PhotoInput> inputs);

// At most what the photos take that the threads have in hand.
uint64_t BytesInFlight(absl::Span<const PhotoInput> inputs);

// In the pixels of FeatureSize. With `keep`, the decoded photos stay in `inputs`, for training.
// A Backdrop gives none, and `backdrop_share` is set if there is one.
absl::StatusOr<std::vector<Features>> FindPhotoFeatures(const CaptureFiles& files,
                                                        const OpenDevice& open_device, bool keep,
                                                        Watch& watch,
                                                        std::vector<PhotoInput>& inputs,
                                                        double* backdrop_share = nullptr);

}  // namespace splatkiln::posing
