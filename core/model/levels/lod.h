// PlayCanvas's streamed SOG: lod-meta.json, with a tree of boxes, and folders of unzipped .sog
// files. Each leaf of the tree has a run of Gaussians in one file of each level. Level 0 is the
// model, and each further one has half as many.
#pragma once

#include <filesystem>
#include <functional>

#include "absl/status/statusor.h"
#include "common/streamed_model.h"
#include "core/model/cameras.h"
#include "core/model/model.h"

namespace splatkiln {

struct LodOptions {
  size_t leaf = 1 << 15;      // Gaussians of level 0. A power of two.
  size_t file = 1 << 18;      // Gaussians at which a file is full.
  size_t coarsest = 200'000;  // The most in the last level, which a viewer loads before it draws.
  // Told the share that is done. An error ends the writing.
  std::function<absl::Status(double)> on_progress = [](double) { return absl::OkStatus(); };
};

// Holds only a few files in memory at a time, and writes lod-meta.json last. `cameras` are as for
// WriteModel.
absl::Status WriteLod(const Model& model, const std::vector<NamedCamera>& cameras,
                      const std::filesystem::path& folder, const LodOptions& options = {});

}  // namespace splatkiln
