#pragma once

#include <filesystem>
#include <future>
#include <set>

#include "absl/time/time.h"
#include "core/model/formats/codecs.h"
#include "core/results/report/report.h"
#include "core/results/viewer/page.h"
#include "core/train/trainer.h"
#include "worker/arrangement.h"
#include "worker/job.h"
#include "worker/metrics_json.h"

namespace splatkiln {

// What a reconstruction yields besides its model: scores and snapshots on the way, the preview,
// the exports and the report. One that cannot be written costs a warning, and never the model.
class TrainingOutputs {
 public:
  TrainingOutputs(Job& job, const Scene& scene, JobMetrics& metrics)
      : job_(job), scene_(scene), metrics_(metrics) {}

  // Before training, once `metrics` has the resumed step and the scores up to it.
  absl::Status Start(int total_steps);
  // The step that Advance must not pass.
  int NextPause() const { return pauses_.empty() ? INT32_MAX : *pauses_.begin(); }
  absl::Status AfterAdvance(Trainer& trainer, const Progress& progress);
  // For a model that earlier stages trained.
  void UseLooks(std::vector<Look> looks) { looks_ = std::move(looks); }
  // Cuts the trained model out, stands it upright and scales it, if the job asks for that.
  absl::Status Arrange(Model& model);
  // Begins what takes long and needs neither the device nor the disk. `model` must outlive this.
  void PrepareExports(const Model& model);
  // After the evaluation.
  absl::Status DrawPictures(Renderer& renderer);

  // Whether the exports or the mesh need it. The job then keeps it: one that queued for it again
  // would count as not begun, and could be given to another worker.
  bool NeedDevice() const;

  // The last of these needs no scene. `options` are the resolved ones.
  absl::Status WriteCamerasAndPlacement(const Model& model);
  // Once the poses are in the result's folder.
  absl::Status WriteExports(const Model& model, int steps);
  // If the job asks for one.
  absl::Status WriteMesh(const Model& model);
  absl::Status WriteReportPage(const v1::JobOptions& options);

 private:
  absl::Status RenewPreview(Renderer& renderer, bool is_last);
  std::filesystem::path SnapshotFolder(int attempt) const;
  absl::Status PublishSnapshot(int step);
  absl::Status MoveSnapshots();
  Presentation Presented() const;
  absl::Status WriteExport(const Model& model, int steps, const std::string& format);

  Job& job_;
  const Scene& scene_;
  JobMetrics& metrics_;
  std::set<int> tests_, saves_, pauses_;
  absl::Time next_preview_ = absl::InfinitePast();
  std::future<absl::Status> writing_preview_;
  Report report_;
  Arrangement arrangement_;
  std::vector<Look> looks_;  // Once training has ended.
  std::vector<std::string> sog_warnings_;
  std::future<absl::StatusOr<Encoded>> sog_;  // After what it writes to, so that it ends first.
};

}  // namespace splatkiln
