#include "core/scene/load_scene.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/scene/read_capture.h"
#include "core/scene/view_batches.h"

namespace splatkiln {
namespace {

// Refusing now is kinder than being killed halfway through decoding.
absl::Status CheckMemory(uint64_t photo_bytes) {
  uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (uint64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    memory = std::min(memory, limit);
  }
  if (photo_bytes <= memory / 4 * 3) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("the decoded photos would take %.1f GB of this machine's %.1f GB. Reduce "
                      "them with --resolution.",
                      static_cast<double>(photo_bytes) / 1e9, static_cast<double>(memory) / 1e9));
}

// Without its photo, a frame is as large as its calibration.
void MeasureWhatIsThere(const CaptureFiles& files, Capture& capture) {
  for (Frame& frame : capture.frames) {
    frame.size = {frame.lens.width, frame.lens.height};
    if (frame.photo.empty()) continue;
    const absl::StatusOr<PhotoSize> size = files.Parse(frame.photo, ReadPhotoSize);
    if (!size.ok()) continue;
    const bool sideways = (size->width > size->height) != (frame.size.width > frame.size.height);
    frame.size = sideways ? PhotoSize{size->height, size->width} : *size;
  }
}

// A view without one pixel that counts would make a loss or score of 0 / 0.
void DropFullyMasked(Scene& scene) {
  std::vector<std::string> names;
  const auto is_masked = [&](const View& view) {
    const bool masked = !view.photo.weight.empty() && std::ranges::max(view.photo.weight) == 0;
    if (masked) names.push_back(view.name);
    return masked;
  };
  std::erase_if(scene.train, is_masked);
  std::erase_if(scene.test, is_masked);
  if (!names.empty())
    scene.warnings.push_back("Wholly masked, and skipped: " + ListSome(names) + ".");
}

}  // namespace

absl::StatusOr<Scene> LoadScene(const fs::path& path, const LoadOptions& options) {
  const CaptureFiles files(options.root);
  ASSIGN_OR_RETURN(Capture capture, ReadCapture(files, path, options.images));
  if (options.poses_only) {
    MeasureWhatIsThere(files, capture);
  } else {
    RETURN_IF_ERROR(MeasurePhotos(files, options.cancelled, capture));
  }
  const auto held_out =
      static_cast<size_t>(std::ranges::count(capture.frames, true, &Frame::held_out));
  if (options.eval && (held_out == 0 || held_out == capture.frames.size())) {
    return files.Invalid(
        capture.source,
        absl::StrFormat("%d of its %d photos are held out, which leaves none to %s on. Correct the "
                        "test list, add "
                        "photos, or leave out --eval.",
                        held_out, capture.frames.size(), held_out == 0 ? "test" : "train"));
  }
  ASSIGN_OR_RETURN(const std::vector<ViewBatch> batches,
                   PlanViews(files, options.resolution, capture));
  if (!options.poses_only)
    RETURN_IF_ERROR(files.Blame(path, CheckMemory(PhotoBytes(capture, batches))));
  ASSIGN_OR_RETURN(auto views, MakeViews(files, capture, batches, options));

  Scene scene{.points = std::move(capture.cloud.points),
              .subject_bounds = capture.subject_bounds,
              .background = options.background.value_or(capture.background),
              .warnings = std::move(capture.warnings)};
  for (size_t i = 0; i < views.size(); ++i) {
    std::vector<View>& set = options.eval && capture.frames[i].held_out ? scene.test : scene.train;
    std::ranges::move(views[i], std::back_inserter(set));
  }
  DropFullyMasked(scene);
  if (scene.train.empty()) {
    return files.Invalid(path, "the masks hide every pixel. White must mark what to keep.");
  }
  return scene;
}

}  // namespace splatkiln
