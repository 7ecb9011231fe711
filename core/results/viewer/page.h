// A viewer in one HTML file, which holds its model too, or else streams it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/cameras.h"
#include "core/model/edits.h"
#include "core/model/subject/subject.h"

namespace splatkiln {

// What is known of a model besides its Gaussians. All of it may be missing.
struct Presentation {
  std::string title;
  std::vector<NamedCamera> cameras;
  std::optional<Vec3d> up;  // In place of the one that the cameras and the ground give.
};

// It shows the model upright, and opens on its subject.
class ViewerPage {
 public:
  ViewerPage(const Model& model, const Presentation& presentation);

  // Into the frame in which the page shows the model.
  const Similarity& motion() const { return motion_; }
  // With the .sog of the model so moved, which has `offset`. It asks nothing of the network.
  // OUT_OF_RANGE: too large for a browser.
  absl::StatusOr<std::string> Holding(const std::string& sog, Vec3d offset) const;
  // For the folder that holds the levels of the model as it was given.
  std::string Streaming() const;

  // The largest .sog with which the page is no longer than `bytes`.
  size_t RoomForSog(size_t bytes) const;
  static size_t OwnBytes();  // Without a model or a title, at most.

 private:
  // The first view.
  struct Opening {
    Vec3d eye, target;
    Vec2<double> span{};   // What must be in view, as for Span. The page knows the window's shape.
    double least_fov = 0;  // In degrees, along the window's longer side.
  };

  static Opening OpeningOf(const Model& model, const Subject& subject);
  // `to_shown` moves the stored positions, and `origin` is where theirs is shown.
  std::string Fill(const std::string& sog, const Similarity& to_shown, Vec3d origin) const;

  std::string title_;
  Vec3d offset_;
  Setting setting_;
  Opening opening_;
  Similarity motion_;
};

// The page that holds all of `model`.
absl::StatusOr<std::string> MakeViewerPage(Model model, Presentation presentation,
                                           std::vector<std::string>& warnings);

}  // namespace splatkiln
