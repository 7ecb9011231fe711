// Queues the stages of steps and frames, and keeps their buffers large enough.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/math/loss.h"
#include "cuda/raster/raster_memory.cuh"
#include "cuda/raster/stages.cuh"
#include "cuda/train/byte_download.cuh"
#include "cuda/train/depth_download.cuh"
#include "cuda/train/device_model.cuh"
#include "cuda/train/memory_prices.h"
#include "cuda/train/photo_cache.cuh"
#include "cuda/train/session.cuh"
#include "cuda/train/stage_timer.cuh"

namespace splatkiln::gpu {
namespace {

// A first guess at a frame's candidates. An overflow corrects it.
constexpr size_t kCandidatesPerGaussian = 2;
constexpr size_t kCandidatesPerTile = 128;
constexpr double kCandidateHeadroom = 1.25;

static_assert(kCudaRasterBytesPerGaussian ==
              sizeof(SplatRecord) + sizeof(GradientRecord) + sizeof(uint32_t) + sizeof(LargeSplat));

class CudaSession final : public Session {
 public:
  CudaSession(int device, Stream stream, const Queue& queue, CudaProfile* profile, int sh_degree,
              const SessionOptions& options)
      : device_(device),
        stream_(std::move(stream)),
        queue_(queue),
        profile_(profile),
        prices_(CudaMemoryPrices(sh_degree, options.optimizer, !options.views.empty(),
                                 !options.smoothing_views.empty())),
        model_(queue, budget_, sh_degree, options),
        photos_(options.views, budget_),
        raster_(queue.stream, budget_, !options.views.empty()),
        timer_(profile, queue.stream),
        fits_surfaces_(options.fits_surfaces),
        needs_facets_(options.fits_surfaces) {
    if (!fits_surfaces_) return;
    prices_.gaussian += kSurfaceBytesPerGaussian;
    prices_.pixel += kSurfaceBytesPerPixel;
  }

  absl::Status Start(const Checkpoint& state, const SessionOptions& options) {
    ASSIGN_OR_RETURN(budget_.limit, RoomOnCard(options.memory_limit));
    for (const View& view : options.views) RETURN_IF_ERROR(Admit(view.camera.As<float>()));
    // Photos can be streamed, so they give way to a model of known size.
    const size_t planned =
        prices_.Planned(options.expected_gaussians, tiles_ * kTileSide * kTileSide);
    const size_t spare = budget_.limit - std::min(budget_.limit, planned);
    RETURN_IF_ERROR(photos_.Reset(std::min(spare, budget_.limit / 3)));
    photo_share_ = photos_.bytes();

    const size_t capacity = std::max({int64_t{1}, int64_t(state.values.size()),
                                      std::min(options.expected_gaussians, MaxGaussians())});
    candidates_ = profile_ != nullptr && profile_->initial_pairs > 0
                      ? profile_->initial_pairs
                      : capacity * kCandidatesPerGaussian + tiles_ * kCandidatesPerTile;
    return WithRoom([&] { return model_.Upload(state, capacity, raster_.scratch()); });
  }

  absl::StatusOr<float> Run(absl::Span<const Step> steps) override {
    if (steps.empty()) return 0;
    needs_facets_ |= std::ranges::any_of(steps, &Step::sorts_in_tiles);
    const Step& middle = steps[(steps.size() - 1) / 2];
    const auto enqueue = [&](size_t i) {
      photos_.Expect(steps.subspan(i));
      return Enqueue(steps[i], {int(i), middle.adam});
    };
    ASSIGN_OR_RETURN(const double loss, RunFrames(steps.size(), enqueue));
    if (model_.planes().optimizer == Optimizer::kDense) {
      CatchUpBands(queue_, model_.planes(), {int(steps.size()), middle.adam},
                   ShDegreeOf(steps.back()), raster_.For(middle.viewpoint.camera));
    }
    return float(loss / double(steps.size()));
  }

  void Foresee(absl::Span<const Step> later) override { photos_.Foresee(later); }

  absl::Status Refine(const RefineRule& rule) override {
    CUDA_TRY(cudaSetDevice(device_));
    return model_.Refine(rule, raster_.scratch(),
                         [&](Allocation allocate) { return WithRoom(allocate); });
  }

  absl::StatusOr<Frame> Render(const Viewpoint<float>& viewpoint,
                               const RenderOptions& options) override {
    Frame frame = {viewpoint.camera.width, viewpoint.camera.height};
    RETURN_IF_ERROR(Admit(viewpoint.camera));
    if (options.depth_and_alpha || options.surface || options.normals)
      RETURN_IF_ERROR(DrawDepths(viewpoint, DepthDownload(options, frame)));
    if (!options.color) return frame;
    RETURN_IF_ERROR(Draw(viewpoint, options));
    if (profile_ != nullptr && profile_->leaves_frames_on_device) return frame;
    if (options.bytes_suffice) {
      frame.rgb.resize(size_t{3} * frame.width * frame.height);
      RETURN_IF_ERROR(
          WithRoom([&] { return raster_.scratch().Reserve(budget_, frame.rgb.size()); }));
      RETURN_IF_ERROR(FetchAsBytes(queue_, image_.data<float4>(), raster_.scratch(), frame.rgb));
      return frame;
    }
    std::vector<float4> pixels(size_t(frame.width) * frame.height);
    RETURN_IF_ERROR(Fetch(queue_.stream, image_.data<float4>(), pixels.size(), pixels.data()));
    frame.color.resize(pixels.size());
    std::ranges::transform(pixels, frame.color.begin(), [](float4 p) {
      return Vec3f{p.x, p.y, p.z};
    });
    return frame;
  }

  absl::StatusOr<Score> Compare(const Viewpoint<float>& viewpoint, const Photo& photo,
                                Vec3f background) override {
    RETURN_IF_ERROR(Draw(viewpoint, {background}));
    const int width = viewpoint.camera.width, height = viewpoint.camera.height;
    char* bytes = nullptr;
    float4* second_image = nullptr;
    ComparisonSums* device_sums = nullptr;
    RETURN_IF_ERROR(WithRoom([&] {
      return Carve(budget_, raster_.scratch(), [&](Carver& carver) {
        carver.Take(bytes, ByteCount(photo));
        carver.Take(second_image, size_t(width) * height);
        carver.Take(device_sums, 1);
      });
    }));
    ComparisonSums sums{};
    RETURN_IF_ERROR(CopyPhoto(photo, bytes, queue_.stream));
    CUDA_TRY(cudaMemsetAsync(device_sums, 0, sizeof(sums), queue_.stream));
    CompareImage(queue_, width, height, image_.data<float4>(), second_image, PhotoAt(photo, bytes),
                 background, device_sums);
    CUDA_TRY(
        cudaMemcpyAsync(&sums, device_sums, sizeof(sums), cudaMemcpyDeviceToHost, queue_.stream));
    RETURN_IF_ERROR(Finish(queue_.stream));
    if (sums.weight == 0) return Score{Psnr(0), 1};
    return Score{Psnr(sums.squared_error / sums.weight), sums.ssim / sums.weight};
  }

  absl::StatusOr<Model> DownloadModel() override {
    CUDA_TRY(cudaSetDevice(device_));
    ASSIGN_OR_RETURN(Checkpoint state,
                     model_.Download(/*with_optimizer=*/false, raster_.scratch()));
    return std::move(state.values);
  }

  absl::StatusOr<Checkpoint> DownloadCheckpoint() override {
    CUDA_TRY(cudaSetDevice(device_));
    return model_.Download(/*with_optimizer=*/true, raster_.scratch());
  }

  SessionStatus status() const override {
    return {model_.planes().count, MaxGaussians(),          budget_.peak_on_card,
            budget_.peak,          photos_.latest_photos(), photos_.step_seconds()};
  }

 private:
  // Never counts on the photos' share, which is the reserve: they can be streamed instead.
  int64_t MaxGaussians() const {
    return prices_.MaxGaussians(budget_.limit, photo_share_, tiles_ * kTileSide * kTileSide);
  }

  absl::Status Admit(const Pinhole<float>& camera) {
    if (std::min(camera.width, camera.height) < 1 ||
        std::max(camera.width, camera.height) > kMaxImageSide) {
      return absl::InvalidArgumentError(
          absl::StrFormat("A picture of %dx%d is outside the limit of 1 to %d pixels a side.",
                          camera.width, camera.height, kMaxImageSide));
    }
    tiles_ = std::max(tiles_, RasterMemory::TileCount(camera));
    return absl::OkStatus();
  }

  // If `allocate` finds no memory, tries again with every photo streamed.
  absl::Status WithRoom(Allocation allocate) {
    CUDA_TRY(cudaSetDevice(device_));
    const absl::Status status = allocate();
    if (!absl::IsResourceExhausted(status) || photos_.streams_all()) return status;
    RETURN_IF_ERROR(photos_.Reset(0));
    return allocate();
  }

  // Queues all the frames without waiting, and returns their total loss. After an overflow, grows
  // the buffers and goes on from the frame that overflowed.
  template <typename EnqueueFrame>
  absl::StatusOr<double> RunFrames(size_t count, const EnqueueFrame& enqueue) {
    double loss = 0;
    for (size_t done = 0; done < count;) {
      RETURN_IF_ERROR(
          WithRoom([&] { return raster_.Reserve(model_.capacity(), candidates_, tiles_); }));
      if (needs_facets_) {
        const size_t pixels = fits_surfaces_ ? tiles_ * kTileSide * kTileSide : 0;
        RETURN_IF_ERROR(
            WithRoom([&] { return raster_.ReserveSurface(model_.capacity(), pixels); }));
      }
      timer_.Begin();
      for (size_t i = done; i < count; ++i) RETURN_IF_ERROR(enqueue(i));
      timer_.End();
      ASSIGN_OR_RETURN(const Counters counters, raster_.TakeCounters());
      timer_.Collect(counters);
      done += counters.frames_done;
      loss += counters.total_loss;
      if (counters.overflowed)
        candidates_ = size_t(double(counters.peak_candidates) * kCandidateHeadroom);
    }
    return loss;
  }

  Raster EnqueueTileLists(const Viewpoint<float>& viewpoint, int sh_degree, bool by_pixel = false) {
    const Raster raster = raster_.For(viewpoint.camera);
    timer_.CountFrame(raster, model_.planes().count);
    Project(queue_, model_.planes(), viewpoint, sh_degree, raster);
    timer_.Ended(Stage::kProject);
    BinIntoTiles(queue_, raster);
    if (by_pixel) KeyByDepthInTile(queue_, raster, EnqueueFacets(viewpoint));
    timer_.Ended(Stage::kBin);
    SortTiles(queue_, raster);
    timer_.Ended(Stage::kSort);
    return raster;
  }

  SurfaceRaster EnqueueFacets(const Viewpoint<float>& viewpoint) {
    const SurfaceRaster surface = raster_.SurfaceFor(viewpoint.camera);
    ProjectFacets(queue_, model_.planes(), viewpoint, surface);
    return surface;
  }

  absl::Status EnqueueSurfaceTerms(const Step& step, const Raster& raster, const PhotoBytes& photo,
                                   UpdateSettings& update) {
    if (!fits_surfaces_) return absl::InternalError("The session has no room for surface terms.");
    PhotoBytes neighbor{};
    if (step.surface.HasPatches()) {
      ASSIGN_OR_RETURN(neighbor, photos_.AcquireAlso(step.surface.neighbor, queue_.stream));
    }
    const SurfaceRaster surface = EnqueueFacets(step.viewpoint);
    DifferentiateSurface(queue_, raster, surface, step.surface, photo, neighbor, step.background);
    update.facet_gradients = surface.gradients;
    update.flatten = step.surface.flatten;
    timer_.Ended(Stage::kSurface);
    return absl::OkStatus();
  }

  int ShDegreeOf(const Step& step) const {
    return std::min(step.sh_degree, model_.planes().sh_degree);
  }

  absl::Status Enqueue(const Step& step, const RunSoFar& run) {
    ASSIGN_OR_RETURN(const PhotoBytes photo, photos_.Acquire(step.view, queue_.stream));
    const int sh_degree = ShDegreeOf(step);
    const Raster raster = EnqueueTileLists(step.viewpoint, sh_degree, step.sorts_in_tiles);
    BlendResiduals(queue_, raster, step.background, photo, step.escapes_clamps, step.look);
    timer_.Ended(Stage::kBlend);
    TakeLoss(queue_, raster, step.ssim_weight);
    timer_.Ended(Stage::kLoss);
    BlendBackward(queue_, raster, step.background, photo,
                  step.gather_statistics && step.score.growth == Growth::kByError);
    timer_.Ended(Stage::kBlendBackward);
    UpdateSettings update = {
        step.viewpoint, sh_degree, step.escapes_clamps, step.adam, step.gather_statistics,
        step.score,     run};
    if (step.surface.applies) RETURN_IF_ERROR(EnqueueSurfaceTerms(step, raster, photo, update));
    Update(queue_, model_.planes(), update, raster);
    timer_.Ended(Stage::kUpdate);
    return absl::OkStatus();
  }

  // Into image_.
  absl::Status Draw(const Viewpoint<float>& viewpoint, const RenderOptions& options) {
    const Pinhole<float>& camera = viewpoint.camera;
    RETURN_IF_ERROR(Admit(camera));
    RETURN_IF_ERROR(WithRoom(
        [&] { return image_.Reserve(budget_, sizeof(float4) * camera.width * camera.height); }));
    needs_facets_ |= options.sort_by_pixel;
    const auto enqueue = [&](size_t) {
      const Raster raster =
          EnqueueTileLists(viewpoint, model_.planes().sh_degree, options.sort_by_pixel);
      if (options.sort_by_pixel) {
        BlendImageSortedByPixel(queue_, raster, raster_.SurfaceFor(camera), options.background,
                                image_.data<float4>());
      } else {
        BlendImage(queue_, raster, options.background, image_.data<float4>());
      }
      timer_.Ended(Stage::kBlend);
      return absl::OkStatus();
    };
    return RunFrames(1, enqueue).status();
  }

  // By way of image_.
  absl::Status DrawDepths(const Viewpoint<float>& viewpoint, DepthDownload download) {
    RETURN_IF_ERROR(WithRoom([&] { return download.Reserve(budget_, image_); }));
    needs_facets_ = true;
    const auto enqueue = [&](size_t) {
      const Raster raster = EnqueueTileLists(viewpoint, /*sh_degree=*/0);
      BlendDepths(queue_, raster, EnqueueFacets(viewpoint), download.images());
      timer_.Ended(Stage::kSurface);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(RunFrames(1, enqueue).status());
    return download.Fetch(queue_.stream);
  }

  int device_;
  Stream stream_;
  Queue queue_;
  const CudaProfile* profile_;
  MemoryPrices prices_;
  MemoryBudget budget_;
  DeviceModel model_;
  PhotoCache photos_;
  RasterMemory raster_;
  Buffer image_;
  StageTimer timer_;
  bool fits_surfaces_, needs_facets_;
  size_t photo_share_ = 0;
  size_t tiles_ = 1, candidates_ = 0;  // What a frame has room for.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> OpenSession(int device, Queue queue, CudaProfile* profile,
                                                     const Checkpoint& state,
                                                     const SessionOptions& options) {
  CUDA_TRY(cudaSetDevice(device));
  ASSIGN_OR_RETURN(Stream stream, MakeStream());
  queue.stream = stream.get();
  auto session = std::make_unique<CudaSession>(device, std::move(stream), queue, profile,
                                               state.values.sh_degree, options);
  RETURN_IF_ERROR(session->Start(state, options));
  return std::unique_ptr<Session>(std::move(session));
}

}  // namespace splatkiln::gpu
