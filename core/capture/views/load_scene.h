// Reads a capture from disk. docs/inputs.md lists what is accepted.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/capture/scene.h"

namespace splatkiln {

// What the black of a mask and the clear parts of a photo mean.
enum class MaskMeaning {
  kAuto,    // Mask files ignore pixels; a photo's own alpha marks them empty.
  kIgnore,  // Both leave pixels out of the loss.
  kEmpty,   // Both say that only the background is there.
};

struct LoadOptions {
  // Hold out the capture's own test list or, without one, every 8th photo by name.
  bool eval = false;
  // 1, 2, 4 or 8 divides the photos' size, and a larger number is a width. 0 reduces only those
  // that are wider than 1,600 pixels.
  int resolution = 0;
  // The photo folder within the capture, such as "images_4". Empty: the capture's usual one.
  std::string images;
  std::optional<Vec3f> background;  // Unset: white for Blender scenes, otherwise black.
  MaskMeaning masks = MaskMeaning::kAuto;
  // No path or link in the capture may lead out of this folder, and messages name files relative
  // to it. Empty: anything readable.
  std::filesystem::path root;
  // Decode nothing: views get their cameras, and photos without pixels. Photos need not exist.
  bool poses_only = false;
  // Fill Scene::reconstruction with the points and tracks of a COLMAP model.
  bool keep_tracks = false;
  // Loads only these photos, of a capture that has passed its checks as a whole. Unset: all.
  std::function<bool(const PosedPhoto&)> wanted;
  // Polled often, from any thread. Once it is true, loading ends with CANCELLED.
  std::function<bool()> cancelled;
  // Told how many of the photos are decoded, from any thread.
  std::function<void(int done, int all)> on_progress;
  // Told how many bytes the photos will take, before any is decoded. It may wait for room.
  std::function<absl::Status(uint64_t)> reserve_memory;
  // The most bytes of photos to hold; the others get a View::source. 0: half of the host's memory.
  uint64_t photo_memory = 0;

  uint64_t PhotoMemory() const;
};

// `path` is a project's folder, or its transforms.json. Decodes on all cores.
//
// Errors name the file, the cause and the fix: NOT_FOUND, INVALID_ARGUMENT for a broken capture or
// one past a limit, PERMISSION_DENIED for a path that leaves the root. No retry mends any of them.
absl::StatusOr<Scene> LoadScene(const std::filesystem::path& path, const LoadOptions& options = {});

struct Capture;

// The same for a capture that was put together in memory, as when poses were found. It needs its
// reconstruction, an input for each photo, and a `source` for messages to name.
absl::StatusOr<Scene> SceneOfCapture(Capture capture, const LoadOptions& options);

}  // namespace splatkiln
