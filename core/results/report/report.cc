// Gathers what the report shows. report_page.cc lays it out.
#include "core/results/report/report.h"

#include <algorithm>
#include <array>

#include "common/status_macros.h"
#include "core/math/quaternion.h"
#include "core/model/cameras.h"
#include "core/results/pictures.h"

namespace splatkiln {
namespace {

// Ways to leave a photo's place while still facing what it shows.
struct Detour {
  const char* caption;
  Vec3d degrees;    // About the camera's own axes.
  double distance;  // As a multiple of the photo's.
};
constexpr std::array<Detour, 4> kDetours = {{{"From higher up", {30, 0, 0}, 1.1},
                                             {"From the side", {0, 30, 0}, 1.2},
                                             {"From closer", {0, 0, 0}, 0.55},
                                             {"From farther back", {10, 0, 0}, 1.6}}};

Camera TakeDetour(const Camera& camera, double depth, const Detour& detour) {
  const Vec3d half = detour.degrees * (kDegree / 2);
  const Mat3d rotation =
      RotationMatrix(Quatd{1, std::tan(half.x), std::tan(half.y), 0}) * camera.rotation;
  const Vec3d pivot = camera.Center() + camera.rotation.z * depth;
  return Placed(camera, rotation, pivot - rotation.z * (depth * detour.distance));
}

absl::Status DrawComparisons(Renderer& renderer, const std::vector<View>& views,
                             std::vector<ViewScore> scores, Vec3f background, Report& report) {
  constexpr int kSide = 1600;
  std::ranges::sort(scores, {}, [](const ViewScore& view) { return view.score.psnr; });
  std::vector<std::pair<const char*, size_t>> picks = {{"Best", scores.size() - 1}};
  if (scores.size() > 2) picks.emplace_back("Median", scores.size() / 2);
  if (scores.size() > 1) picks.emplace_back("Worst", 0);
  for (const auto& [rank, index] : picks) {
    const View& view = *std::ranges::find(views, scores[index].name, &View::name);
    const Camera camera = Within(view.camera, kSide);
    ASSIGN_OR_RETURN(Photo render, Draw(renderer, camera, background));
    ASSIGN_OR_RETURN(const HeldPhoto photo, view.Pixels());
    report.comparisons.push_back(
        {rank, scores[index], AsShown(std::move(render), view.orientation),
         AsShown(ShownPhoto(*photo, camera.width, camera.height, background), view.orientation)});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RecordProgress(const TrainingSample& sample, int total_steps, Renderer& renderer,
                            const Scene& scene, Vec3f background, Report& report) {
  constexpr int kMaxProbes = 20, kMinStepsBetween = 50;
  constexpr size_t kProbeViews = 2;
  report.history.push_back(sample);
  const int last = report.probe_psnr.empty() ? 0 : report.probe_psnr.back().step;
  if (sample.step < total_steps &&
      sample.step - last < Max(CeilDiv(total_steps, kMaxProbes), kMinStepsBetween)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Evaluation probe,
                   EvaluateSample(renderer, scene.test.empty() ? scene.train : scene.test,
                                  kProbeViews, background));
  report.probe_psnr.push_back({sample.step, probe.mean.psnr});
  return absl::OkStatus();
}

absl::Status DrawReportPictures(Renderer& renderer, const Scene& scene, Vec3f background,
                                Report& report) {
  constexpr size_t kFitViews = 6;
  constexpr int kDetourSide = 960;
  report.training_photos = scene.train.size();
  ASSIGN_OR_RETURN(report.fit, EvaluateSample(renderer, scene.train, kFitViews, background));
  const bool held_out = !report.evaluation.views.empty();
  RETURN_IF_ERROR(DrawComparisons(renderer, held_out ? scene.test : scene.train,
                                  held_out ? report.evaluation.views : report.fit.views, background,
                                  report));
  for (size_t i = 0; i < kDetours.size(); ++i) {
    const View& view = scene.train[i * scene.train.size() / kDetours.size()];
    const Camera camera = Within(Turned(view.camera, QuarterTurns(view.orientation)), kDetourSide);
    ASSIGN_OR_RETURN(const float depth, TypicalDepth(renderer, camera));
    ASSIGN_OR_RETURN(Photo picture,
                     Draw(renderer, TakeDetour(camera, depth, kDetours[i]), background));
    report.novel_views.emplace_back(kDetours[i].caption, std::move(picture));
  }
  return absl::OkStatus();
}

}  // namespace splatkiln
