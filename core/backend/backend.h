// The seam between the training loop and the hardware. Everything here is in the training frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/backend/checkpoint.h"
#include "core/backend/renderer.h"
#include "core/capture/scene.h"
#include "core/math/adam.h"
#include "core/math/density.h"
#include "core/math/look.h"
#include "core/math/projection.h"
#include "core/math/surface_rule.h"

namespace splatkiln {

// One iteration: render, loss, backward pass, update.
struct Step {
  int view;  // An index into SessionOptions::views, of which only the photo is read.
  Viewpoint<float> viewpoint;  // No larger than the photo.
  Vec3f background;
  int sh_degree;  // Higher bands are neither read nor changed.
  float ssim_weight;
  bool escapes_clamps;  // The `escapes` of ColorClampBackward and MakeResidual.
  AdamRule adam;
  bool gather_statistics;
  ScoreRule score;
  SurfaceRule surface;  // Its terms steer the update, but are no part of the loss that Run returns.
  const Look* look = nullptr;   // The photo's, if it has one. Read only during Run.
  bool sorts_in_tiles = false;  // By DepthInTile (core/math/pixel_order.h), and not by centres.
};

struct SessionOptions {
  absl::Span<const View> views;  // They outlive the session. Empty for one that only renders.
  Optimizer optimizer = Optimizer::kCompact;
  int64_t expected_gaussians = 0;  // Room to set aside at the start; more is found when needed.
  size_t memory_limit = 0;         // Bytes of the device. 0: as much as is free.
  // With these, a session that trains draws each Gaussian Smoothed (core/math/smoothing.h). It
  // finds the variances when it opens and when it refines. Downloads are not smoothed.
  std::vector<Viewpoint<float>> smoothing_views;
  bool fits_surfaces = false;  // Whether any step's SurfaceRule may apply.
};

struct SessionStatus {
  int64_t gaussians;
  int64_t max_gaussians;     // As many as memory allows.
  size_t peak_memory_bytes;  // On a GPU, of the whole card.
  size_t peak_own_bytes;     // What SessionOptions::memory_limit bounds.
  // Where the device can outrun the decoding of photos on demand: how many of the latest photos it
  // still holds, and the seconds that a step of the last Run took once its photo was there.
  int latest_photos = 0;
  double step_seconds = 0;
};

// One model on the device.
class Session {
 public:
  virtual ~Session() = default;

  // Runs the steps in order, and returns their mean loss once they are done.
  virtual absl::StatusOr<float> Run(absl::Span<const Step> steps) = 0;
  // A hint of the steps that will follow the next Run, so that their photos are decoded in time.
  virtual void Foresee(absl::Span<const Step> /*later*/) {}
  // Prunes, grows and reorders as core/math/density.h lays out.
  virtual absl::Status Refine(const RefineRule& rule) = 0;

  // These two follow Renderer's contract, and use all of the model's SH bands.
  virtual absl::StatusOr<Frame> Render(const Viewpoint<float>& viewpoint,
                                       const RenderOptions& options) = 0;
  virtual absl::StatusOr<Score> Compare(const Viewpoint<float>& viewpoint, const Photo& photo,
                                        Vec3f background) = 0;

  virtual absl::StatusOr<Model> DownloadModel() = 0;
  virtual absl::StatusOr<Checkpoint> DownloadCheckpoint() = 0;  // The caller sets its `step`.
  virtual SessionStatus status() const = 0;
};

class FeatureDevice;
class Fuser;

// A device, ready for work. It outlives its sessions; each of them may run on a thread of its own.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;    // "cuda" or "cpu".
  virtual std::string device() const = 0;  // For people, such as "NVIDIA H200".
  virtual absl::StatusOr<std::unique_ptr<Session>> Open(const Checkpoint& state,
                                                        const SessionOptions& options) = 0;
  // For posing. `memory_limit` is as in SessionOptions.
  virtual absl::StatusOr<std::unique_ptr<FeatureDevice>> OpenFeatures(size_t memory_limit) = 0;
  // For meshing.
  virtual std::unique_ptr<Fuser> OpenFuser() = 0;
};

}  // namespace splatkiln
