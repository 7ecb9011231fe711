// Makes a model of any size from copies of an upright one.
#include <cmath>

#include "common/parallel.h"
#include "common/program/flags.h"
#include "common/status_macros.h"
#include "core/math/quantile.h"
#include "core/model/formats/formats.h"
#include "core/results/export/export.h"

namespace splatkiln {
namespace {

struct Settings {
  std::string model, output;
  int gaussians = 20'000'000;
};

// Of its nearer half, so that the copies' backgrounds overlap and their subjects do not.
double WidthOf(const Model& model) {
  std::vector<double> xs(model.size());
  std::ranges::transform(model.position, xs.begin(), &Vec3f::x);
  return 2 * (Quantile(xs, 0.75) - Quantile(xs, 0.25));
}

absl::Status Write(const Settings& settings) {
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(const Model tile, ReadModel(settings.model, warnings));
  const int copies = CeilDiv(settings.gaussians, int(tile.size()));
  const int in_row = int(std::ceil(std::sqrt(copies)));
  const double width = WidthOf(tile);
  std::vector<uint32_t> sources(copies * tile.size());
  ParallelFor(sources.size(), [&](size_t i) { sources[i] = i % tile.size(); });
  Model tiled = Picked(tile, sources);
  ParallelFor(tiled.size(), [&](size_t i) {
    const int copy = int(i / tile.size()), row = copy / in_row, column = copy % in_row;
    tiled.position[i] += Vec3d{column * width, 0, row * width}.As<float>();
  });
  return Export(tiled, {.title = "tiles", .up = Vec3d{0, -1, 0}}, settings.output, warnings);
}

}  // namespace
}  // namespace splatkiln

int main(int argc, char** argv) {
  splatkiln::Settings settings;
  const splatkiln::Command command("tiled_model", "Writes copies of a model, side by side");
  command.Add({.names = "MODEL", .help = "With -y up", .required = true}, &settings.model);
  command.Add({.names = "OUT", .help = "As for convert", .required = true}, &settings.output);
  command.Add({"--gaussians", "At least this many"}, &settings.gaussians, 1);
  command.OnRun([&] { return splatkiln::Write(settings); });
  return command.Main(argc, argv);
}
