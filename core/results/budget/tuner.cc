#include "core/results/budget/tuner.h"

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/results/pictures.h"
#include "core/train/trainer.h"

namespace splatkiln {
namespace {

Recipe RecipeFor(const TuningStage& stage, int steps, const Model& model, Recipe recipe) {
  constexpr double kCooldown = 0.7, kStill = 1e-30;
  // The last step is never taken, since it would prune and reorder.
  recipe.iterations = recipe.density.densify_until_iter = steps + 1;
  recipe.density.densify_from_iter = steps + 1;
  recipe.sh_degree = model.sh_degree;
  recipe.filters.antialiasing = model.antialiased;
  recipe.resolution.full_size_iter = 0;
  recipe.looks.even_exposure = recipe.looks.leave_out_transients =
      kLookOff;  // None are sought anew.
  Recipe::Adam& adam = recipe.adam;
  const double shapes = stage.frozen == Frozen::kAllButColors ? 0 : stage.pace;
  adam.cooldown = kCooldown;
  adam.position_lr_init = adam.position_lr_final = Max(2 * shapes * adam.position_lr_final, kStill);
  adam.scaling_lr *= shapes;
  adam.rotation_lr *= shapes;
  adam.opacity_lr *= stage.pace;
  adam.feature_lr *= stage.pace;
  if (stage.frozen != Frozen::kNothing) adam.higher_sh_lr_share = 0;
  return recipe;
}

// Residuals are much like noise, so a gradient's mean square goes with the curvature of the squared
// error. Adam has kept that. `unit` is the training frame's, in the model's units.
Costs CostsOf(const Checkpoint& state, double beta, float unit) {
  constexpr float kLeast = 1e-30F;
  const Model& squares = state.second_moments;
  Costs costs = {std::vector<float>(squares.size()), std::vector<Stiffness>(squares.size())};
  ParallelFor(squares.size(), [&](size_t i) {
    const double views = Max(state.statistics[i].views, 1.F);
    const auto to_sum = float(views / (1 - std::pow(beta, views)));
    const auto total = [](Vec3f v) { return v.x + v.y + v.z; };
    const float opacity = Sigmoid(state.values.opacity_logit[i]);
    const Quatf turn = squares.rotation[i], own = state.values.rotation[i];
    // The logit of one that is nearly opaque tells little, but its size does: halving either costs
    // about the same.
    costs.removal[i] =
        kLeast + to_sum * Max(squares.opacity_logit[i] / Square(Max(1 - opacity, 0.1F)),
                              total(squares.log_scale[i]) / 1.5F);
    costs.stiffness[i] = {
        .position = to_sum * total(squares.position[i]) / 3 / Square(unit),
        .log_scale = squares.log_scale[i] * to_sum,
        .rotation = to_sum * (turn.w + turn.x + turn.y + turn.z) / 3 * Dot(own, own),
        .dc = squares.sh[i * squares.sh_count()] * to_sum,
        .opacity = costs.removal[i] / Square(Max(opacity, 0.05F))};
  });
  return costs;
}

}  // namespace

absl::StatusOr<Costs> Tuner::Tune(const TuningStage& stage, Model& model) {
  const int views = int(scene.train.size());
  const int steps = views * Max(1, int(std::lround(stage.share * recipe.iterations / views)));
  Recipe own = RecipeFor(stage, steps, model, recipe);
  own.seed = int(Mix(recipe.seed + steps_done) >> 33);
  const Vec3d offset = model.offset;
  const TrainingFrame frame = TrainingFrame::Of(scene);
  Transform(model, placement.Inverse());
  ASSIGN_OR_RETURN(const auto trainer,
                   Trainer::Resume(backend, scene, own,
                                   {.values = frame.Enter(std::move(model)), .looks = looks}));
  for (Progress progress; progress.step < steps;) {
    ASSIGN_OR_RETURN(progress, trainer->Advance(steps));
    RETURN_IF_ERROR(on_progress(steps_done + progress.step));
  }
  steps_done += steps;
  ASSIGN_OR_RETURN(Checkpoint state, trainer->SaveCheckpoint());
  Costs costs = CostsOf(state, own.adam.beta2, float(frame.unit() * placement.scale));
  model = frame.Leave(std::move(state.values));
  model.antialiased = own.filters.antialiasing;
  Transform(model, placement);
  const Vec3f shift = (std::exchange(model.offset, offset) - offset).As<float>();
  for (Vec3f& position : model.position) position += shift;
  return costs;
}

absl::StatusOr<Scene> PicturesOf(Backend& backend, Model model, const Scene& scene) {
  constexpr size_t kMostViews = 100;
  constexpr double kMostPixels = 2e6;
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(backend, std::move(model)));
  Scene pictures = {.points = scene.points};
  const size_t count = Min(scene.train.size(), kMostViews);
  for (size_t i = 0; i < count; ++i) {
    const View& view = scene.train[i * scene.train.size() / count];
    const auto [width, height] = std::pair<double, double>(view.camera.width, view.camera.height);
    const double shrink = Min(1.0, std::sqrt(kMostPixels / (width * height)));
    const Camera camera =
        view.camera.Resized(int(std::ceil(width * shrink)), int(std::ceil(height * shrink)));
    ASSIGN_OR_RETURN(const Frame frame, renderer->Render(camera, {.depth_and_alpha = true}));
    pictures.train.push_back({view.name, camera, TransparentPicture(frame, {}), PhotoId(i)});
  }
  return pictures;
}

}  // namespace splatkiln
