#include "core/train/trainer.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/blend.h"
#include "core/math/smoothing.h"

namespace splatkiln {
namespace {

using Clock = std::chrono::steady_clock;
double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Drops higher bands, or adds them as zeros.
Model WithShDegree(Model model, int degree) {
  const std::vector<Vec3f> old = std::move(model.sh);
  const size_t old_count = model.sh_count();
  model.sh_degree = degree;
  model.sh.clear();
  model.Resize(model.size());
  for (size_t i = 0; i < model.size(); ++i) {
    std::copy_n(&old[i * old_count], std::min(old_count, model.sh_count()),
                &model.sh[i * model.sh_count()]);
  }
  return model;
}

// The highest band that holds anything. A model that is trained further must not lose its bands to
// the schedule that brings them in one by one.
int ShDegreeInUse(const Model& model) {
  for (int degree = model.sh_degree; degree > 0; --degree) {
    for (size_t i = ShCount(degree) - 1; i < model.sh.size(); i += model.sh_count()) {
      if (Dot(model.sh[i], model.sh[i]) > 0) return degree;
    }
  }
  return 0;
}

std::vector<Viewpoint<float>> SmoothingViews(const Scene& scene, const Recipe& recipe,
                                             const TrainingFrame& frame) {
  std::vector<Viewpoint<float>> views(recipe.filters.filter_3d ? scene.train.size() : 0);
  for (size_t i = 0; i < views.size(); ++i) views[i] = frame.Enter(scene.train[i].camera, false);
  return views;
}

// The result looks the same in any viewer as the model did with its filter.
void BakeSmoothing(const std::vector<Viewpoint<float>>& views, Model& model) {
  if (views.empty()) return;
  ParallelFor(model.size(), [&](size_t i) {
    const Gaussian<float> baked =
        Smoothed<float>({.opacity_logit = model.opacity_logit[i], .log_scale = model.log_scale[i]},
                        SmoothingVariance(views.data(), int(views.size()), model.position[i]));
    model.opacity_logit[i] = baked.opacity_logit;
    model.log_scale[i] = baked.log_scale;
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Start(Backend& backend, const Scene& scene,
                                                        const Recipe& recipe, const Model& start,
                                                        std::vector<Look> looks) {
  const Clock::time_point began = Clock::now();
  const Checkpoint state = {
      .values = WithShDegree(TrainingFrame::Of(scene).Enter(start), recipe.sh_degree),
      .looks = std::move(looks)};
  ASSIGN_OR_RETURN(auto trainer, Resume(backend, scene, recipe, state));
  RETURN_IF_ERROR(trainer->session().Refine({}));
  trainer->seconds_ = SecondsSince(began);
  return trainer;
}

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Resume(Backend& backend, const Scene& scene,
                                                         const Recipe& recipe,
                                                         const Checkpoint& checkpoint) {
  if (!checkpoint.looks.empty() && checkpoint.looks.size() != scene.train.size())
    return absl::InvalidArgumentError("The checkpoint is of a scene with other photos.");
  const TrainingFrame frame = TrainingFrame::Of(scene);
  const SessionOptions options = {
      .views = scene.train,
      .optimizer = OptimizerOf(recipe),
      .expected_gaussians = std::min(recipe.max_gaussians, recipe.by_error.target_gaussians),
      .memory_limit = size_t(recipe.memory_limit_mib) << 20,
      .smoothing_views = SmoothingViews(scene, recipe, frame),
      .fits_surfaces = FitsSurfaces(recipe, scene)};
  ASSIGN_OR_RETURN(auto session, backend.Open(checkpoint, options));
  return std::unique_ptr<Trainer>(
      new Trainer(std::move(session), scene, recipe, frame, checkpoint));
}

Trainer::Trainer(std::unique_ptr<Session> session, const Scene& scene, const Recipe& recipe,
                 const TrainingFrame& frame, const Checkpoint& state)
    : recipe_(recipe),
      schedule_(recipe, scene, frame, ShDegreeInUse(state.values)),
      turns_(scene.train, recipe.iterations, state),
      looks_(scene, recipe, state.looks),
      smoothing_views_(SmoothingViews(scene, recipe, frame)),
      renderer_(std::move(session), frame, recipe.filters.antialiasing),
      step_(state.step) {}

absl::StatusOr<Progress> Trainer::Advance(int pause_at) {
  const Clock::time_point began = Clock::now();
  const int last = std::min({step_ + steps_per_advance_, pause_at, recipe_.iterations});
  std::vector<Step> steps;
  do {
    steps.push_back(turns_.Next(schedule_, ++step_));
    steps.back().look = looks_.Of(steps.back().view);
    if (looks_.WantsPlainColors(step_)) steps.back().sh_degree = schedule_.first_sh_degree();
  } while (step_ < last && !schedule_.RefinesAfter(step_) && !looks_.ReviewsAfter(step_));

  session().Foresee(turns_.Coming(schedule_, step_));
  ASSIGN_OR_RETURN(const float loss, session().Run(steps));
  turns_.Pace(session().status(), SecondsSince(began) / double(steps.size()));
  if (!std::isfinite(loss)) {
    return absl::FailedPreconditionError(
        absl::StrFormat("Training diverged before step %d. Lower the learning rates, or check the "
                        "capture with `splatkiln inspect`.",
                        step_));
  }
  if (looks_.ReviewsAfter(step_)) RETURN_IF_ERROR(ReviewPhotos());
  if (schedule_.RefinesAfter(step_)) RETURN_IF_ERROR(Refine());
  if (done()) RETURN_IF_ERROR(session().Refine({.min_opacity = float(kMinAlpha)}));  // Never drawn.
  const SessionStatus status = session().status();
  if (status.gaussians == 0) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "By step %d every Gaussian was pruned. Loosen --min-weight, --max-anisotropy, "
        "--max-screen-radius and --opacity-fade, or check the capture with `splatkiln inspect`.",
        step_));
  }

  constexpr double kSecondsPerAdvance = 0.2, kMostSteps = 1000;
  const double seconds = SecondsSince(began);
  seconds_ += seconds;
  steps_per_advance_ =
      int(std::clamp(kSecondsPerAdvance / seconds * double(steps.size()), 1.0, kMostSteps));
  return Progress{
      step_,   recipe_.iterations, loss, size_t(status.gaussians), status.peak_memory_bytes,
      seconds_};
}

absl::Status Trainer::Refine() {
  const SessionStatus before = session().status();
  RefineRule rule = schedule_.RefinementAfter(step_, before.gaussians);
  turns_.AwaitWholePass(rule);
  const bool limited = rule.target > before.max_gaussians;
  if (limited) rule.target = before.max_gaussians;
  RETURN_IF_ERROR(session().Refine(rule));
  capped_by_memory_ |= limited && session().status().gaussians >= rule.target;
  return absl::OkStatus();
}

absl::Status Trainer::ReviewPhotos() {
  return looks_.Review(step_, [&](const Camera& camera, Vec3f background) {
    return renderer_.RenderSmall(camera, {.background = background, .depth_and_alpha = true});
  });
}

absl::StatusOr<Model> Trainer::ExportModel() {
  ASSIGN_OR_RETURN(Model model, session().DownloadModel());
  BakeSmoothing(smoothing_views_, model);
  model.antialiased = recipe_.filters.antialiasing;
  return renderer_.frame().Leave(std::move(model));
}

absl::StatusOr<Checkpoint> Trainer::SaveCheckpoint() {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, session().DownloadCheckpoint());
  checkpoint.step = step_;
  checkpoint.looks = looks_.looks();
  checkpoint.turns_may_lag = turns_.may_lag();
  return checkpoint;
}

bool Trainer::LeavesRoom() const {
  constexpr int kSmallShare = 8;
  const SessionStatus status = session().status();
  return status.gaussians < status.max_gaussians / kSmallShare;
}

std::vector<std::string> Trainer::Warnings() const {
  std::vector<std::string> warnings = looks_.Notes();
  if (capped_by_memory_) {
    warnings.push_back(
        absl::StrFormat("Memory capped the model at %d Gaussians. For more detail, use a device "
                        "with more memory or a lower --resolution.",
                        session().status().max_gaussians));
  }
  return warnings;
}

}  // namespace splatkiln
