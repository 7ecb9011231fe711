#include "core/results/evaluate/evaluation.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/bytes.h"
#include "common/child_process.h"
#include "common/status_macros.h"
#include "core/capture/photos_ahead.h"
#include "core/image/photo_ops.h"
#include "core/results/fed_program.h"
#include "core/results/pictures.h"

namespace splatkiln {
namespace {

// Adds one of `count` views.
absl::Status AddView(Renderer& renderer, const View& view, const Photo& pixels, size_t count,
                     Vec3f background, Evaluation& evaluation) {
  // A render equal to its photo has an infinite PSNR, which no mean or JSON file can hold.
  constexpr double kMaxPsnr = 100;
  View whole = {.name = view.name, .camera = view.camera, .photo_id = view.photo_id};
  const bool as_it_is = !view.source && view.photo.shift.empty();
  if (!as_it_is) whole.photo = ResizePhoto(pixels, pixels.width, pixels.height);
  ASSIGN_OR_RETURN(Score score, renderer.Compare(as_it_is ? view : whole, background));
  score.psnr = Min(score.psnr, kMaxPsnr);
  evaluation.views.push_back({view.name, score, std::nullopt});
  evaluation.mean.psnr += score.psnr / static_cast<double>(count);
  evaluation.mean.ssim += score.ssim / static_cast<double>(count);
  return absl::OkStatus();
}

// LPIPS has no weights for pixels, so those that do not count are made to agree.
void CopyIgnoredPixels(const std::vector<uint8_t>& weights, const Photo& photo, Photo& render) {
  for (size_t i = 0; i < 3 * weights.size(); ++i) {
    const int weight = weights[i / 3];
    render.rgb[i] = (render.rgb[i] * weight + photo.rgb[i] * (255 - weight) + 127) / 255;
  }
}

}  // namespace

absl::StatusOr<Evaluation> Evaluate(Renderer& renderer, absl::Span<const View> views,
                                    Vec3f background, OnView on_view) {
  Evaluation evaluation;
  std::vector<const View*> in_order;
  for (const View& view : views) in_order.push_back(&view);
  PhotosAhead ahead(std::move(in_order));
  for (const View& view : views) {
    ASSIGN_OR_RETURN(const HeldPhoto pixels, ahead.Take(view));
    RETURN_IF_ERROR(AddView(renderer, view, *pixels, views.size(), background, evaluation));
    RETURN_IF_ERROR(on_view(evaluation.views.size()));
  }
  return evaluation;
}

absl::StatusOr<Evaluation> EvaluateSample(Renderer& renderer, absl::Span<const View> views,
                                          size_t count, Vec3f background) {
  count = Min(count, views.size());
  Evaluation evaluation;
  for (size_t i = 0; i < count; ++i) {
    const View& view = views[(2 * i + 1) * views.size() / (2 * count)];
    ASSIGN_OR_RETURN(const HeldPhoto pixels, view.Pixels());
    RETURN_IF_ERROR(AddView(renderer, view, *pixels, count, background, evaluation));
  }
  return evaluation;
}

absl::Status AddLpips(Renderer& renderer, absl::Span<const View> views, Vec3f background,
                      const std::filesystem::path& network, Evaluation& evaluation,
                      OnView on_view) {
  ASSIGN_OR_RETURN(FedProgram scorer,
                   FedProgram::Start({SiblingProgram("splatkiln-lpips"), network}));
  for (size_t i = 0; i < views.size(); ++i) {
    const View& view = views[i];
    ASSIGN_OR_RETURN(const HeldPhoto pixels, view.Pixels());
    const Photo photo = ShownPhoto(*pixels, pixels->width, pixels->height, background);
    ASSIGN_OR_RETURN(Photo render, Draw(renderer, view.camera, background));
    CopyIgnoredPixels(pixels->weight, photo, render);
    std::string size;
    AppendBytes(size, Vec2<int32_t>{photo.width, photo.height});
    RETURN_IF_ERROR(scorer.Feed({size, PixelBytes(render), PixelBytes(photo)}));
    RETURN_IF_ERROR(on_view(i + 1));
  }
  ASSIGN_OR_RETURN(const std::string output, scorer.Finish());
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipEmpty());
  double total = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    double lpips = 0;
    if (lines.size() != views.size() || !absl::SimpleAtod(lines[i], &lpips) ||
        !std::isfinite(lpips)) {
      return absl::InvalidArgumentError(absl::StrCat(network.filename().string(),
                                                     ": the network gave no number for ",
                                                     views[i].name, ". Export it again."));
    }
    evaluation.views[i].lpips = lpips;
    total += lpips;
  }
  evaluation.mean_lpips = total / static_cast<double>(views.size());
  return absl::OkStatus();
}

}  // namespace splatkiln
