// report.html: one self-contained page that says whether a job went well.
//
//   Report report{.name = ...};
//   after each Advance:   RecordProgress({step, loss, gaussians}, total, renderer, scene, bg,
//   report) after training:       report.evaluation = Evaluate(renderer, scene.test, bg)
//                         DrawReportPictures(renderer, scene, bg, report)
//   off the GPU:          WriteReport(report, folder / "report.html")
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "core/backend/renderer.h"
#include "core/capture/scene.h"
#include "core/results/evaluate/evaluation.h"

namespace splatkiln {

struct TrainingSample {
  int step = 0;
  float loss = 0;
  size_t gaussians = 0;
};

struct PsnrSample {
  int step = 0;
  double psnr = 0;
};

struct Comparison {
  std::string rank;  // Such as "Best".
  ViewScore view;
  Photo render, photo;
};

struct Report {
  // The caller's part. Every string is shown as text.
  std::string name;
  std::string version;
  std::string device;
  size_t gaussians = 0;
  size_t max_gaussians = 0;  // The cap that the user set, or 0.
  size_t peak_memory_bytes = 0;
  std::vector<std::pair<std::string, double>> stage_seconds;
  std::vector<std::pair<std::string, std::string>> options;
  std::vector<std::pair<std::string, std::string>> posing;  // Empty where poses were given.
  std::vector<std::string> warnings;
  Evaluation evaluation;              // Of the held-out photos.
  std::vector<PsnrSample> test_psnr;  // Means over all held-out photos, taken while training.

  std::vector<std::pair<std::string, Photo>> mesh_views;  // With their captions.

  // RecordProgress's part.
  std::vector<TrainingSample> history;
  std::vector<PsnrSample> probe_psnr;

  // DrawReportPictures's part.
  size_t training_photos = 0;
  Evaluation fit;  // Of a few training photos.
  std::vector<Comparison> comparisons;
  std::vector<std::pair<std::string, Photo>> novel_views;
};

// Adds a point to the curves. At most twenty times a run it also scores two photos.
absl::Status RecordProgress(const TrainingSample& sample, int total_steps, Renderer& renderer,
                            const Scene& scene, Vec3f background, Report& report);

// All that needs the renderer. Set report.evaluation first.
absl::Status DrawReportPictures(Renderer& renderer, const Scene& scene, Vec3f background,
                                Report& report);

absl::Status WriteReport(const Report& report, const std::filesystem::path& path);

}  // namespace splatkiln
