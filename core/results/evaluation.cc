#include "core/results/evaluation.h"

#include "common/status_macros.h"

namespace splatkiln {

absl::StatusOr<Evaluation> Evaluate(Renderer& renderer, absl::Span<const View> views,
                                    Vec3f background) {
  // A render equal to its photo has an infinite PSNR, which no mean or JSON file can hold.
  constexpr double kMaxPsnr = 100;
  const auto count = static_cast<double>(views.size());
  Evaluation evaluation;
  for (const View& view : views) {
    ASSIGN_OR_RETURN(Score score, renderer.Compare(view, background));
    score.psnr = Min(score.psnr, kMaxPsnr);
    evaluation.views.push_back({view.name, score, std::nullopt});
    evaluation.mean.psnr += score.psnr / count;
    evaluation.mean.ssim += score.ssim / count;
  }
  return evaluation;
}

}  // namespace splatkiln
