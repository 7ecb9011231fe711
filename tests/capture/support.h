#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/capture/views/load_scene.h"
#include "core/example/example_scene.h"
#include "core/image/exif.h"
#include "tests/must.h"

namespace splatkiln {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum ExampleFormat;

inline const ExampleOptions kSmall = {.width = 48, .height = 32, .photos = 12, .points = 600};

std::string ReadText(const fs::path& path);
void WriteText(const fs::path& path, std::string_view text);  // Creates its folder.
void Replace(const fs::path& path, const std::string& from,
             const std::string& to);  // All; must hit.
void Move(const fs::path& from, const fs::path& to);
void WritePng(const fs::path& path, const Photo& photo);
Photo ReadPhoto(const fs::path& path);
Photo FlatPhoto(int width, int height, uint8_t grey);
void RunProgram(const std::vector<std::string>& command);

// In the world, towards the top of the photo as it is meant to be shown.
inline Vec3d ShownUp(const View& view) {
  return -view.camera.rotation.TransposeTimes(view.turn * ShownDown(view.orientation));
}

// Over the pixels to which `photo` gives full weight.
double Psnr(const Photo& photo, const Photo& reference);
// The same cameras and pixels, whatever the names.
void ExpectSameViews(const std::vector<View>& actual, const std::vector<View>& expected);

// Gives each test a folder, with a place for a project in it.
class SceneTest : public ::testing::Test {
 protected:
  SceneTest();
  ~SceneTest() override;

  void Write(ExampleFormat format, const ExampleOptions& options = kSmall) const;
  Scene Load(LoadOptions options = {}) const;           // Confined to the project, as is Refusal.
  std::string Refusal(LoadOptions options = {}) const;  // The error, with its code's name.
  fs::path Model(const std::string& file) const { return project / "sparse/0" / file; }

  const fs::path scratch;
  const fs::path project = scratch / "project";
};

}  // namespace splatkiln
