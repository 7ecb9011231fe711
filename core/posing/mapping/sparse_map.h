// The mapper's state. Poses and lenses are what is known; points follow from them.
#pragma once

#include "core/posing/adjust/adjust_bundle.h"
#include "core/posing/geometry/absolute_pose.h"

namespace splatkiln::posing {

// How much of the tracks a solver gets. Its time grows with the square of their length.
struct Thinning {
  int per_photo;  // Observations, spread over the photo. The longest tracks come first.
  size_t max_length;
};

struct AdjustPlan {
  Thinning thinning;
  TermSet free;
  double loss_scale;
  int max_steps;
  double settled;
};

// How far the radial terms of a photo's own lens may stray from its parent's.
inline constexpr double kOwnBulgeSlack = 2e-3;

class SparseMap {
 public:
  SparseMap(Cameras start, std::vector<LensPrior> lens_priors, std::function<bool()> stopped);

  // Leaves no points.
  void SetTracks(Tracks new_tracks);
  // Sets the centres of the posed photos from their rotations alone.
  void FindCenters(Thinning thinning);
  // Finds all points anew, or only those that some photos show.
  void Triangulate(double threshold);
  void Triangulate(double threshold, const std::vector<bool>& photos);
  // Moves all posed photos that are not held, or only some. The points are stale until they are
  // found anew.
  void Adjust(const AdjustPlan& plan) { Adjust(plan, posed); }
  void Adjust(const AdjustPlan& plan, const std::vector<bool>& moving);
  void Adjust(const AdjustPlan& plan, std::vector<Anchor> anchors);
  // Also changes `readout_turns`, after which the tracks are stale too.
  void AdjustReadouts(const AdjustPlan& plan);
  // Its focal length and centre may stray from those of the old one, which becomes its parent.
  void GiveOwnLens(int photo, Optics optics);

  int PosedCount() const;
  bool IsHeld(int photo) const { return photo < std::ssize(held) && held[photo]; }
  bool IsMoving(int photo) const { return posed[photo] && !IsHeld(photo); }
  // At most `count` of the points whose tracks the photo has a feature of, whether that fits or
  // not.
  std::vector<SeenPoint> PointsShownBy(int photo, size_t count) const;

  Cameras cameras;
  std::vector<LensPrior> priors;  // For each lens.
  std::vector<bool> posed;
  std::vector<bool> held;  // These photos keep the poses that they came with. May be empty.
  // Empty, or what the tracks' spots were straightened by, as in geometry/readout.h.
  std::vector<Vec3d> readout_turns;
  Tracks tracks;
  std::vector<std::vector<TrackEntry>> entries;  // For each photo.
  std::vector<std::optional<Vec3d>> points;      // For each track.
  std::vector<uint8_t> fits;                     // For each observation: whether its point has it.

 private:
  struct Sample {
    Tracks tracks;
    std::vector<Vec3d> points;
  };

  std::vector<uint32_t> TracksOf(const std::vector<bool>& photos) const;
  void TriangulateTrack(size_t track, double threshold);
  Sample Thinned(Thinning thinning, absl::Span<const uint8_t> usable,
                 const std::vector<bool>& wanted) const;
  // Returns by how much the readout turns change.
  std::vector<Vec3d> Solve(const AdjustPlan& plan, AdjustOptions options);
  std::vector<LensPrior> Priors(TermSet free, const Tracks& sample) const;

  std::function<bool()> stopped_;
};

}  // namespace splatkiln::posing
