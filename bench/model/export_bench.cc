// export_bench [MODEL.ply]: times each export, and splat-transform on the same file.
// Without a model it generates one of a million Gaussians.
#include <chrono>
#include <cstdio>
#include <ctime>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/child_process.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/model/convert.h"
#include "core/model/ply.h"
#include "tests/model/example_model.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr const char* kSplatTransform = SPLATKILN_READERS "/node_modules/.bin/splat-transform";
constexpr int kPatienceSeconds = 60;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::StatusOr<std::string> TimePeer(const fs::path& input, const fs::path& output) {
  constexpr int kTimedOut = 124;
  if (output.extension() == ".splat") return "cannot";
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const auto child,
                   ChildProcess::Start({{"timeout", absl::StrCat(kPatienceSeconds), kSplatTransform,
                                         "-g", "cpu", "--spz-version", "3", input, output}}));
  const int code = child->Wait();
  if (code == kTimedOut) return absl::StrCat("over ", kPatienceSeconds);
  if (code != 0) {
    return absl::UnknownError("splat-transform failed. Run npm ci --prefix " SPLATKILN_READERS);
  }
  return absl::StrFormat("%.2f", SecondsSince(start));
}

absl::Status Run(fs::path input) {
  ASSIGN_OR_RETURN(const fs::path folder, MakeUniqueFolder(fs::temp_directory_path() / "export-"));
  const absl::Cleanup remove = [&] { RemoveTree(folder); };
  if (input.empty()) {
    input = folder / "input.ply";
    RETURN_IF_ERROR(WritePly(ExampleModel(1'000'000, 3, 1000, 0.05F), input));
  }
  absl::PrintF("Seconds to read the .ply and write each format.\n%-16s %8s %8s %8s %16s\n",
               "format", "MB", "wall", "CPU", "splat-transform");
  for (const std::string ending : {".ply", ".compressed.ply", ".splat", ".spz", ".glb", ".sog"}) {
    const std::clock_t cpu_start = std::clock();
    const Clock::time_point start = Clock::now();
    ASSIGN_OR_RETURN(const ConversionResult result, Convert({input, folder / ("ours" + ending)}));
    const double wall = SecondsSince(start);
    const double cpu = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    ASSIGN_OR_RETURN(const std::string peer, TimePeer(input, folder / ("theirs" + ending)));
    absl::PrintF("%-16s %8.1f %8.2f %8.2f %16s\n", ending, static_cast<double>(result.bytes) / 1e6,
                 wall, cpu, peer);
    std::fflush(stdout);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace splatkiln

int main(int argc, char** argv) {
  const absl::Status status = splatkiln::Run(argc > 1 ? argv[1] : "");
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
