// From the file of one photo to the pixels of its views, at once or when they are wanted.
#pragma once

#include <memory>
#include <vector>

#include "core/capture/views/view_batches.h"
#include "core/capture/views/view_cutter.h"

namespace splatkiln {

// Serves the photos of one batch, from any thread.
class BatchReader : public std::enable_shared_from_this<BatchReader> {
 public:
  // Looks at the decoded pixels that the capture holds, and keeps nothing of it.
  BatchReader(CaptureFiles files, const Capture& capture, const ViewBatch& batch,
              MaskMeaning masks);

  // The whole photo, reduced and masked. Takes the input's decoded pixels, if they will do.
  absl::StatusOr<Photo> Read(const Lens& lens, PhotoInput& input) const;

  // A cutter's tables are several times a photo's size. Without them, each Cut makes its own.
  void MakeCutters();
  void DropCutters() { cutters_.clear(); }
  // Each of the plan's views, from what Read gave.
  std::vector<Photo> Cut(Photo photo, Sampling sampling) const;

  // Leaves a thumbnail in place of the photo of `view`, which is the plan's view `face`, and gives
  // it a source that reads `input` again.
  void DecodeOnDemand(const Lens& lens, const PhotoInput& input, size_t face, Sampling sampling,
                      View& view) const;

 private:
  ViewCutter CutterOf(size_t face) const;
  Photo CutFace(const Photo& photo, size_t face, Sampling sampling) const;

  const CaptureFiles files_;
  const ViewPlan plan_;
  const MaskMeaning masks_;
  const PhotoSize size_;  // Of what Read gives.
  std::vector<ViewCutter> cutters_;
};

}  // namespace splatkiln
