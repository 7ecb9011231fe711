#include <algorithm>
#include <cstdio>

#include "core/capture/views/load_scene.h"
#include "core/cpu/backend.h"
#include "core/example/example_scene.h"
#include "core/math/random.h"
#include "core/results/scale/spot.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "cuda/backend.h"
using namespace splatkiln;
int main(int, char** argv) {
  if (argv[1][0] == '/') {
    const Scene scene = *LoadScene(argv[1], {.keep_tracks = true});
    auto gpu = *OpenCudaBackend();
    const Recipe recipe = *MakeRecipe(Preset::kFast, scene, {});
    auto t = *Trainer::Start(*gpu, scene, recipe, SeedModel(scene, recipe));
    while (!t->done()) (void)t->Advance();
    const Model model = *t->ExportModel();
    const Reconstruction& r = scene.reconstruction;
    std::vector<double> all;
    int unconfirmed = 0;
    for (size_t i = 0; i < r.points.size() && all.size() < 60; i += r.points.size() / 200) {
      if (r.tracks.Of(i).size() < 5) continue;
      const View& v = *std::ranges::find(scene.train, r.tracks.Of(i)[2].photo, &View::photo_id);
      const Vec3d p = v.camera.ToCamera(r.points[i].position);
      const auto s = *FindSpot(*OpenCpuBackend(), model, scene, {&v, Normalized(p)});
      if (!s) continue;
      unconfirmed += !s->confirmed;
      all.push_back(100 * std::abs(Length(s->position - v.camera.Center()) / Length(p) - 1));
    }
    std::ranges::sort(all);
    printf("spots %s n=%zu unconfirmed %d:", argv[1], all.size(), unconfirmed);
    for (double e : all) printf(" %.2f", e);
    printf("\n");
    return 0;
  }
  const int w = atoi(argv[1]);
  const ExampleOptions o = {.width = w, .height = w * 3 / 4};
  const Scene scene = MakeExampleScene(o);
  auto backend = OpenCpuBackend();
  const Recipe recipe =
      *MakeRecipe(Preset::kFast, scene, {{"iterations", atoi(argv[2])}, {"max_gaussians", 4000}});
  auto t = *Trainer::Start(*backend, scene, recipe, SeedModel(scene, recipe));
  while (!t->done()) (void)t->Advance();
  const Model model = *t->ExportModel();
  std::vector<double> all;
  for (int i = 0; i < 24; ++i) {
    const View& v = scene.train[i % 21];
    const Vec3d u = Random(i).Uniform3().As<double>();
    const Vec3d d = Normalized(Vec3d{(u.x - .5) * .8, (u.y - .3) * .5, 1});
    const double truth =
        TraceRay(v.camera.Center(), v.camera.rotation.TransposeTimes(d), o.surroundings)->distance;
    const Spot s = **FindSpot(*backend, model, scene, {&v, d});
    const double e = 100 * (Length(s.position - v.camera.Center()) / truth - 1);
    double lo = 1e9, hi = 0;
    for (int a = -3; a <= 3; a += 3)
      for (int b = -3; b <= 3; b += 3) {
        double x = TraceRay(v.camera.Center(),
                            v.camera.rotation.TransposeTimes(
                                Normalized(d + Vec3d{a / v.camera.fx, b / v.camera.fx, 0})),
                            o.surroundings)
                       ->distance;
        lo = Min(lo, x), hi = Max(hi, x);
      }
    printf(" truth %.2f (%.2f %.2f) err %+.2f%s\n", truth, lo, hi, e, s.confirmed ? "" : "?");
    all.push_back(std::abs(e));
  }
  std::ranges::sort(all);
  printf("\nmedian %.3f 80%% %.3f\n", all[12], all[19]);
}
