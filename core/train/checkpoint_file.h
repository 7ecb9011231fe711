// Checkpoints on disk. Little-endian:
//
//   "splatkiln ckpt\n\0", u64 version, sections, u64 XXH3 of all that comes before
//
// A section is a u64 count of bytes, then those bytes. In order: the step; the knobs' names, each
// ended by a newline; their values; the values, first moments and second moments, each as SH
// degree, antialiasing, offset and the model's five arrays; the size of one Gaussian's statistics;
// the statistics. Version 2 goes on with the capture's unit and its views' marks, the calibration,
// the seconds and the scores. Version 3 adds the views' looks, and 4 whether their turns may lag.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend/checkpoint.h"
#include "core/backend/renderer.h"
#include "core/recipe/recipe.h"
#include "core/train/capture_mark.h"

namespace splatkiln {

constexpr uint64_t kCheckpointVersion = 4;

struct ScoreAtStep {
  int64_t step;
  Score score;
};

struct CheckpointFile {
  // The whole recipe, so that a run keeps its schedule even if a release retunes the preset.
  Knobs knobs;
  Checkpoint state;

  // Version 1 has none of these.
  CaptureMark capture;
  std::string calibration;  // For ApplyReleasedCalibration, where an earlier release began the job.
  double seconds = 0;       // Spent training, by all attempts.
  std::vector<ScoreAtStep> tests;
};

absl::Status WriteCheckpoint(const CheckpointFile& checkpoint, const std::filesystem::path& path);

// DATA_LOSS: the file is damaged. FAILED_PRECONDITION: a later release wrote it.
absl::StatusOr<CheckpointFile> ReadCheckpoint(const std::filesystem::path& path);

}  // namespace splatkiln
