// Draws a list of cameras into pictures or videos.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/backend/renderer.h"
#include "core/model/cameras.h"
#include "core/results/evaluate/evaluation.h"

namespace splatkiln {

enum class Channel : uint8_t { kColor, kDepth, kAlpha, kNormal };
enum class FilmFormat : uint8_t { kPng, kJpeg, kMp4 };

struct Film {
  std::vector<NamedCamera> cameras;  // Not empty.
  std::vector<Channel> channels = {Channel::kColor};
  FilmFormat format = FilmFormat::kPng;
  int width = 0;  // As for Reframed.
  int height = 0;
  double frames_per_second = 30;
  Vec3f background{};
  bool transparent = false;  // Colour pictures get alpha in place of that. For PNG.
  bool sort_by_pixel = false;
  Vec3d offset{};  // The model's.
};

// Writes CHANNEL/NAME.png or .jpg, or CHANNEL.mp4, and frames.json, which is like cameras.json.
// Beside a depth picture goes a NAME.npy with the depths themselves.
absl::Status RenderFilm(Renderer& renderer, Film film, const std::filesystem::path& folder,
                        std::vector<std::string>& warnings, OnView on_view = KeepGoing);

}  // namespace splatkiln
