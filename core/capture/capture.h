// A reconstruction, with what its files say of it and where its photos are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/capture/capture_files.h"
#include "core/capture/reconstruction.h"
#include "core/capture/scene.h"
#include "core/image/exif.h"
#include "core/image/photo_codec.h"
#include "core/image/photo_quality.h"

namespace splatkiln {

// Where a photo's pixels come from, and what loading learns of them.
struct PhotoInput {
  fs::path file;  // Empty: not found.
  fs::path mask;  // Empty: none.
  // Optional: the pixels as DecodePhoto gives them, or reduced. They stand in for the file if they
  // are at least as large as training wants them, or if there is no file.
  Photo decoded;
  int blank_border = 0;   // So many pixels along each edge are to be ignored, at the lens's size.
  bool held_out = false;  // When the job evaluates.
  // Set by MeasurePhotos.
  PhotoSize size{};      // After any turning.
  int orientation = 1;   // EXIF's, or else the reader's.
  bool turned = false;   // Whether the orientation must be applied for the photo to fit its lens.
  ExifTags tags;         // As the file has them.
  PhotoQuality quality;  // Set by MakeViews.

  bool found() const { return !file.empty() || !decoded.rgb.empty(); }
};

// Means over the points, where they are known.
struct TrackFigures {
  std::optional<double> length;
  std::optional<double> reprojection_error;  // In the calibration's pixels.
};

// Photo names that a capture sets aside for each purpose. Any may be empty.
struct SplitLists {
  std::vector<std::string> train, val, test;
};

inline constexpr const char* kBlenderFormat = "Blender";

struct Capture {
  std::string format;
  fs::path source;        // The file or folder that holds the poses.
  fs::path photo_folder;  // Where the photos were sought.
  Reconstruction reconstruction;
  std::vector<PhotoInput> inputs;  // Indexed by PhotoId, so those of erased photos stay.
  TrackFigures track_figures;
  SplitLists lists;
  std::optional<Box> subject_bounds;
  Vec3f background{};
  std::vector<std::string> warnings;

  std::vector<PosedPhoto>& photos() { return reconstruction.photos; }
  const std::vector<PosedPhoto>& photos() const { return reconstruction.photos; }
  const Lens& LensOf(const PosedPhoto& photo) const { return reconstruction.LensOf(photo); }
  PhotoInput& InputOf(const PosedPhoto& photo) { return inputs[photo.id]; }
  const PhotoInput& InputOf(const PosedPhoto& photo) const { return inputs[photo.id]; }

  // Gives the photo the next id, and the last lens added if that equals `lens`.
  void Add(PosedPhoto photo, const Lens& lens, PhotoInput input);
};

inline void Append(std::vector<std::string>& list, const std::vector<std::string>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

// "a, b, c and 4 more"
std::string ListSome(const std::vector<std::string>& names);

}  // namespace splatkiln
