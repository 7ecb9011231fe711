// Scores meshes of the generated scene against its ray tracer, at 0.5% of the subject's size: one
// fused from true depth, and one from a whole job. Fails if either is below the floor.
//
//   mesh_bench [WIDTH [JOB FLAG]...]     the photos' width is 640 by default
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/child_process.h"
#include "common/files.h"
#include "common/held_folder.h"
#include "common/status_macros.h"
#include "core/cpu/mesh/fuser.h"
#include "tests/mesh/audit.h"
#include "tests/mesh/truth.h"

namespace splatkiln::meshing {
namespace {

constexpr double kFloor = 0.85;

absl::Status Judge(const char* name, const Mesh& mesh, absl::Duration time) {
  const Agreement agreement = CompareWithTruth(mesh, 0.005 * kSubjectSize);
  const size_t faults = AuditOf(mesh).faults();
  absl::PrintF(
      "%-10s F-score %.3f (precision %.3f, recall %.3f), %d triangles, %d faults, %.1f s\n", name,
      agreement.FScore(), agreement.precision, agreement.recall, mesh.faces.size(), faults,
      absl::ToDoubleSeconds(time));
  std::fflush(stdout);
  return agreement.FScore() >= kFloor && faults == 0 ? absl::OkStatus()
                                                     : absl::OutOfRangeError("below the floor");
}

absl::Status Run(int width, const std::vector<std::string>& flags) {
  const ExampleOptions example = {
      .width = width, .height = width * 3 / 4, .photos = 64, .points = 20000};
  TracedWorld world(example);
  absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const TexturedMesh ideal, world.MakeMesh(*cpu::MakeFuser()));
  RETURN_IF_ERROR(Judge("true depth", ideal.shape, absl::Now() - start));

  ASSIGN_OR_RETURN(const auto scratch,
                   HeldFolder::Make(std::filesystem::temp_directory_path() / "mesh-bench-"));
  const std::filesystem::path scene = scratch->path() / "scene", out = scratch->path() / "out";
  RETURN_IF_ERROR(WriteExampleScene(example, ExampleFormat::kColmapBinary, scene));
  ChildProcess::Options job = {.command = {SiblingProgram("splatkiln"), "run", scene, "-o", out,
                                           "--mesh", "--mesh-formats=stl"},
                               .error = STDERR_FILENO};
  job.command.insert(job.command.end(), flags.begin(), flags.end());
  start = absl::Now();
  ASSIGN_OR_RETURN(const auto child, ChildProcess::Start(job));
  if (child->Wait() != 0) return absl::AbortedError("the job failed");
  const absl::Duration time = absl::Now() - start;
  ASSIGN_OR_RETURN(const std::string stl, ReadWholeFile(out / "mesh.stl"));
  return Judge("job", ParseStl(stl), time);
}

}  // namespace
}  // namespace splatkiln::meshing

int main(int argc, char** argv) {
  int width = 640;
  if (argc > 1 && (!absl::SimpleAtoi(argv[1], &width) || width < 16)) {
    absl::FPrintF(stderr, "Usage: mesh_bench [WIDTH [JOB FLAG]...]\n");
    return 2;
  }
  const absl::Status status =
      splatkiln::meshing::Run(width, {argv + std::min(argc, 2), argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
