#include "core/cpu/backend.h"

#include <sched.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/backend/memory_estimate.h"
#include "core/capture/photos_ahead.h"
#include "core/cpu/mesh/fuser.h"
#include "core/cpu/posing/feature_device.h"
#include "core/cpu/raster/binning.h"
#include "core/cpu/raster/blending.h"
#include "core/cpu/raster/sorted_blending.h"
#include "core/cpu/raster/surface_blending.h"
#include "core/cpu/train/image_loss.h"
#include "core/cpu/train/refinement.h"
#include "core/cpu/train/update.h"

namespace splatkiln {
namespace cpu {
namespace {

// Most of the machine's memory, or of the container's; the rest is for photos and exports. What is
// free at the moment would differ from run to run, and the result with it.
size_t DefaultMemoryLimit() { return HostMemoryLimit() / 4 * 3; }

// Prices a session's arrays before they are allocated, since the kernel would sooner kill the
// process than refuse them.
class MemoryBudget {
 public:
  MemoryBudget(int sh_degree, const SessionOptions& options)
      : limit_(options.memory_limit > 0 ? options.memory_limit : DefaultMemoryLimit()),
        // Refining holds one array twice, and the largest is about half of the whole.
        prices_{.gaussian = BytesPerGaussian(sh_degree, options) * 3 / 2 + sizeof(BinnedSplat),
                .pixel = kPerPixel,
                .pair = sizeof(TileEntry) + Blender::kBytesPerPair,
                .pairs_per_gaussian = 4} {
    if (options.fits_surfaces) {
      prices_.gaussian += SurfaceBlender::kBytesPerGaussian;
      prices_.pixel += SurfaceBlender::kBytesPerPixel;
      prices_.pair += SurfaceBlender::kBytesPerPair;
    }
    for (const View& view : options.views) {
      pixels_ = std::max(pixels_, size_t(view.camera.width) * view.camera.height);
    }
  }

  absl::Status Claim(size_t gaussians, size_t pixels, size_t pairs) {
    const size_t bytes = prices_.Bytes(gaussians, std::max(pixels, pixels_), pairs);
    if (bytes > limit_ || pairs > UINT32_MAX) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "%d Gaussians at this resolution need %d MiB of memory, but the limit is %d MiB. Lower "
          "--resolution or --max-gaussians, or allow more memory.",
          gaussians, CeilDiv(bytes, kMebibyte), limit_ / kMebibyte));
    }
    pixels_ = std::max(pixels, pixels_);
    pairs_ = std::max(pairs, pairs_);
    peak_ = std::max(peak_, bytes);
    return absl::OkStatus();
  }

  // Leaves room for the busiest view so far to gain a few pairs with each Gaussian.
  int64_t MaxGaussians() const {
    return prices_.MaxGaussians(limit_, pairs_ * prices_.pair, pixels_);
  }

  size_t peak() const { return peak_; }

 private:
  static constexpr size_t kMebibyte = 1 << 20;
  static constexpr size_t kPerPixel =
      (sizeof(BlendedImage) / sizeof(Plane) + ImageLoss::kPlanes) * sizeof(float) +
      sizeof(BlendedTile) / Square<size_t>(kTileSide);

  size_t limit_;
  MemoryPrices prices_;
  size_t pixels_ = 0, pairs_ = 0, peak_ = 0;  // The most so far.
};

class CpuSession final : public Session {
 public:
  CpuSession(const Checkpoint& state, const SessionOptions& options, const MemoryBudget& budget)
      : options_(options), budget_(budget), parameters_(LoadParameters(state, options)) {}

  absl::StatusOr<float> Run(absl::Span<const Step> steps) override {
    double total = 0;
    std::vector<const View*> views;
    for (const Step& step : steps) {
      views.push_back(&options_.views[step.view]);
      if (step.surface.HasPatches()) views.push_back(&options_.views[step.surface.neighbor]);
    }
    PhotosAhead ahead(std::move(views));
    for (const Step& step : steps) {
      ASSIGN_OR_RETURN(const HeldPhoto pixels, ahead.Take(options_.views[step.view]));
      const Photo& photo = *pixels;
      RETURN_IF_ERROR(Bin(step.viewpoint, step.sh_degree));
      if (step.sorts_in_tiles) SortInTiles(parameters_, step.viewpoint, bins_);
      const BlendedImage& image = Blend(step.viewpoint, {step.background}, BytesOf(photo));
      total += loss_.Differentiate(image.color, photo, step);
      blender_.Backward(bins_, step.background, loss_.gradients());
      if (step.surface.applies) {
        ASSIGN_OR_RETURN(
            const HeldPhoto neighbor,
            step.surface.HasPatches() ? ahead.Take(options_.views[step.surface.neighbor]) : pixels);
        surface_.Differentiate(parameters_, step, photo, *neighbor, bins_);
      }
      UpdateParameters(step, options_.optimizer, bins_, blender_, surface_, parameters_);
    }
    return steps.empty() ? 0 : float(total / double(steps.size()));
  }

  absl::Status Refine(const RefineRule& rule) override {
    RefineParameters(rule, parameters_);
    FindSmoothing(options_, parameters_);
    return budget_.Claim(parameters_.size(), 0, 0);
  }

  absl::StatusOr<Frame> Render(const Viewpoint<float>& viewpoint,
                               const RenderOptions& options) override {
    RETURN_IF_ERROR(Bin(viewpoint, parameters_.sh_degree));
    Frame frame = {viewpoint.camera.width, viewpoint.camera.height};
    const bool color_by_center = options.color && !options.sort_by_pixel;
    if (color_by_center || options.depth_and_alpha) {
      const BlendedImage& image = Blend(viewpoint, options);
      if (color_by_center) frame.color.reserve(size_t(frame.width) * frame.height);
      for (int y = 0; y < frame.height; ++y) {
        for (int x = 0; color_by_center && x < frame.width; ++x)
          frame.color.push_back({image.color[0][y][x], image.color[1][y][x], image.color[2][y][x]});
        if (!options.depth_and_alpha) continue;
        frame.alpha.insert(frame.alpha.end(), image.alpha[y], image.alpha[y] + frame.width);
        frame.depth.insert(frame.depth.end(), image.depth[y], image.depth[y] + frame.width);
      }
    }
    if (options.surface || options.normals) {
      for (const SurfacePixel<float>& pixel : surface_.Forward(parameters_, viewpoint, bins_)) {
        if (options.surface) frame.surface_depth.push_back(pixel.SurfaceDepth());
        if (options.normals) frame.normal.push_back(pixel.FacingNormal());
      }
    }
    // Last, since it reorders the lists.
    if (options.color && options.sort_by_pixel)
      frame.color = BlendSortedByPixel(parameters_, viewpoint, bins_, options.background);
    return frame;
  }

  absl::StatusOr<Score> Compare(const Viewpoint<float>& viewpoint, const Photo& photo,
                                Vec3f background) override {
    RETURN_IF_ERROR(Bin(viewpoint, parameters_.sh_degree));
    return loss_.Compare(Blend(viewpoint, {background}).color, photo, background);
  }

  absl::StatusOr<Model> DownloadModel() override { return ToModel(parameters_); }
  absl::StatusOr<Checkpoint> DownloadCheckpoint() override { return ToCheckpoint(parameters_); }

  SessionStatus status() const override {
    return {int64_t(parameters_.size()), budget_.MaxGaussians(), budget_.peak(), budget_.peak()};
  }

 private:
  absl::Status Bin(const Viewpoint<float>& viewpoint, int sh_degree) {
    const size_t pixels = size_t(viewpoint.camera.width) * viewpoint.camera.height;
    RETURN_IF_ERROR(budget_.Claim(parameters_.size(), pixels, 0));
    const size_t pairs = bins_.Project(parameters_, viewpoint, sh_degree);
    RETURN_IF_ERROR(budget_.Claim(parameters_.size(), 0, pairs));
    bins_.Fill();
    return absl::OkStatus();
  }

  const BlendedImage& Blend(const Viewpoint<float>& viewpoint, const RenderOptions& options,
                            const PhotoBytes& photo = {}) {
    return blender_.Forward(bins_, viewpoint.camera.width, viewpoint.camera.height, options, photo);
  }

  SessionOptions options_;
  MemoryBudget budget_;
  Parameters parameters_;
  Bins bins_;
  Blender blender_;
  SurfaceBlender surface_;
  ImageLoss loss_;
};

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return "cpu"; }

  std::string device() const override {
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof(cores), &cores);
    return absl::StrFormat("%d-thread CPU", CPU_COUNT(&cores));
  }

  absl::StatusOr<std::unique_ptr<FeatureDevice>> OpenFeatures(size_t /*memory_limit*/) override {
    return OpenFeatureDevice();
  }

  std::unique_ptr<Fuser> OpenFuser() override { return MakeFuser(); }

  absl::StatusOr<std::unique_ptr<Session>> Open(const Checkpoint& state,
                                                const SessionOptions& options) override {
    const size_t count = state.values.size();
    for (const size_t size :
         {state.first_moments.size(), state.second_moments.size(), state.statistics.size()}) {
      if (size != 0 && size != count) {
        return absl::InvalidArgumentError("The checkpoint's arrays differ in length.");
      }
    }
    MemoryBudget budget(state.values.sh_degree, options);
    RETURN_IF_ERROR(budget.Claim(count, 0, 0));
    return std::make_unique<CpuSession>(state, options, budget);
  }
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> OpenCpuBackend() { return std::make_unique<cpu::CpuBackend>(); }

}  // namespace splatkiln
