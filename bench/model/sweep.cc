#include <atomic>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/atomic_file.h"
#include "core/capture/views/load_scene.h"
#include "core/cpu/backend.h"
#include "core/model/formats/formats.h"
#include "core/model/formats/sog.h"
#include "core/model/layout.h"
#include "core/results/budget/fit.h"
#include "core/results/cameras_json.h"
#include "core/results/evaluate/evaluation.h"
#include "core/train/seed_model.h"
#include "core/train/trainer.h"
#include "cuda/backend.h"
using namespace splatkiln;
template <class T>
T M(absl::StatusOr<T> v) {
  if (!v.ok()) {
    std::cout << v.status() << std::endl;
    exit(1);
  }
  return *std::move(v);
}
double Now() {
  static auto t = absl::Now();
  return absl::ToDoubleSeconds(absl::Now() - t);
}
// cuda|cpu scene resolution iterations threads
int main(int, char** argv) {
  Now();
  std::unique_ptr<Backend> backend =
      argv[1] == std::string("cuda") ? M(OpenCudaBackend()) : OpenCpuBackend();
  const Scene scene = M(LoadScene(argv[2], {.eval = true, .resolution = atoi(argv[3])}));
  Knobs knobs;
  if (atoi(argv[4])) knobs["iterations"] = atoi(argv[4]);
  const Recipe recipe = M(MakeRecipe(Preset::kFast, scene, knobs));
  auto trainer = M(Trainer::Start(*backend, scene, recipe, SeedModel(scene, recipe)));
  while (!trainer->done()) M(trainer->Advance());
  const Model model = M(trainer->ExportModel());
  trainer.reset();
  const auto cameras = TrainedOn(CamerasOf(scene));
  const auto psnr = [&](const Model& m) {
    return M(Evaluate(*M(OpenRenderer(*backend, m)), scene.test, scene.background)).mean.psnr;
  };
  const auto parts = [&](const std::string& f, size_t n) {
    std::string s;
    for (auto& [k, v] : M(Unzip(f)))
      s += absl::StrFormat(" %s=%.1f", k.substr(0, k.size() - 5), 8.0 * v.size() / n);
    return s;
  };
  absl::PrintF("%s: %d at %.3f, t=%.1f\n", argv[2], model.size(), psnr(model), Now());
  if (getenv("PLAIN")) {
    double t = Now();
    const auto lap = [&](const char* w) {
      absl::PrintF("%s %.3f  ", w, Now() - t);
      t = Now();
    };
    const std::string f = M(EncodeSog(model, cameras)).head;
    lap("sog");
    auto order = SpatialOrder(model);
    lap("order");
    SogCodes c;
    c.CodeShapes(model);
    lap("shapes");
    M(SogFiles(model, c, order));
    lap("webp");
    c = {};
    auto dc = c.CodeHigherSh(model, cameras, PaletteShape::Usual(model.size()));
    lap("sh");
    c.CodeColors(model, dc);
    lap("colors");
    M(SogFiles(model, c, order));
    lap("webp");
    absl::PrintF("\nplain %d %.3f %s\n", f.size(), psnr(M(DecodeSog(f))), parts(f, model.size()));
  }
  fflush(stdout);
  std::vector<std::string> lines;
  for (std::string l; std::getline(std::cin, l);) lines.push_back(l);
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads;
  for (int t = 0; t < atoi(argv[5]); ++t)
    threads.emplace_back([&] {
      for (size_t i; (i = next++) < lines.size();) {
        g_knobs = {};
        double mb = 8, trace = 0, own = 0, save = 0;
#define N(x) {#x, &g_knobs.x}
        std::map<std::string, double*> names = {
            {"mb", &mb},    {"trace", &trace}, {"own", &own}, {"save", &save}, N(tolerance),
            N(grade_ratio), N(per_entry),      N(entry_step), N(degree),       N(rounds),
            N(round_share), N(main_share),     N(pace),       N(sh_share),     N(sh_pace),
            N(color_share), N(color_pace),     N(by),         N(repalette),    N(sh_power)};
        std::istringstream in(lines[i]);
        std::string k, notes;
        double v;
        while (in >> k >> v) *names.at(k) = v;
        const double t0 = Now();
        if (trace)
          g_knobs.note = [&](const char* w, const Model& m) {
            notes += absl::StrFormat(" %s %.3f@%.1f", w, psnr(m), Now() - t0);
          };
        Scene pictures;
        if (own) pictures = M(PicturesOf(*backend, model, scene));
        Tuner tuner = {*backend, own ? pictures : scene, recipe, {}};
        const FittedFile f = M(FitSog(tuner, model, cameras, size_t(mb * 1e6)));
        const double took = Now() - t0;
        absl::PrintF("\n%-40s => %.3f n=%d %dB %.1fs |%s |%s\n", lines[i],
                     psnr(M(DecodeSog(f.bytes))), f.gaussians, f.bytes.size(), took, notes,
                     parts(f.bytes, f.gaussians));
        fflush(stdout);
        if (save) (void)WriteFileAtomically("fit.sog", {f.bytes});
      }
    });
}
